"""Weighted multiscale LS-SVR on variational modes (VMD-WMSVR; Bian et al., Biosensors 2022)."""

from dataclasses import KW_ONLY
from itertools import starmap
from typing import Literal

import numpy as np

from calibrant.base import CV, Regressor, Training
from calibrant.base.parameters import parameters, within
from calibrant.data import CalibrantError, Floats
from calibrant.ops import Chain, Operation, Take, WeightedSum
from calibrant.ops.vmd import VariationalModes
from calibrant.regress import lssvr
from calibrant.regress.kernels import resolve_grid


@parameters(kw_only=False)
class VMDEnsemble(Regressor):
    """An ensemble of one LS-SVR per variational mode of the spectra (VMD-WMSVR).

    Variational mode decomposition splits each spectrum into frequency bands, or modes. Each mode
    gets an ``LSSVR`` model, and the predictions are averaged with weights proportional to RMSECV⁻⁴.
    Use it to reproduce Bian et al. (2022), or where the information lies at one scale of the
    spectrum. A saved model contains modes of the calibration spectra.

    Parameters
    ----------
    n_modes : int, optional
        The number of modes. By default, the count up to ``max_modes`` whose ensemble has the lowest
        RMSECV.
    max_modes : int, default=8
        The largest count to try. The time grows with its square.
    alpha : float, default=2000.0
        The bandwidth penalty of the decomposition. A larger value gives narrower modes.
    tol : float, default=1e-07
        The decomposition stops when the modes change by less than this.
    max_sweeps : int, default=499
        The iteration limit of the decomposition.
    regularisations : list of float, optional
        A fixed ``regularisation`` of ``LSSVR`` for each mode. Needs ``n_modes``. By default each is
        tuned.
    widths : list of float, optional
        A fixed ``width`` of ``LSSVR`` for each mode. Needs ``n_modes``. By default each is tuned.
    search : {"grid", "swarm"}, default="grid"
        How to tune each mode, as for ``LSSVR``.
    cv : int, str, splitter or list of splits, optional
        The folds for tuning. The default leaves out each sample in turn.
    random_state : int or None, default=0
        The seed of the particle swarm.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.regress import VMDEnsemble
    >>> data = demo_data()
    >>> X, y = data.X, data.reference("fat")
    >>> model = VMDEnsemble(n_modes=2).fit(X[:172], y[:172])
    >>> round(model.score(X[172:], y[172:]), 2)  # R² of the test samples
    1.0
    """

    n_modes: int | None = within(None, 1)
    _: KW_ONLY
    max_modes: int = within(8, 1)
    alpha: float = within(2000.0, 0)
    tol: float = within(1e-7, 0)
    max_sweeps: int = within(499, 1)
    regularisations: list[float] | None = within(None, 0, exclusive=True)
    widths: list[float] | None = within(None, 0, exclusive=True)
    search: Literal["grid", "swarm"] = "grid"
    cv: CV = None
    random_state: int | None = 0

    def _learn(self, data: Training) -> Operation:
        counts = self._list_mode_counts()
        rows, folds = lssvr.make_tuning_folds(data, self.cv)
        rng = np.random.default_rng(self.random_state) if self.search == "swarm" else None

        def tune_mode(index: int, mode: Floats) -> lssvr.Trial:
            data.monitor.raise_if_cancelled()
            return lssvr.tune_hyperparameters(
                mode, data.y[rows], folds, *self._get_search_grid(index), rng
            )

        trials_by_count = [
            list(starmap(tune_mode, enumerate(self._decompose(data.X[rows], mode_count))))
            for mode_count in counts
        ]
        errors = np.array([_compute_ensemble_rmsecv(trials) for trials in trials_by_count])
        trials = trials_by_count[errors.argmin()]
        count, weights, channel_count = len(trials), _compute_mode_weights(trials), data.X.shape[1]
        members = tuple(
            Chain(
                (
                    Take(np.arange(index * channel_count, (index + 1) * channel_count)),
                    lssvr.fit_lssvr(
                        mode, data.y, np.ones(channel_count), trial.regularisation, trial.width
                    ),
                )
            )
            for index, (mode, trial) in enumerate(
                zip(self._decompose(data.X, count), trials, strict=True)
            )
        )
        self.rmsecv_ = float(errors.min())
        self.best_params_ = {
            "n_modes": count,
            "regularisations": [trial.regularisation for trial in trials],
            "widths": [trial.width for trial in trials],
        }
        numbers = np.arange(1, count + 1)
        self.history_ = {
            "mode_counts": {
                "n_modes": np.array(counts),
                "rmsecv": errors,
                "selected": np.array(counts) == count,
            },
            "mode_weights": {
                "mode": numbers,
                "weight": weights,
                "rmsecv": np.array([trial.rmsecv for trial in trials]),
            },
            "modes": {
                "mode": np.repeat(numbers, channel_count),
                "position": np.tile(data.axis.values, count),
                "value": self._make_decomposition(count).apply(data.X.mean(axis=0)[None])[0],
            },
        }
        return Chain((self._make_decomposition(count), WeightedSum(members, weights)))

    def _list_mode_counts(self) -> list[int]:
        """Return the mode counts to try, after validating the per-mode parameters."""
        for name, values in (("regularisations", self.regularisations), ("widths", self.widths)):
            if values is not None and np.shape(values) != (self.n_modes,):
                raise CalibrantError(
                    t"{name} needs n_modes to be set and one value per mode, got "
                    t"n_modes={self.n_modes} and {name}={values!r}.",
                    code="mode_count_mismatch",
                )
        return [self.n_modes] if self.n_modes else list(range(1, self.max_modes + 1))

    def _get_search_grid(self, mode: int) -> tuple[Floats, Floats]:
        """Return the regularisations and widths to search for the mode with index ``mode``."""
        regularisations, widths = lssvr.SEARCH_GRIDS[self.search]
        if self.regularisations is not None:
            regularisations = resolve_grid(self.regularisations[mode], regularisations)
        if self.widths is not None:
            widths = resolve_grid(self.widths[mode], widths)
        return regularisations, widths

    def _make_decomposition(self, count: int) -> VariationalModes:
        return VariationalModes(count, self.alpha, self.tol, self.max_sweeps)

    def _decompose(self, X: Floats, count: int) -> list[Floats]:
        return np.hsplit(self._make_decomposition(count).apply(X), count)


def _compute_mode_weights(trials: list[lssvr.Trial]) -> Floats:
    """Return weights proportional to each trial's RMSECV⁻⁴, summing to 1."""
    errors = np.array([trial.rmsecv for trial in trials])
    # Use ratios to the lowest error, so that tiny units or a zero error cause no division by zero.
    weights = np.divide(errors.min(), errors, out=np.ones(len(errors)), where=errors > 0) ** 4
    return weights / weights.sum()


def _compute_ensemble_rmsecv(trials: list[lssvr.Trial]) -> float:
    residuals = _compute_mode_weights(trials) @ np.array([trial.residuals for trial in trials])
    return float(np.sqrt(np.mean(residuals**2)))
