import numpy as np
import pandas as pd
import pytest

from calibrant.data import Axis, Dataset
from calibrant.data.messages import SampleIds
from calibrant.io.dates import parse_date_column
from tests.assertions import raises_code


def parse_dates(cells, order=None):
    columns = pd.DataFrame({"when": cells})
    data = Dataset(np.zeros((len(cells), 1)), Axis.from_width(1), range(len(cells)), columns)
    return parse_date_column(data, "when", order)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-03-04", "2024-12-25 14:30"],
        ["2024/3/4", "2024-12-25T15:30:00+01:00"],
        ["04/03/2024", "25/12/2024 14:30"],
        ["3/4/24", "12/25/24 2:30 PM"],
        ["4.3.2024", "25. 12. 2024 14:30"],
        ["04-03-2024", "25-12-2024"],
        ["4 Mar 2024", "December 25, 2024"],
        ["04-Mar-24", "25-Dec-24"],
        ["20240304", "20241225"],
        ["45355", "45651.6"],
    ],
)
def test_common_date_formats_are_parsed(cells):
    actual = parse_dates([*cells, "", "n/a"]).astype("datetime64[D]").astype(str)
    assert actual.tolist() == ["2024-03-04", "2024-12-25", "NaT", "NaT"]


def test_run_numbers_sort_as_numbers():
    assert parse_dates(["10", "9"]).tolist() == [10, 9]


def test_ambiguous_dates_require_an_order():
    cells = ["03/04/2024", "05/01/2024"]
    with raises_code("date_order") as caught:
        parse_dates(cells)
    assert (caught.value.option, caught.value.choices) == ("date_order", ("dmy", "mdy"))
    assert parse_dates(cells, "dmy")[0] == np.datetime64("2024-04-03")
    assert parse_dates(cells, "mdy")[0] == np.datetime64("2024-03-04")


@pytest.mark.parametrize(
    ("cells", "code", "expected_values"),
    [
        (["13/01/2024", "01/13/2024"], "mixed_date_orders", {}),
        (["24-01-05", "24-02-06"], "date_order", {"orders": "dmy or ymd"}),
        (["2024-01-05", "soon"], "invalid_date", {"cell": "soon", "sample": SampleIds(["1"])}),
        (["31/02/2024"], "invalid_date", {}),
        (["5 Jan"], "invalid_date", {}),
    ],
)
def test_invalid_dates_are_rejected(cells, code, expected_values):
    with raises_code(code, **expected_values):
        parse_dates(cells)
