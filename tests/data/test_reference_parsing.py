"""Reference values with units, decimal commas and censoring limits."""

import numpy as np
import pandas as pd
import pytest

from calibrant.data import CalibrantError, Columns, Target
from calibrant.data.labels import is_label_column


def make_columns(*cells):
    return Columns(pd.DataFrame({"y": cells}), "lab.csv")


def parse_target(*cells):
    return Target.from_numeric_column(make_columns(*cells), "y")


@pytest.mark.parametrize(
    ("cells", "expected", "unit"),
    [
        (["0", "5%", "10 %", "12,5 %"], [0, 5, 10, 12.5], "%"),
        (["3mg/kg", "4 mg/Kg", "1e2 mg/kg"], [3, 4, 100], "mg/kg"),
        (["12 NTU", "15 NTU"], [12, 15], "NTU"),
        (["1.5N", "2N"], [1.5, 2], "N"),
        (["−3 °C", "4 °C"], [-3, 4], "°C"),
        (["1,234 ppm", "0,5 ppm"], [1.234, 0.5], "ppm"),
        (["1,234 ppm", "0.5 ppm"], [1234, 0.5], "ppm"),
        (["1.234 ppm", "0,5 ppm"], [1234, 0.5], "ppm"),
        (["1.234 ppm", "7 ppm"], [1.234, 7], "ppm"),
    ],
)
def test_numbers_with_a_unit_are_a_quantity(cells, expected, unit):
    assert not is_label_column(make_columns(*cells), "y")
    target = parse_target(*cells)
    assert target.values.tolist() == expected
    assert target.unit == unit


@pytest.mark.parametrize(
    "cells",
    [
        ["1A", "2B", "3C"],
        ["1A", "2A", "3A"],
        ["1 A", "2 B"],
        ["1F", "1G", "2G"],
        ["c1", "c2"],
        ["1st", "2nd", "3rd"],
        ["5% starch", "5% sugar"],
        ["pure", "5%", "10%"],
        ["<10", ">10"],
    ],
)
def test_codes_stay_classes(cells):
    assert is_label_column(make_columns(*cells), "y")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["5 %", "60 g/kg", "7 %"], r"lab.csv.*'y' has mixed units.*g/kg \(as in '60 g/kg'\)"),
        (["1,234 ppm", "2,500 ppm"], "could mean 1.234 or 1234"),
    ],
)
def test_ambiguous_column_raises(cells, message):
    assert not is_label_column(make_columns(*cells), "y")
    with pytest.raises(CalibrantError, match=message):
        parse_target(*cells)


def test_limits_become_bounds():
    target = parse_target("<0.1", "< 0,1", "≤0.1", "<=0.2 %", ">50", "3 %")
    assert target.values.tolist() == [0.1, 0.1, 0.1, 0.2, 50, 3]
    assert not any(target.exclusion_reasons)
    lower, upper = target.bounds
    assert lower.tolist() == [0, 0, 0, 0, 50, 3]
    assert upper.tolist() == [0.1, 0.1, 0.1, 0.2, np.inf, 3]
    assert parse_target("<0.1 %", "3", "4").values.tolist() == [0.1, 3, 4]
    assert parse_target("<5", "-3").bounds[0].tolist() == [-np.inf, -3]


def test_unusable_cells_name_their_cause():
    reasons = parse_target("<LOD", "n.d.", "lost", "0.05", "5%", "6%").exclusion_reasons
    expected = ["no number for its limit"] * 2 + ["is not a number", "lacks the unit"]
    assert all(text in reason for text, reason in zip(expected, reasons[:4], strict=True))
    assert "has a unit" in parse_target("1", "2", "30 g/kg").exclusion_reasons[2]
