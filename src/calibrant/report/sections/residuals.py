"""Charts of spectra and their residuals against the calibration."""

from collections.abc import Iterator

import numpy as np

from calibrant.data import Ints
from calibrant.model.spectral_residuals import SpectralResiduals
from calibrant.report.page import charts

MAX_PLOTTED_SPECTRA = 5


def plot_spectral_residuals(
    residuals: SpectralResiduals, rows: Ints, quantity: str | None
) -> Iterator[charts.Chart]:
    """Yield a chart of the spectra in ``rows`` and a chart of their residuals."""
    axis, signal = residuals.axis, (quantity or "signal").capitalize()

    def make_lines(values: np.ndarray) -> list[charts.PlotlySpec]:
        return [
            charts.make_line(
                *charts.get_spectrum_points(axis, values[row]),
                str(residuals.ids[row]),
                sample_ids=str(residuals.ids[row]),
                color=color,
                width=1.3,
            )
            for row, color in zip(rows, charts.PALETTE, strict=False)
        ]

    low, high = (residuals.mean + sign * 2 * residuals.std for sign in (-1, 1))
    yield charts.make_chart(
        "Beside the calibration",
        [*charts.make_filled_range_traces(axis, low, high), *make_lines(residuals.X)],
        charts.make_position_axis(axis),
        signal,
        "Grey: the calibration's mean spectrum, plus or minus two standard deviations.",
    )
    residual_limit = np.full(len(axis), 3 * residuals.typical_rms)
    yield charts.make_chart(
        "Where they depart",
        [
            *charts.make_filled_range_traces(axis, -residual_limit, residual_limit),
            *make_lines(residuals.residuals),
        ],
        charts.make_position_axis(axis),
        f"Unexplained {signal.lower()}",
        "What the calibration's own variation cannot explain; ordinary spectra stay mostly in the "
        "grey. A band suggests a foreign substance, and a spike or step the instrument.",
    )
