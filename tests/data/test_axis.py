import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibrant.data import Axis
from tests.assertions import raises_code

TRAINING_AXIS = Axis([1000, 1002, 1004], "nm")


def get_segment_bounds(values):
    return [(segment.start, segment.stop) for segment in Axis(values).segments]


@pytest.mark.slow
@given(
    st.lists(st.floats(-1e17, 1e17), min_size=1, max_size=9, unique=True).map(sorted),
    st.sampled_from([None, "nm", "um", "cm-1"]),
)
def test_labels_round_trip_exactly(values, unit):
    axis = Axis.from_labels(Axis(values, unit).labels)
    assert (axis.values.tolist(), axis.unit, axis.bare) == (values, unit, False)


def test_labels_are_parsed_as_numbers():
    axis = Axis.from_labels(["998", " 1000nm", "1.002e3 nm"])
    assert (axis.values.tolist(), axis.unit, axis.descending) == ([998, 1000, 1002], "nm", False)
    assert Axis.from_labels(["x0", "x1"]).bare


@pytest.mark.parametrize(
    ("labels", "code"),
    [
        ([1, 2, 2], "duplicate_positions"),
        ([1, 3, 2], "unsorted_axis"),
        (["1 nm", "2 cm-1"], "mixed_axis_units"),
        ([], "invalid_axis"),
    ],
)
def test_invalid_axis_is_rejected(labels, code):
    with raises_code(code):
        Axis.from_labels(labels)


def test_axis_copies_its_input():
    values = np.array([1.0, 2.0])
    axis = Axis(values)
    values[0] = 0
    assert axis.values[0] == 1


@pytest.mark.parametrize(
    "values",
    [
        [5],
        [5, 9],
        [0, 1, 2, 4, 8, 9, 10],
        [0, 3.86, 7.71, 11.57],
        1e7 / np.linspace(12000, 400, 300),
        np.r_[400:1100:0.5, 1100:2500:8],
    ],
)
def test_uneven_steps_are_not_gaps(values):
    assert get_segment_bounds(values) == get_segment_bounds(values[::-1]) == [(0, len(values))]


def test_gaps_split_the_axis():
    assert get_segment_bounds(np.r_[0:10, 12:22]) == [(0, 10), (10, 20)]
    assert get_segment_bounds(np.r_[0:10, 50, 90:100]) == [(0, 10), (10, 11), (11, 21)]
    assert get_segment_bounds(np.r_[0:3, 40:50][::-1]) == [(0, 10), (10, 13)]


def test_unit_conversion_keeps_column_order():
    axis = Axis([1000, 1250, 2000], "nm")
    assert axis.to("cm-1").values.tolist() == [10000, 8000, 5000]
    assert axis.to("cm-1").to("um").values.tolist() == [1, 1.25, 2]
    with raises_code("non_positive_positions", unit="nm"):
        Axis([0, 100], "cm-1").to("nm")


@pytest.mark.parametrize(
    ("other", "columns"),
    [
        (Axis([1004, 1002, 1000], "nm"), [2, 1, 0]),
        (Axis([1000.000001, 1001.999999, 1004]), [0, 1, 2]),
        (Axis(np.arange(998, 1010), "nm"), [2, 4, 6]),
    ],
)
def test_matching_axes_are_aligned(other, columns):
    assert TRAINING_AXIS.locate_in(other).tolist() == columns


@pytest.mark.parametrize(
    ("other", "code", "values"),
    [
        (Axis([1001, 1003, 1005], "nm"), "axis_differs", {"absent": "1000, 1002, 1004"}),
        (Axis([1000, 1002], "nm"), "axis_differs", {"absent": "1004"}),
        (Axis([1000, 1002, 1004], "cm-1"), "axis_unit_differs", {"unit": "nm"}),
        (Axis.from_width(3), "columns_differ", {}),
    ],
)
def test_mismatched_axis_is_rejected(other, code, values):
    with raises_code(code, **values):
        TRAINING_AXIS.locate_in(other)


def test_index_only_axes_match_by_width():
    assert Axis.from_width(2).locate_in(Axis.from_width(2)).tolist() == [0, 1]
    with raises_code("columns_differ", actual_axis="3 channels without positions"):
        Axis.from_width(2).locate_in(Axis.from_width(3))
