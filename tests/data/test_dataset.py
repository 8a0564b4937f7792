import numpy as np
import pandas as pd
import pytest

import calibrant
from calibrant.data import Axis, CalibrantError, Dataset
from tests.assertions import raises_code


def make_dataset(**columns):
    X = np.arange(8).reshape(4, 2)
    table = pd.DataFrame(columns, index=[9, 8, 7, 6])
    return Dataset(X, Axis([1100, 1102], "nm"), ["007", 7, "NA", "1E3"], table, source="lab.csv")


def test_ids_stay_text_and_the_axis_labels_the_frame():
    spectra = make_dataset().spectra
    assert spectra.index.tolist() == ["007", "7", "NA", "1E3"]
    assert spectra.columns.tolist() == ["1100 nm", "1102 nm"]
    assert (spectra.dtypes == np.float64).all()


@pytest.mark.parametrize("rows", [np.array([1, 3]), np.arange(4) % 2 == 1, slice(1, None, 2)])
def test_take_selects_spectra_ids_and_columns(rows):
    subset = make_dataset(fat=["1", "2", "3", "4"]).take(rows)
    assert subset.ids.tolist() == ["7", "1E3"]
    assert subset.X[:, 0].tolist() == [2, 6]
    assert subset.reference("fat").tolist() == [2, 4]
    assert len(make_dataset().take(rows)) == 2


def test_only_numbers_become_references():
    data = make_dataset(a=[" 1.5 ", "<0.05", "n/a", None], b=["1_2", "inf", "-2e-1", ""])
    np.testing.assert_equal(data.reference("a"), [1.5, np.nan, np.nan, np.nan])
    np.testing.assert_equal(data.reference("b"), [np.nan, np.nan, -0.2, np.nan])
    assert data.find_unreadable_rows("a").tolist() == [False, True, False, False]
    assert data.find_unreadable_rows("b").tolist() == [True, True, False, False]
    assert data.labels("a").tolist() == ["1.5", "<0.05", "n/a", ""]


def test_column_lookup_ignores_case_and_spaces_unless_ambiguous():
    data = make_dataset(**{"Dry  Matter ": 1, "Fat": 2, "FAT": 3})
    assert data.resolve_column_name("dry matter") == "Dry  Matter "
    assert data.resolve_column_name("FAT") == "FAT"
    with raises_code("ambiguous_name", matches="Fat, FAT"):
        data.resolve_column_name("fat")


def test_an_unknown_column_gets_a_suggestion():
    with pytest.raises(CalibrantError, match=r"lab\.csv.*Did you mean 'protein'"):
        make_dataset(protein=1).reference("protien")


def test_inconsistent_arguments_are_rejected():
    with raises_code("shape_mismatch"):
        Dataset(np.ones((2, 2)), Axis([1, 2]), ["a"])
    with pytest.raises(CalibrantError, match="Did you mean 'absorbance'"):
        Dataset(np.ones((1, 2)), Axis([1, 2]), ["a"], quantity="absorbence")


def test_id_column_is_available_as_labels(tmp_path):
    (tmp_path / "a.csv").write_text("Sample ID,fat,1000,1002,1004\nA,1,1,2,3\nB,2,2,3,5\n")
    assert calibrant.read(tmp_path / "a.csv").labels("sample id").tolist() == ["A", "B"]
