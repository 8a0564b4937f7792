"""Estimates of each route's CPU cycles, from which the scorer selects a route for each width."""

from dataclasses import dataclass

import numpy as np

from calibrant.data import Floats
from calibrant.engine.buffers import LANES
from calibrant.engine.covariance_buffers import BAND_ROWS, MAX_CELL_ROWS, count_triangle_entries
from calibrant.engine.simd import HAS_AVX512, WIDTH, round_up_to_vector_width

ROUTES = ("sample", "variable", "direct")
_MAX_BYTES = 1 << 29
_PRODUCTS_PER_CYCLE = 12 if HAS_AVX512 else 6
_VECTOR_BYTES = 8 * WIDTH
# Above these sizes, a route's data no longer fit in the core's private cache.
_CACHED_VALUES, _CACHED_ENTRIES = 1 << 18, 1 << 14


@dataclass(frozen=True)
class CostModel:
    """Estimates the CPU cycles of each scoring algorithm for ``n`` rows and ``p`` columns."""

    n: int
    p: int
    n_folds: int
    n_validation: int
    n_components: int
    scale: bool

    def estimate_route_costs(self) -> Floats:
        """Return the cycles per subset, shape (2, n_routes, p + 1), or inf for an unusable route.

        The first axis is without and with precomputed cross-products. The last is the subset width.
        """
        width, n_rows = np.arange(self.p + 1.0), round_up_to_vector_width(self.n)
        components = np.minimum(self.n_components, width)
        products = LANES * -(-self.n_folds // LANES) * components / _PRODUCTS_PER_CYCLE
        recurrence = self.n_folds * components * (200 + n_rows * (components + 6) / 4)
        gram = n_rows * n_rows * (1 + np.minimum(width, self.p - width) / (2 * _PRODUCTS_PER_CYCLE))
        sample = gram + products * n_rows * self.n + recurrence
        direct = n_rows * width * (2 + 2 * products + self.n_folds * self.scale)
        direct = np.where(n_rows * width > _CACHED_VALUES, 2 * direct, direct) + recurrence
        # Scaling differs by fold, so the folds cannot share a Gram matrix.
        if self.scale or 16 * n_rows * n_rows > _MAX_BYTES:
            sample[:] = np.inf
        entries = (width + BAND_ROWS) ** 2 / 2
        per_entry = np.where(entries > _CACHED_ENTRIES, 6, 4)
        variable = (
            self._n_fold_groups
            * components
            * (400 + per_entry * entries + width * (2 * components + 20))
        )
        variable += (self.n_validation + 4 * self.n_folds) * width * self.n_components / 6
        variable[4 * entries * _VECTOR_BYTES > _MAX_BYTES] = np.inf
        variable_on_demand = variable + self._estimate_cross_product_cost(width)
        return np.array([[sample, variable_on_demand, direct], [sample, variable, direct]])

    def estimate_precompute_cost(self) -> float:
        """Return the cycles to precompute all cross-products, or inf if they are too large."""
        size = self._n_fold_groups * count_triangle_entries(self.p) * _VECTOR_BYTES
        return (
            float(self._estimate_cross_product_cost(self.p)) + 2 * size
            if size <= _MAX_BYTES
            else np.inf
        )

    def _estimate_cross_product_cost(self, width: Floats | int) -> Floats | float:
        cells = min(self.n_folds, WIDTH + 1) + self.n // MAX_CELL_ROWS
        per_entry = self.n / _PRODUCTS_PER_CYCLE + 3 * cells
        return (
            self._n_fold_groups
            * (width + BAND_ROWS)
            * (4 * self.n + (width + WIDTH) * per_entry / 2)
        )

    @property
    def _n_fold_groups(self) -> int:
        return -(-self.n_folds // WIDTH)
