import pandas as pd
import pytest

from calibrant.data import Columns
from calibrant.data.labels import normalize_label


def is_unreadable_number(cell):
    columns = Columns(pd.DataFrame({"fat": ["1.5", cell]}), "lab.csv")
    return columns.find_unreadable_rows("fat")[1]


@pytest.mark.parametrize("cell", ["", " ", "NA", "n/a", "#N/A", "NaN", "null", "-", "?"])
def test_missing_value_is_missing_as_a_number_and_as_a_label(cell):
    assert not is_unreadable_number(cell)
    assert normalize_label(cell) == ""


def test_none_is_a_missing_number_but_a_valid_label():
    assert not is_unreadable_number("None")
    assert normalize_label("None") == "none"


@pytest.mark.parametrize("cell", ["pending", "n.d.", "5?"])
def test_other_text_is_not_missing(cell):
    assert is_unreadable_number(cell)
    assert normalize_label(cell) == cell
