import numpy as np
import pandas as pd
import pytest

from calibrant.data import Axis
from calibrant.data.formatting import format_number
from calibrant.report.page import charts
from calibrant.report.page.formatting import format_r2, format_to_precision
from calibrant.report.page.renderer import render_page
from calibrant.report.sections.provenance import build_provenance_section
from calibrant.report.sections.regression.parity_plots import plot_parity


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.5, "0.500"),
        (-12.345, "−12.3"),
        (0.9996, "1.00"),
        (12345.6, "12,346"),
        (0.000294, "0.000294"),
        (1.5e-9, "1.50e−09"),
        (np.nan, "–"),
    ],
)
def test_number_format(value, text):
    assert format_number(value) == text


def test_bias_is_rounded_to_precision_of_error():
    formatted = [format_to_precision(bias, 2.06) for bias in (-3e-14, 0.00985, -0.191, 12.345)]
    assert formatted == ["0", "0.01", "−0.19", "12.35"]


def test_r2_below_one_does_not_round_to_one():
    assert [format_r2(value) for value in (0.5, 0.99987, -0.25)] == ["0.500", "0.9999", "−0.250"]


def test_subsampling_keeps_largest_error():
    y = np.random.default_rng(0).normal(size=20_000)
    rows = pd.DataFrame({"sample": np.arange(20_000), "reference": y, "predicted": y})
    rows.loc[12_345, "predicted"] += 1
    chart = plot_parity({"All": rows}, "y")
    sample_ids = chart.to_figure().data[1].customdata
    assert len(sample_ids) <= charts.MAX_POINTS
    assert "12345" in sample_ids
    assert "20,000" in chart.caption


def test_spectrum_line_breaks_at_axis_gap():
    axis = Axis(np.r_[0:10, 50:60])
    x, y = charts.get_spectrum_points(axis, np.ones(20))
    assert np.flatnonzero(np.isnan(y)).tolist() == [10]
    assert x[[9, 11]].tolist() == [9, 50]


def test_downsampled_spectrum_keeps_narrow_peak():
    values = np.zeros(30_001)
    values[17_777] = 5
    x, y = charts.get_spectrum_points(Axis.from_width(len(values)), values)
    assert len(x) <= charts.MAX_POINTS
    assert (x[y.argmax()], y.max()) == (17_777, 5)


def test_wavenumber_axis_is_reversed():
    left, right = charts.make_position_axis(Axis([4000, 5000, 6000], "cm-1"))["range"]
    assert left > 6000 > 4000 > right


def test_provenance_lists_every_excluded_sample():
    exclusions = [{"sample": f"lot{i}", "target": "fat", "reason": "no value"} for i in range(300)]
    page = render_page("", "", [build_provenance_section({"left_out": exclusions})])
    assert ", ".join(row["sample"] for row in exclusions) in page
