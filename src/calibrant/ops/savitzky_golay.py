"""Savitzky-Golay filters, stored as parameters because their weights can outsize the data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.polynomial import legendre

from calibrant.data import Floats, Ints
from calibrant.ops.filters import Filter, Tile
from calibrant.ops.operation import Operation
from calibrant.ops.row_masks import find_constant_row_indices, find_non_finite_rows

# The weights are cached if either limit is met, and otherwise recomputed on each call. On a uniform
# axis only the window limit applies, since few weights differ there.
_MAX_CACHED_WINDOW, _MAX_CACHED_WEIGHTS = 64, 2**20


@dataclass(frozen=True, eq=False)
class LocalPolynomials(Operation):
    """Evaluate a derivative of the polynomial fitted to the ``window`` points around each point.

    ``edges`` are the column boundaries of the axis segments. A window never crosses one, and
    shrinks to fit a short segment. ``steps`` has the spacing of each uniform segment, and 0 for the
    others.
    """

    kind = "savitzky_golay"
    positions: Floats
    edges: Ints
    steps: Floats
    window: int
    order: int
    derivative: int

    @np.errstate(invalid="ignore", over="ignore")
    def apply(self, X: Floats) -> Floats:
        max_weights = 0 if self.steps.all() else _MAX_CACHED_WEIGHTS
        if self.window <= max(_MAX_CACHED_WINDOW, max_weights // len(self.positions)):
            return self.as_filter.apply(X)
        result = np.empty(X.shape)
        for inputs, outputs, block in self._iter_tiles():
            np.matmul(X[:, inputs], block, out=result[:, outputs])
        result[find_non_finite_rows(X)] = np.nan
        constant_rows = find_constant_row_indices(X)
        result[constant_rows] = X[constant_rows, :1] * (self.derivative == 0)
        return result

    def describe(self) -> str:
        action = f"derivative {self.derivative} per axis unit" if self.derivative else "smoothing"
        return (
            f"Savitzky-Golay {action} ({self.window} points, polynomial order {self.order}, "
            "ends from the first and last polynomial)"
        )

    @cached_property
    def as_filter(self) -> Filter:
        """The equivalent ``Filter``, with explicit weights for every point."""
        n_points = len(self.positions)
        starts, weights = np.empty(n_points, np.int64), np.zeros((n_points, self.window))
        for segment, step, size, window_starts in self._iter_segments():
            positions, order = self.positions[segment], min(self.order, size - 1)
            if step:
                window = step * np.arange(size, dtype=np.float64)
                segment_weights = self._compute_window_weights(window[None], window, order)[
                    np.arange(len(window_starts)) - window_starts
                ]
            else:
                segment_weights = self._compute_window_weights(
                    positions[window_starts[:, None] + np.arange(size)], positions, order
                )
            # A shortened window is zero-padded, on the left if it would extend past the end.
            starts[segment] = np.minimum(segment.start + window_starts, n_points - self.window)
            columns = (segment.start + window_starts - starts[segment])[:, None] + np.arange(size)
            np.put_along_axis(weights[segment], columns, segment_weights, axis=1)
        return Filter(starts, weights, self.describe())

    def _iter_segments(self) -> Iterator[tuple[slice, float, int, Ints]]:
        """Yield each segment's columns, spacing, window size and relative window starts."""
        for (start, stop), step in zip(pairwise(self.edges), self.steps, strict=True):
            size = min(self.window, stop - start)
            window_starts = np.clip(np.arange(stop - start) - size // 2, 0, stop - start - size)
            yield slice(start, stop), step, size, window_starts

    def _iter_tiles(self) -> Iterator[Tile]:
        """Yield the weights in tiles of adjacent points, whose windows can share one basis."""
        stride = min(self.window // 8, 64)
        for segment, step, size, window_starts in self._iter_segments():
            positions = step * np.arange(len(window_starts)) if step else self.positions[segment]
            shape: tuple[int, ...] = ()
            block: Floats = np.empty(0)
            for offset in range(0, len(window_starts), stride):
                starts = window_starts[offset : offset + stride]
                previous_shape, shape = (
                    shape,
                    (starts[0] - offset, starts[-1] - offset, len(starts)),
                )
                if not step or shape != previous_shape:
                    block = self._compute_tile_weights(positions, offset, starts, size)
                inputs = slice(segment.start + starts[0], segment.start + starts[-1] + size)
                yield (
                    inputs,
                    slice(segment.start + offset, segment.start + offset + len(starts)),
                    block,
                )

    def _compute_tile_weights(
        self, positions: Floats, offset: int, starts: Ints, size: int
    ) -> Floats:
        """Return the weights, shape (n_inputs, n_outputs), of the points from ``offset`` on."""
        order, span = min(self.order, size - 1), np.arange(starts[0], starts[-1] + size)
        window_masks = ((span >= starts[:, None]) & (span < starts[:, None] + size)).astype(float)
        (design,), derivatives = self._evaluate_basis(
            positions[span][None], positions[offset:][: len(starts)], order
        )
        products = (design[:, :, None] * design[:, None]).reshape(len(span), -1)
        normal = (window_masks @ products).reshape(-1, order + 1, order + 1)
        window_masks *= np.linalg.solve(normal, derivatives[..., None])[..., 0] @ design.T
        return window_masks.T

    def _compute_window_weights(self, windows: Floats, points: Floats, order: int) -> Floats:
        design, derivatives = self._evaluate_basis(windows, points, order)
        return (design @ np.linalg.solve(design.mT @ design, derivatives[..., None]))[..., 0]

    def _evaluate_basis(self, windows: Floats, points: Floats, order: int) -> tuple[Floats, Floats]:
        """Return the design matrix of each window, and the basis derivatives at ``points``."""
        centres = (windows[:, -1:] + windows[:, :1]) / 2
        half_widths = (windows[:, -1:] - centres) if windows.shape[1] > 1 else np.ones_like(centres)
        # Legendre polynomials on -1 to 1 keep the normal equations well conditioned.
        design = legendre.legvander((windows - centres) / half_widths, order)
        values = legendre.legvander(
            (points[:, None] - centres) / half_widths, order - self.derivative
        )[:, 0]
        derivative_matrix = legendre.legder(np.eye(order + 1), self.derivative)
        return design, values @ derivative_matrix / half_widths**self.derivative
