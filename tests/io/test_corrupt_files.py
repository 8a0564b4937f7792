"""Fuzz tests: a corrupted file is either read, or rejected with an error that names it."""

import os

import numpy as np
import pytest

from calibrant import CalibrantError, read
from calibrant.io import read_chunks, read_table
from tests.assertions import raises_code
from tests.io import builders, exports
from tests.io.test_exports import PROXIMATE
from tests.io.test_instruments import AXIS, SPECTRA, build_matlab_dataset_object
from tests.io.test_shapes import SHAPES

ROUNDS = int(os.environ.get("CALIBRANT_FUZZ_ROUNDS", "60"))
Y = SPECTRA[0]
ROWS = [["sample", "fat", *AXIS[:6]], *([f"A{n}", n + 0.5, *SPECTRA[n, :6]] for n in range(3))]
BINARY = {
    **{
        name: builders.SINGLE_SPECTRUM_BUILDERS[name](AXIS, Y)
        for name in ("0", "spa", "spc", "uv.spc", "sp", "asd")
    },
    "spg": builders.build_omnic(AXIS, SPECTRA, titles="abc"),
    "multi.spc": builders.build_spc(AXIS, SPECTRA * 1e9, exponent=2, explicit_axis=True),
    "own.spc": builders.build_spc_with_subfile_axes([AXIS] * 3, SPECTRA, directory=True),
    "old.spc": builders.build_old_spc(AXIS, (Y * 1e9).astype(int), 2),
    "jdx": builders.build_jcamp_block(builders.encode_difdup((Y * 1e3).astype(int)), 30).encode(),
    "plain.jdx": builders.build_jcamp(AXIS, Y),
    "mat": builders.build_matlab(nir=build_matlab_dataset_object()),
    "packed.mat": builders.build_matlab(True, X=SPECTRA),
    "jws": builders.build_jasco(np.arange(1024.0), np.ones(1024)),
    "jrs": builders.build_flat_jasco(AXIS, Y),
    "cal": builders.build_foss(AXIS, SPECTRA, [("fat", [1, 2, 3])]),
    "nir": builders.build_nircal(AXIS, SPECTRA),
    "wdf": builders.build_wdf(AXIS, SPECTRA),
    "rfl8": builders.build_avantes(AXIS, [Y])[:-10],
    "xlsx": builders.build_workbook(data=ROWS),
}
TEXT = {
    "rows.csv": "\n".join(",".join(map(str, row)) for row in ROWS).encode(),
    "columns.csv": "\n".join(";".join(map(str, c)) for c in zip(*ROWS, strict=True)).encode(),
    "pairs.csv": b"nm,A\n" + builders.build_two_column_csv(AXIS[:8], Y[:8]),
    **{name: write(AXIS[:8], Y[:8]).encode() for name, write in exports.WRITERS.items()},
    **{name: text.encode() for name, text in {**SHAPES, "proximate": PROXIMATE}.items()},
}
EXTREMES = [b"\xff\xff\xff\x7f", b"\xff\xff\xff\xff", b"\0\0\0\0", b"\xfc\xff", b"\0\0\xc0\x7f"]
TYPOS = [b'"', b",", b";", b"\n", b"\t", b" ", b"#", b"-", b"e999", b"nm", b"\n1\n", b",,,,"]


def iter_mutations(content, pieces):
    rng = np.random.default_rng(0)
    nonzero_offsets = np.flatnonzero(np.frombuffer(content, np.uint8))
    for _ in range(ROUNDS):
        mutated = bytearray(content)
        for offset in rng.choice(nonzero_offsets, rng.integers(1, 5)):
            piece = rng.bytes(1) if rng.random() < 0.4 else pieces[rng.integers(len(pieces))]
            mutated[offset : offset + (len(piece) if pieces is EXTREMES else rng.integers(12))] = (
                piece
            )
        yield mutated


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*BINARY, *TEXT])
def test_mutated_file_is_read_or_rejected(save, name):
    content = BINARY.get(name) or TEXT[name]
    readers = [read] if name in BINARY else [read, read_table, lambda path: [*read_chunks(path)]]
    for mutated in iter_mutations(content, EXTREMES if name in BINARY else TYPOS):
        path = save(mutated, f"scan.{name}")
        for reader in readers:
            try:
                reader(path)
            except CalibrantError as error:
                assert path.name in str(error)


@pytest.mark.parametrize("name", BINARY)
def test_truncated_file_is_rejected(save, name):
    content = BINARY[name]
    for size in np.linspace(0, len(content) - 13, 15).astype(int):
        if name in ("uv.spc", "jws") and size > len(content) - 512:
            continue  # Only unused entries of the sector table are lost.
        with pytest.raises(CalibrantError, match=r"scan\."):
            read(save(content[:size], f"scan.{name}"))


def test_oversized_sheet_is_rejected(tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    with raises_code("limit_exceeded", counted_items="cells in a sheet"):
        read(tmp_path / "far.xlsx")
