"""Classifiers that fit one of the band-weighted regressors to 0/1 class indicators."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from itertools import combinations
from typing import ClassVar, Literal

import numpy as np

from calibrant.base import Regressor, Training
from calibrant.base.classifier import Classifier
from calibrant.base.parameters import parameters, within
from calibrant.classify.scoring import INDICATOR_LOG_ODDS
from calibrant.data import Bools
from calibrant.ops import Chain, Operation, ScaleColumns
from calibrant.ops.classification import CouplePairs, Softmax, StackOutputs
from calibrant.regress import BandRidge, GaussianProcess
from calibrant.split import index_groups

_MIN_TUNING_SAMPLES = 6


@parameters(kw_only=False)
class IndicatorDiscriminant(Classifier):
    """Base class of the classifiers that regress 0/1 class indicators on the spectra.

    The probabilities rank the classes well but are underconfident. A study calibrates them.

    Parameters
    ----------
    bands : sequence of int, default=(1, 8, 32)
        Each entry covers the spectrum with that many overlapping bands. ``[1]`` weights all
        channels equally. Add 128 for spectra with narrow peaks.
    rounds : int, default=8
        Iterations of band reweighting. More give a sparser model, which overfits more easily.
    against : {"pairs", "rest"}, default="pairs"
        Fit one regressor for each pair of classes, or for each class against the rest. Pairs can
        separate a class that lies between two others, but their number grows with the square of the
        class count, so use ``"rest"`` for many classes.
    """

    _regressor_class: ClassVar[type[BandRidge] | type[GaussianProcess]]

    bands: Sequence[int] = within((1, 8, 32), 1)
    _: KW_ONLY
    rounds: int = within(8, 0)
    against: Literal["pairs", "rest"] = "pairs"

    def _learn(self, data: Training) -> Operation:
        codes, counts = data.y, np.bincount(data.y)
        output_step: Operation
        # A regressor is biased towards the larger class. The offsets remove that bias.
        if self.against == "pairs" or len(counts) == 2:
            pairs = list(combinations(range(len(counts)), 2))
            fits = [self._fit_indicator(data, np.isin(codes, pair), pair[0]) for pair in pairs]
            slope, output_step = 2.0 * INDICATOR_LOG_ODDS, CouplePairs(len(counts))
            offsets = 0.5 + np.log([counts[a] / counts[b] for a, b in pairs]) / slope
        else:
            fits = [self._fit_indicator(data, codes >= 0, code) for code in range(len(counts))]
            slope, output_step = INDICATOR_LOG_ODDS, Softmax(1.0)
            offsets = np.log(counts) / slope
        if tables := [fit.history_["weights"] for fit in fits if fit.history_]:
            weights = np.max([table["weight"] for table in tables], axis=0)
            self.history_["weights"] = {"position": data.axis.values, "weight": weights}
        columns = StackOutputs(tuple(fit.operation_ for fit in fits))
        return Chain((columns, ScaleColumns(offsets, np.full(len(fits), slope)), output_step))

    def _fit_indicator(self, data: Training, rows: Bools, code: int) -> Regressor:
        """Fit a regressor on ``rows`` to the indicator of the class ``code``."""
        # Scans of one class in one group are correlated, so they count as one sample in tuning.
        index = index_groups(data.groups[rows], data.y[rows])
        if index.n_samples < _MIN_TUNING_SAMPLES:
            index = index_groups(np.arange(len(index)))
        indicator = (data.y[rows] == code).astype(np.float64)
        # Not robust: a large residual here marks a sample near the boundary, not a mistyped value.
        model = self._regressor_class(self.bands, rounds=self.rounds, robust=False)
        return model.learn(Training(data.X[rows], indicator, data.axis, index=index))


class BandRidgeDA(IndicatorDiscriminant):
    """A linear classifier that learns a weight for each spectral band, using ``BandRidge``.

    Use it when the classes differ in only parts of the spectrum. ``history_["weights"]`` shows
    which parts. The probabilities rank the classes well but are underconfident; a study calibrates
    them.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.classify import BandRidgeDA
    >>> data = demo_data()
    >>> X, is_lean = data.X, data.reference("fat") < 15
    >>> model = BandRidgeDA().fit(X[:172], is_lean[:172])
    >>> round(model.score(X[172:], is_lean[172:]), 2)  # accuracy on the test samples
    0.88
    """

    _regressor_class = BandRidge


class GaussianProcessDA(IndicatorDiscriminant):
    """A classifier with weighted bands and nonlinear boundaries, using ``GaussianProcess``.

    Use it instead of ``BandRidgeDA`` when linear boundaries do not separate the classes; it is
    slower. The probabilities rank the classes well but are underconfident; a study calibrates them.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.classify import GaussianProcessDA
    >>> data = demo_data()
    >>> X, is_lean = data.X, data.reference("fat") < 15
    >>> model = GaussianProcessDA().fit(X[:172], is_lean[:172])
    >>> round(model.score(X[172:], is_lean[172:]), 2)  # accuracy on the test samples
    0.95
    """

    _regressor_class = GaussianProcess
    cost: ClassVar[float] = 20
    has_score_kernel: ClassVar[bool] = True
