"""Smoothing and derivatives by local polynomials (Savitzky and Golay, 1964)."""

import numpy as np

from calibrant.base import Training
from calibrant.base.parameters import parameters, within
from calibrant.data import CalibrantError, Floats
from calibrant.ops import Operation
from calibrant.ops.savitzky_golay import LocalPolynomials
from calibrant.preprocess.pretreatment import Pretreatment

_DEFAULT_WINDOW = 11


@parameters(kw_only=False)
class SavitzkyGolay(Pretreatment):
    """Savitzky-Golay smoothing or derivative, per unit of the axis.

    A polynomial is fitted to the window around each point. Smoothing reduces noise, a first
    derivative removes offsets, and a second also removes slopes and separates overlapping bands.
    No window crosses a gap in the axis. The points near each end are evaluated on the polynomial
    of the first or last window.

    Parameters
    ----------
    window : int, float or None
        An odd number of points or, below 1, a fraction of the spectrum's points. None means 11.
        Start near the width of the narrowest relevant band, and widen it for noisy spectra and
        second derivatives. A fraction or None shrinks to fit a short axis segment.
    order : int
        The degree of the polynomial. A higher degree preserves narrow peaks and smooths less.
    derivative : int
        0 smooths; 1 and 2 give the first and second derivative. It cannot exceed ``order``.

    Examples
    --------
    >>> SavitzkyGolay(window=3, order=2, derivative=1).fit_transform([[1, 4, 9, 16]])
    array([[2., 4., 6., 8.]])
    """

    window: float | None = within(None, 0, exclusive=True)
    order: int = within(2, 0)
    derivative: int = within(0, 0)

    def _learn(self, data: Training) -> Operation:
        axis, order, derivative = data.axis, self.order, self.derivative
        if derivative > order:
            hint = t"It exceeds order={order}. Raise the order."
            raise self._make_parameter_error("derivative", hint, code="derivative_exceeds_order")
        window, min_length = self._resolve_window(len(axis), order)
        segments = [axis.values[segment] for segment in axis.segments]
        for positions in segments:
            if (length := len(positions)) < min_length:
                start, stop = positions[0], positions[-1]
                raise CalibrantError(
                    t"SavitzkyGolay needs {min_length} consecutive points, but the axis segment "
                    t"from {start:g} to {stop:g} has {length}. "
                    t"Use a shorter window, or exclude that segment.",
                    code="segment_too_short",
                )
        edges, steps = (
            np.cumsum([0, *map(len, segments)]),
            np.array([*map(_find_uniform_step, segments)]),
        )
        window = min(window, max(map(len, segments)))
        return LocalPolynomials(axis.values, edges, steps, window, int(order), int(derivative))

    def _resolve_window(self, n_points: int, order: int) -> tuple[int, int]:
        """Return the window in points, and the minimum segment length that it needs."""
        min_window = (order + 2) | 1
        if (window := self.window) is None:
            return max(_DEFAULT_WINDOW, min_window), self.derivative + 1
        if window < 1:
            return max(int(window * n_points) | 1, min_window), self.derivative + 1
        if window % 2 != 1 or window <= order:
            hint = t"Give an odd number of points above order={order}."
            raise self._make_parameter_error("window", hint, code="invalid_window")
        return int(window), int(window)


def _find_uniform_step(positions: Floats) -> float:
    """Return the spacing of ``positions`` if it is uniform up to their rounding, else 0."""
    if len(positions) < 2:
        return 1.0
    grid, step = np.linspace(positions[0], positions[-1], len(positions), retstep=True)
    decimals = next((n for n in range(7) if np.array_equal(positions.round(n), positions)), 7)
    rounding = 10.0**-decimals + 2e-7 * np.abs(positions).max()
    is_uniform = np.abs(positions - grid).max() <= min(rounding, 0.06 * abs(step))
    return float(step) if is_uniform else 0.0
