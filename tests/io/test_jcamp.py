import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from calibrant import read
from calibrant.data.messages import Option
from tests.assertions import raises_code
from tests.io.builders import build_jcamp_block, encode_difdup


@pytest.mark.parametrize(
    ("table", "factor", "values"),
    [
        ("100A0KU\n103A6j%\n105A5", 0.5, [5, 6, 7, 8, 7.5, 7.5]),
        ("100AS2", 1, [1] * 12),
        ("100 0.5 2e-03 0.25", 1, [0.5, 0.002, 0.25]),
        ("100 1.5E3 2E1", 1, [1500, 20]),
        ("100 5 ? 7", 1, [5, np.nan, 7]),
        ("100+1-2+3 $$ packed", 2, [2, -4, 6]),
        ("100 1,2, 3", 1, [1, 2, 3]),
        ("100E1e2E3", 1, [51, -52, 53]),
        ("100AJ\n102CJ", 1, [1, 2, 3, 4]),
        ("100AJJ\n102CT\n104D", 1, [1, 2, 3, 3, 4]),
    ],
)
def test_each_table_encoding_is_decoded(save, table, factor, values):
    assert_allclose(read(save(build_jcamp_block(table, len(values), YFACTOR=factor))).X, [values])


@pytest.mark.parametrize("seed", range(10))
def test_difdup_round_trip_is_exact(save, seed):
    rng = np.random.default_rng(seed)
    steps = rng.choice([0, 0, 1, -25, 300], rng.integers(2, 80))
    integers = np.cumsum(np.repeat(steps, rng.integers(1, 12, len(steps)))) - 500
    table = encode_difdup(integers, per_line=int(rng.integers(2, 30)))
    assert_array_equal(read(save(build_jcamp_block(table, len(integers)))).X, [integers])


@pytest.mark.parametrize(
    ("text", "defect"),
    [
        (build_jcamp_block("100 1 2 3", 4), "declares 4 points and holds 3"),
        (build_jcamp_block("100A0KU\n103A7j%\n105A6", 6), "check value on line 11"),
        (build_jcamp_block("100As99999999999", 6), "line 10"),
        (build_jcamp_block("100 1 2", 10**12), "declares 1,000,000,000,000 points"),
        (build_jcamp_block("100As99999", 999_999) * 50, "far more points"),
        (build_jcamp_block("100 1 2 3", 3).replace("##END=", ""), "##END="),
        ("##TITLE=all\n##BLOCKS=2\n" + build_jcamp_block("100 1 2", 2), "##END="),
    ],
    ids=range(7),
)
def test_corrupt_file_is_rejected_with_its_defect(save, text, defect):
    with raises_code("corrupt_file") as caught:
        read(save(text))
    assert caught.match(defect)


def test_peak_table_is_rejected(save):
    with raises_code("no_spectra"):
        read(save("##TITLE=x\n##PEAK TABLE=(XY..XY)\n1,2\n##END=\n"))


def test_labels_ignore_case_and_spacing(save):
    text = build_jcamp_block("100 1 2", 2).replace("DATA TYPE", "DATATYPE").replace("NPOI", "n_poi")
    assert_array_equal(read(save(text.replace("\n", "\r"))).X, [[1, 2]])


def test_linked_blocks_are_spectra_with_their_concentrations(save):
    blocks = [
        build_jcamp_block(f"100 {n} 2", 2, title=f"S{n}", CONCENTRATIONS=f"(NCU)\n(fat, {n}.5, %)")
        for n in (1, 2)
    ]
    data = read(save("##TITLE=all\n##DATA TYPE=LINK\n##BLOCKS=2\n" + "".join(blocks) + "##END="))
    assert list(data.ids) == ["S1", "S2"]
    assert_array_equal(data.X, [[1, 2], [2, 2]])
    assert_array_equal(data.reference("fat"), [1.5, 2.5])


def test_two_quantities_require_the_quantity_option(save):
    path = save(
        build_jcamp_block("100 1 2", 2) + build_jcamp_block("100 3 4", 2, YUNITS="TRANSMITTANCE")
    )
    with raises_code("several_quantities", quantity_option=Option("quantity", "absorbance")):
        read(path)
    assert_array_equal(read(path, quantity="transmittance").X, [[3, 4]])


def test_xy_pairs_are_read(save):
    text = "##TITLE=x\n##XUNITS=NANOMETERS\n##XFACTOR=2\n##XYPOINTS=(XY..XY)\n1,5; 2,6\n4,7\n##END="
    data = read(save(text))
    assert_array_equal(data.X, [[5, 6, 7]])
    assert data.axis.labels == ["2 nm", "4 nm", "8 nm"]


def test_each_page_of_ntuples_is_a_spectrum(save):
    pages = "".join(f"##PAGE=T={n}\n##DATA TABLE=(X++(Y..Y)), XYDATA\n10 {n} 4 6\n" for n in (1, 2))
    text = (
        "##TITLE=run\n##NTUPLES=INFRARED SPECTRUM\n##SYMBOL=X, Y, T\n##VAR_DIM=3, 3, 2\n"
        "##UNITS=1/CM, ABSORBANCE, SECONDS\n##FIRST=10, 1, 1\n##LAST=30, 6, 2\n"
        f"##FACTOR=1, 0.5, 1\n{pages}##END NTUPLES=INFRARED SPECTRUM\n##END=\n"
    )
    data = read(save(text))
    assert_array_equal(data.X, [[0.5, 2, 3], [1, 2, 3]])
    assert (data.axis.labels[1], data.quantity) == ("20 cm-1", "absorbance")
