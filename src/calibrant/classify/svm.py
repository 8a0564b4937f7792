"""Support vector classification."""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from itertools import combinations, product
from typing import ClassVar

import numpy as np
lazy from sklearn.svm import SVC

from calibrant.base import CV, Training
from calibrant.base.classifier import Classifier
from calibrant.base.parameters import parameters, within
from calibrant.classify.scoring import select_best_setting
from calibrant.data import Floats, Ints
from calibrant.ops import Chain, Operation, ScaleColumns
from calibrant.ops.classification import CouplePairs, StackOutputs
from calibrant.ops.kernel import KernelSum, compute_squared_distances, evaluate_kernel
from calibrant.regress.kernels import compute_median_squared_distance

C_GRID = np.logspace(-2, 4, 7)
WIDTH_GRID = np.logspace(-1, 3, 5)
# The log odds on the margin at a confidence of one.
_MARGIN_LOG_ODDS = 10.0


@parameters(kw_only=False)
class SVMDA(Classifier):
    """Support vector classification with an RBF kernel, one machine for each pair of classes.

    Use it when linear boundaries do not separate the classes. A saved model contains the
    calibration spectra that are its support vectors.

    Parameters
    ----------
    C : float or list of float, optional
        The penalty on margin violations. A larger value fits the training labels more closely. A
        list is searched, and the default searches 1e-2 to 1e4.
    width : float or list of float, optional
        σ² of the kernel exp(-d² / 2σ²), divided by the median squared distance between training
        spectra. A larger value gives smoother boundaries. A list is searched, and the default
        searches 0.1 to 1000.
    balanced : bool, default=True
        Give each class the same total weight, whatever its size.
    confidence : float, optional
        Scales the decision values to log odds. By default it is fitted to held-out decision values.
    cv : int, str, splitter or list of splits, optional
        The folds for tuning. The default is five folds.

    Attributes
    ----------
    decisions_ : Operation
        Maps spectra to the decision value of each pair of classes.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.classify import SVMDA
    >>> data = demo_data()
    >>> X, is_lean = data.X, data.reference("fat") < 15
    >>> model = SVMDA(C=100, width=1).fit(X[:172], is_lean[:172])
    >>> round(model.score(X[172:], is_lean[172:]), 2)  # accuracy on the test samples
    0.93
    """

    cost: ClassVar[float] = 40

    C: float | list[float] | None = within(None, 0, exclusive=True)
    width: float | list[float] | None = within(None, 0, exclusive=True)
    _: KW_ONLY
    balanced: bool = True
    confidence: float | None = within(None, 0, exclusive=True)
    cv: CV = None

    def _learn(self, data: Training) -> Operation:
        squares = compute_squared_distances(data.X, data.X)
        median = compute_median_squared_distance(squares)
        squares /= median
        widths = np.atleast_1d(WIDTH_GRID if self.width is None else self.width)
        C_values = np.atleast_1d(C_GRID if self.C is None else self.C)
        settings = list(product(widths.tolist(), C_values.tolist()))
        (width, C), confidence = settings[0], self.confidence
        if len(settings) > 1 or confidence is None:
            best = select_best_setting(
                self._iter_cv_log_odds(data, squares, settings), data.y, confidence
            )
            (width, C), confidence = settings[best.index], best.confidence
        self.best_params_ = {"C": C, "width": width, "confidence": confidence}
        weights, intercepts = self._fit_pairwise_machines(
            evaluate_kernel(squares / width, "rbf"), data.y, C
        )
        scales = np.full(data.X.shape[1], 1.0 / np.sqrt(width * median))
        self.decisions_ = StackOutputs(
            tuple(
                KernelSum(
                    "rbf",
                    data.X[pair_weights != 0],
                    scales,
                    pair_weights[pair_weights != 0],
                    float(intercept),
                )
                for pair_weights, intercept in zip(weights, intercepts, strict=True)
            )
        )
        slopes = np.full(len(weights), _MARGIN_LOG_ODDS * confidence)
        log_odds = ScaleColumns(np.zeros(len(weights)), slopes)
        return Chain((self.decisions_, log_odds, CouplePairs(len(self.classes_))))

    def _iter_cv_log_odds(
        self, data: Training, squares: Floats, settings: list[tuple[float, float]]
    ) -> Iterator[tuple[Ints, Floats]]:
        """Yield each fold's validation rows and log odds, classes x settings x rows."""
        for train, test in data.make_splits(self.cv):
            train_classes, codes = np.unique(data.y[train], return_inverse=True)
            scores = np.full((len(self.classes_), len(settings), len(test)), -np.inf)
            scores[train_classes] = 0.0
            for index, (width, C) in enumerate(settings if len(train_classes) > 1 else []):
                kernel = evaluate_kernel(squares[:, train] / width, "rbf")
                weights, intercepts = self._fit_pairwise_machines(kernel[train], codes, C)
                log_odds = _MARGIN_LOG_ODDS * (kernel[test] @ weights.T + intercepts)
                scores[train_classes, index] = np.log(
                    CouplePairs(len(train_classes)).apply(log_odds)
                ).T
            yield test, scores

    def _fit_pairwise_machines(
        self, kernel: Floats, codes: Ints, C: float
    ) -> tuple[Floats, Floats]:
        """Return each pair's row weights and intercept. Positive favours its first class."""
        weighting = "balanced" if self.balanced else None
        svc = SVC(C=C, kernel="precomputed", class_weight=weighting, tol=1e-4)
        svc.fit(kernel, codes)
        pairs = list(combinations(range(len(svc.classes_)), 2))
        weights, support_codes = np.zeros((len(pairs), len(codes))), codes[svc.support_]
        for row, (first, second) in zip(weights, pairs, strict=True):
            row[svc.support_[support_codes == first]] = svc.dual_coef_[
                second - 1, support_codes == first
            ]
            row[svc.support_[support_codes == second]] = svc.dual_coef_[
                first, support_codes == second
            ]
        # With only two classes, a positive value in scikit-learn favours the second.
        sign = -1.0 if len(pairs) == 1 else 1.0
        return sign * weights, sign * svc.intercept_
