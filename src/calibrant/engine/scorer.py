"""Cross-validation of PLS or PCR on many subsets of the columns."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from calibrant.data import Bools, CalibrantError, Floats, Ints, require_choice
from calibrant.engine.buffers import LANES, FoldWeights, GramBuffers, PackedRows, standardise
from calibrant.engine.cost_model import ROUTES, CostModel
from calibrant.engine.covariance_buffers import (
    CellBuffers,
    CovarianceBuffers,
    CrossProducts,
    RowCells,
    ValidationRows,
)
from calibrant.engine.covariance_pls import compute_rmsecv_from_covariance
from calibrant.engine.cross_products import compute_all_cross_products
from calibrant.engine.gram_pls import (
    GRAM_REBUILD_INTERVAL,
    compute_rmsecv_from_gram,
    compute_rmsecv_without_gram,
    fit_coefficients_without_gram,
)
from calibrant.engine.latent import LatentModel, fit_latent
from calibrant.engine.pcr import iter_validation_errors
from calibrant.engine.simd import to_panels
from calibrant.engine.threads import run_batches
from calibrant.engine.validation import (
    count_selected,
    validate_masks,
    validate_splits,
    validate_training_arrays,
)

_SAMPLE, _VARIABLE, _DIRECT = range(len(ROUTES))
_NO_PRODUCTS = CrossProducts.allocate(0, 0)


class SubsetScorer:
    """Cross-validate PLS or PCR on many column subsets of one data set, with fixed folds.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_variables)
        The spectra. They must be finite.
    y : array-like of shape (n_rows,)
        The reference values.
    folds : array-like or list of pairs
        A fold number for each row, or a list of (training rows, held-out rows). Each fold is
        centred on its training rows.
    max_components : int
        Every component count from 1 to this is scored.
    method : {"pls", "pcr"}
        The regression method.
    scale : bool
        Whether to autoscale the columns by each fold's training rows.
    route : {"auto", "sample", "variable", "direct"}
        The PLS algorithm: on XX', on X'X or by direct products with X. They agree up to rounding.
        "auto" selects the fastest for each subset width.
    n_jobs : int or None
        The number of threads. The results do not depend on it.

    Attributes
    ----------
    n_scored : int
        The number of subsets scored.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(20, 4))
    >>> scorer = SubsetScorer(X, X[:, 0], np.arange(20) % 5, max_components=3)
    >>> scorer.score([[True, True, False, False], [False, True, True, True]]).shape
    (2, 3)
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        folds: ArrayLike | Iterable[tuple[ArrayLike, ArrayLike]],
        max_components: int = 15,
        *,
        method: str = "pls",
        scale: bool = False,
        route: str = "auto",
        n_jobs: int | None = 1,
    ) -> None:
        require_choice("method", method, ("pls", "pcr"))
        require_choice("route", route, ("auto", *ROUTES))
        if max_components < 1:
            raise CalibrantError(
                t"max_components must be at least 1, got {max_components}.",
                code="parameter_out_of_range",
            )
        if scale and route == "sample":
            raise CalibrantError(
                "route='sample' does not support scale=True. Use another route.",
                code="route_cannot_scale",
            )
        self.X, self.y = validate_training_arrays(X, y)
        self.splits = validate_splits(folds, len(self.y))
        self.max_components, self.method, self.scale = int(max_components), method, bool(scale)
        self.route, self.n_jobs = route, n_jobs
        self.n_scored = 0
        n_rows = len(self.y)
        weights = np.array(
            [np.bincount(train, minlength=n_rows) for train, _ in self.splits], float
        )
        self._fold_weights = FoldWeights.from_weights(
            weights, [validation for _, validation in self.splits]
        )
        self._free_buffers: list[list[Any]] = [[] for _ in ROUTES]
        self._potential_saving = 0.0

    def score(self, masks: ArrayLike | None) -> Floats:
        """Return the pooled RMSECV of each subset and component count.

        Large batches are fastest, especially if consecutive masks differ in few columns.

        Parameters
        ----------
        masks : array-like of shape (n_subsets, n_variables)
            True for the columns of each subset. An empty subset predicts the training mean.

        Returns
        -------
        ndarray of shape (n_subsets, max_components)
            Past the rank of a subset, the last value repeats.
        """
        masks = validate_masks(masks, self.X.shape[1])
        self.n_scored += len(masks)
        out = np.zeros((len(masks), self.max_components))
        if self.method == "pcr":
            self._score_pcr(masks, out)
            return out
        widths = count_selected(masks)
        routes = self._choose_routes(widths)
        for route in set(routes.tolist()):
            subsets = (routes == route).nonzero()[0]
            self._score_pls(route, masks, subsets, int(widths[subsets].max()), out)
        return out

    def find_min_rmsecv_and_components(self, masks: ArrayLike | None) -> tuple[Floats, Ints]:
        """Return each subset's lowest RMSECV and the smallest component count that has it."""
        scores = self.score(masks)
        return scores.min(axis=1), scores.argmin(axis=1) + 1

    def compute_residuals(self, mask: Bools | None = None) -> tuple[Ints, Floats]:
        """Return the held-out row indices, in fold order, and their errors.

        The errors are predicted minus reference, shape (n_validation, max_components).
        """
        masks = validate_masks(mask, self.X.shape[1])[:1]
        rows = self._fold_weights.validation_rows.astype(np.intp)
        if self.method == "pcr":
            return rows, np.hstack([errors[0] for _, errors in self._iter_pcr_errors(masks)]).T
        buffers, out = self._acquire_buffers(_DIRECT), np.empty((1, self.max_components))
        index_zero = np.zeros(1, dtype=np.intp)
        compute_rmsecv_without_gram(
            self._packed_rows, self._fold_weights, buffers, self.scale, masks, index_zero, out
        )
        return rows, -buffers.errors.T

    def compute_coefficients(
        self, masks: ArrayLike | None, n_components: int | Ints, rows: Bools | None = None
    ) -> Floats:
        """Return regression vectors in original units, with 0 for excluded columns.

        ``masks``, ``n_components`` and the boolean masks of training ``rows`` (by default all) are
        broadcast along their first axis. Each combination gives one row of the result.
        """
        n_rows, n_variables = self.X.shape
        masks, rows = validate_masks(masks, n_variables), validate_masks(rows, n_rows)
        counts = np.minimum(np.atleast_1d(n_components), self.max_components, dtype=np.intp)
        (size,) = np.broadcast_shapes(masks.shape[:1], rows.shape[:1], counts.shape)
        masks, rows, counts = (_broadcast_rows(part, size) for part in (masks, rows, counts))
        out = np.zeros((size, n_variables))

        def fit_pls(batch: slice) -> None:
            buffers, folds = self._acquire_buffers(_DIRECT), FoldWeights.from_weights(rows[batch])
            fit_coefficients_without_gram(
                self._packed_rows,
                folds,
                buffers,
                self.scale,
                masks[batch],
                counts[batch],
                out[batch],
            )
            self._free_buffers[_DIRECT].append(buffers)

        def fit_pcr(batch: slice) -> None:
            for i in range(batch.start, batch.stop):
                path = self.fit(masks[i], rows[i]).coefficients[: counts[i]]
                out[i, masks[i]] = path[-1] if len(path) else 0.0

        run_batches(fit_pls if self.method == "pls" else fit_pcr, size, self.n_jobs, 2 * LANES)
        return out

    def fit(self, mask: Bools | None = None, rows: Bools | Ints | None = None) -> LatentModel:
        """Fit one model on the columns ``mask`` and the rows ``rows``, by default all."""
        X, y = (self.X, self.y) if rows is None else (self.X[rows], self.y[rows])
        X = X if mask is None else X[:, mask]
        return fit_latent(X, y, self.max_components, self.method, self.scale)

    def get_direct_route_inputs(self) -> tuple[PackedRows, FoldWeights, FoldWeights, GramBuffers]:
        """Return the data, fold weights, all-rows weights and buffers for a compiled search."""
        all_rows = FoldWeights.from_weights(np.ones((1, len(self.y))))
        return self._packed_rows, self._fold_weights, all_rows, self._acquire_buffers(_DIRECT)

    def _score_pls(
        self, route: int, masks: Bools, subsets: Ints, max_width: int, out: Floats
    ) -> None:
        score: Callable[[Any, Ints], None]
        data = self._packed_rows
        if route == _VARIABLE:
            precomputed = self._all_products if self._should_precompute else _NO_PRODUCTS
            inputs = data, self._cells, self._validation_rows, precomputed

            def score(buffers: Any, batch: Ints) -> None:
                compute_rmsecv_from_covariance(*inputs, buffers, self.scale, masks, batch, out)

        elif route == _SAMPLE:
            gram = self._full_gram

            def score(buffers: Any, batch: Ints) -> None:
                gram_mask = np.zeros(masks.shape[1], dtype=bool)
                compute_rmsecv_from_gram(
                    data, self._fold_weights, buffers, gram, gram_mask, masks, batch, out
                )

        else:

            def score(buffers: Any, batch: Ints) -> None:
                compute_rmsecv_without_gram(
                    data, self._fold_weights, buffers, self.scale, masks, batch, out
                )

        def score_batch(batch: slice) -> None:
            buffers = self._acquire_buffers(route, max_width)
            score(buffers, subsets[batch])
            self._free_buffers[route].append(buffers)

        run_batches(
            score_batch, len(subsets), self.n_jobs, GRAM_REBUILD_INTERVAL if route == _SAMPLE else 4
        )

    def _score_pcr(self, masks: Bools, out: Floats) -> None:
        def score_batch(batch: slice) -> None:
            for subsets, errors in self._iter_pcr_errors(masks[batch]):
                out[batch.start + subsets] += (errors * errors).sum(axis=2)

        run_batches(score_batch, len(masks), self.n_jobs, 8)
        np.sqrt(out / len(self._fold_weights.validation_rows), out=out)

    def _iter_pcr_errors(self, masks: Bools) -> Iterator[tuple[Ints, Floats]]:
        return iter_validation_errors(
            self.X, self.y, self.splits, masks, self.max_components, self.scale
        )

    def _choose_routes(self, widths: Ints) -> Ints:
        """Return the route of each width, and add up what precomputing would have saved."""
        without_products, with_products, saving = self._routes_by_width
        if not self._should_precompute:
            self._potential_saving += float(saving[widths].sum())
        return (with_products if self._should_precompute else without_products)[widths]

    @property
    def _should_precompute(self) -> bool:
        """Whether precomputing all cross-products would by now have saved its own cost."""
        return self._potential_saving >= self._cost_model.estimate_precompute_cost()

    @cached_property
    def _cost_model(self) -> CostModel:
        (n_rows, n_variables), n_validation = self.X.shape, len(self._fold_weights.validation_rows)
        return CostModel(
            n_rows, n_variables, len(self.splits), n_validation, self.max_components, self.scale
        )

    @cached_property
    def _routes_by_width(self) -> tuple[Ints, Ints, Floats]:
        """The best route without and with precomputed products, and the cycles they save."""
        costs = self._cost_model.estimate_route_costs()
        if self.route != "auto":
            costs = np.nan_to_num(costs)
            costs[:, np.arange(len(ROUTES)) != ROUTES.index(self.route)] = np.inf
        return *costs.argmin(axis=1), costs[0].min(axis=0) - costs[1].min(axis=0)

    def _acquire_buffers(self, route: int, max_width: int = 0) -> Any:
        """Return free buffers for ``route`` from the pool, or allocate new ones."""
        with suppress(IndexError):
            buffers = self._free_buffers[route].pop()
            if route != _VARIABLE or buffers.max_width >= max_width:
                return buffers
        (n_rows, n_variables), n_validation = self.X.shape, len(self._fold_weights.validation_rows)
        if route == _VARIABLE:
            capacity = min(max_width + max_width // 4, n_variables)
            return CovarianceBuffers.allocate(
                n_variables, capacity, n_validation, self.max_components
            )
        return GramBuffers.allocate(
            n_rows, n_variables, n_validation, self.max_components, gram=route == _SAMPLE
        )

    @cached_property
    def _packed_rows(self) -> PackedRows:
        return PackedRows.from_centred(standardise(self.X, scale=False)[0], self.y - self.y.mean())

    @cached_property
    def _full_gram(self) -> Floats:
        rows = self._packed_rows.panels.transpose(0, 2, 1).reshape(-1, self.X.shape[1])
        return to_panels(np.pad(rows @ rows.T, ((0, 0), (0, LANES))))

    @cached_property
    def _cells(self) -> RowCells:
        return RowCells.from_folds(self._fold_weights, len(self.y))

    @cached_property
    def _validation_rows(self) -> ValidationRows:
        return ValidationRows.from_folds(self._packed_rows, self._fold_weights)

    @cached_property
    def _all_products(self) -> CrossProducts:
        n_variables = self.X.shape[1]
        products = CrossProducts.allocate(len(self._cells.counts), n_variables)
        compute_all_cross_products(
            self._packed_rows, self._cells, CellBuffers.allocate(n_variables, n_variables), products
        )
        return products


def _broadcast_rows(array: Any, size: int) -> Any:
    return array if len(array) == size else np.repeat(array, size, axis=0)
