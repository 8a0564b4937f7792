"""A robust prediction of each reference value from the spectra, with its standard deviation."""

from dataclasses import dataclass

import numpy as np

from calibrant.data import Bools, Floats
from calibrant.ops.kernel import compute_squared_distances

PENALTIES = np.logspace(-9, 0, 19)
_KERNEL_SCORE_COUNT, _MAX_KERNEL_CENTRES, _MAX_KERNEL_ROWS = 8, 100, 2000
_KERNEL_WIDTH, _KERNEL_WEIGHT = 4.0, 0.3
_TRIMMED_FRACTION, _TRIMMED_FIT_COUNT = 0.1, 2
_MAX_TRAINING_Z, _MAX_TRAINING_DEVIATIONS = 3.0, 10
_ROWS_PER_LEVEL = 60
_EPSILON = 1e-300


@dataclass(frozen=True, eq=False)
class ReferencePrediction:
    """Each row's prediction by a model that has not seen it, and its standard deviation.

    ``variance_ratio`` is about 1 for a typical spectrum, and grows with extrapolation.
    """

    predicted: Floats
    std: Floats
    variance_ratio: Floats

    def compute_z(self, values: Floats) -> Floats:
        """Return the distance of ``values`` from the predictions, in standard deviations."""
        return np.abs(values - self.predicted) / self.std


@dataclass(frozen=True, eq=False)
class ReferenceModel:
    """Linear and kernel ridge regressions with closed-form leave-one-out predictions.

    The kernel part matters: a linear model misses the ends of a curved relation in opposite
    directions, which looks like a swapped pair.
    """

    feature_sets: list[Floats]

    @classmethod
    def from_scores(cls, score_sets: list[Floats]) -> ReferenceModel:
        # In a larger set the kernel part is slow, and one swapped pair does too little harm to be
        # dropped.
        if len(score_sets[0]) > _MAX_KERNEL_ROWS:
            return cls(score_sets)
        return cls([*score_sets, *map(_append_kernel_features, score_sets)])

    def predict(self, y: Floats, training: Bools) -> tuple[Floats, Floats]:
        """Return each row's prediction from the other training rows, and its variance ratio."""
        fits = [_predict_leave_one_out(features, y, training) for features in self.feature_sets]
        predicted, variance_ratios = np.swapaxes(fits, 0, 1)
        errors = np.maximum(np.abs(predicted - y)[:, training].mean(axis=1), _EPSILON)
        weights = (errors.min() / errors) ** 4
        return np.average(predicted, 0, weights), np.average(variance_ratios, 0, weights)

    def fit_robustly(self, y: Floats) -> ReferencePrediction:
        """Return predictions that no grossly wrong value of ``y`` has influenced."""
        limit = _MAX_TRAINING_DEVIATIONS * compute_robust_deviation(y)
        prediction = self._fit(y, np.abs(y - np.median(y)) <= limit)
        # Wrong values inflate the scale that would reveal them, so always trim the worst rows.
        for _ in range(_TRIMMED_FIT_COUNT):
            z = prediction.compute_z(y)
            prediction = self._fit(y, z <= min(float(np.quantile(z, 1 - _TRIMMED_FRACTION)), 4.0))
        return self._fit(y, prediction.compute_z(y) <= _MAX_TRAINING_Z)

    def _fit(self, y: Floats, training: Bools) -> ReferencePrediction:
        predicted, variance_ratio = self.predict(y, training)
        scale = np.sqrt(variance_ratio)
        std = estimate_std(y, predicted, np.abs(predicted - y) / scale, predicted)
        return ReferencePrediction(predicted, std * scale, variance_ratio)


def estimate_std(y: Floats, predicted: Floats, errors: Floats, levels: Floats) -> Floats:
    """Return a robust standard deviation of the absolute ``errors`` at each of ``levels``."""
    order = np.argsort(predicted, kind="stable")
    bins = np.array_split(order, np.clip(len(y) // _ROWS_PER_LEVEL, 1, 10))
    # Half of all normal errors are under 0.67 standard deviations, and 80% under 1.28.
    estimates = [np.quantile(errors[rows], [0.5, 0.8]) / [0.67, 1.28] for rows in bins]
    floor = max(float(np.median(errors)) / 0.67, 1e-3 * compute_robust_deviation(y))
    centres = [np.median(predicted[rows]) for rows in bins]
    return np.maximum(np.interp(levels, centres, np.max(estimates, axis=1)), floor)


def compute_robust_deviation(y: Floats) -> float:
    """Return how far values typically are from their median, even if most are equal."""
    deviations = np.quantile(np.abs(y - np.median(y)), [0.5, 0.75, 0.9, 1.0])
    return float(deviations[deviations > 0].min(initial=np.inf)) if deviations.any() else _EPSILON


def _append_kernel_features(scores: Floats) -> Floats:
    """Add Nyström features of a Gaussian kernel on the leading scores."""
    leading = scores[:, :_KERNEL_SCORE_COUNT]
    leading = leading / np.sqrt(np.maximum(leading.std(axis=0), _EPSILON))
    centres = leading[:: -(-len(leading) // _MAX_KERNEL_CENTRES)]
    distances = compute_squared_distances(leading, centres)
    width = _KERNEL_WIDTH * max(float(distances.mean()), _EPSILON)
    values, vectors = np.linalg.eigh(np.exp(-compute_squared_distances(centres, centres) / width))
    retained = values > 1e-10 * values[-1]
    features = np.exp(-distances / width) @ (vectors[:, retained] / np.sqrt(values[retained]))
    scale = np.sqrt(scores.var(axis=0).sum() / max(features.var(axis=0).sum(), 1e-12))
    return np.hstack([scores, _KERNEL_WEIGHT * scale * features])


def _predict_leave_one_out(features: Floats, y: Floats, training: Bools) -> tuple[Floats, Floats]:
    """Return predictions and variance ratios at the ridge penalty with the least error."""
    centred, mean = features - features[training].mean(axis=0), y[training].mean()
    values, vectors = np.linalg.eigh(centred[training].T @ centred[training])
    rotated = centred @ vectors
    floor = max(1e-12 * np.vecdot(centred, centred).mean(), _EPSILON)
    inverse = 1 / (np.abs(values)[:, None] + PENALTIES * values.sum() + floor)
    fitted = mean + rotated @ (inverse * (rotated[training].T @ (y[training] - mean))[:, None])
    leverage = rotated**2 @ inverse + 1 / training.sum()
    ratios = np.where(training[:, None], 1 / np.maximum(1 - leverage, 1e-12), 1 + leverage)
    predicted = np.where(training[:, None], y[:, None] - (y[:, None] - fitted) * ratios, fitted)
    best = np.abs(predicted - y[:, None])[training].mean(axis=0).argmin()
    return predicted[:, best], ratios[:, best] / np.median(ratios[:, best])
