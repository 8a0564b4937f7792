"""The outlier detector: four distance tests, with limits from out-of-fold distances."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data import Bools, Floats, Ints
from calibrant.data.compact_repr import CompactRepr
from calibrant.model.outlier_detection.roughness import Roughness, fit_roughness
from calibrant.model.outlier_detection.subspace import Subspace, fit_subspace

WARNING_RATE = 0.05
OUTLIER_RATE = 0.01
_FOLD_COUNT = 10
_BLOCK_ROWS = 2000
_TAIL_FRACTION = 0.25
_GROSS_OUTLIER_Z = 5.0
# The reason texts, keyed by test code.
_REASON_TEMPLATES = {
    "q": "has features that the calibration spectra lack (Q {:.3g} times its limit)",
    "t2": "is more extreme than the calibration spectra (T2 {:.3g} times its limit)",
    "spike": "has a spike, or more noise than the calibration spectra ({:.3g} times the limit)",
    "neighbour": "has no close match among the calibration spectra (gap {:.3g} times its limit)",
    "flat": "is flat: check the lamp and the sample",
}
_TEST_CODES = ("q", "t2", "spike", "neighbour")


@dataclass(frozen=True, eq=False)
class OutlierDetector(CompactRepr):
    """Flags spectra that are unlike the calibration spectra.

    It works on the raw channels, whichever of them the model uses. ``kept`` masks out the channels
    that the user cropped.

    ``typical``, ``warning`` and ``outlier`` hold the median and the two limits of each distance:
    ``t2``, ``q``, ``neighbour`` and ``spike``. A spectrum whose range of values is below
    ``least_span`` is flat.
    """

    subspace: Subspace
    roughness: Roughness
    least_span: float
    typical: dict[str, float]
    warning: dict[str, float]
    outlier: dict[str, float]
    kept: Bools | None = None

    @property
    def channel_mask(self) -> Bools:
        """The mask of the channels that the detector uses."""
        return np.ones(len(self.subspace.mean), dtype=bool) if self.kept is None else self.kept

    def compute_distances(self, X: Floats) -> dict[str, Floats]:
        """Return the four distances and the ``span`` (maximum - minimum) of each row of ``X``."""
        X = X if self.kept is None else X[:, self.kept]
        blocks = [
            self.subspace.compute_distances(block)
            | {"spike": self.roughness.compute_distances(block), "span": np.ptp(block, axis=1)}
            for block in np.array_split(X, len(X) // _BLOCK_ROWS + 1)
        ]
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}

    def compute_novelty(self, distances: dict[str, Floats]) -> Floats:
        """Return the mean of T² and Q relative to their medians: about 1 for a typical spectrum."""
        return (distances["t2"] / self.typical["t2"] + distances["q"] / self.typical["q"]) / 2

    def classify_distances(self, distances: dict[str, Floats]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the status of each spectrum, and the code of the test that determined it."""
        status = np.full(len(distances["q"]), "ok", dtype=object)
        codes = np.full(len(status), "", dtype=object)
        for level, limits in (("warning", self.warning), ("outlier", self.outlier)):
            for code in reversed(_TEST_CODES):
                exceeds_limit = distances[code] > limits[code]
                status[exceeds_limit], codes[exceeds_limit] = level, code
        is_flat = distances["span"] < self.least_span
        status[is_flat], codes[is_flat] = "outlier", "flat"
        return status, codes

    def assess_distances(self, distances: dict[str, Floats]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the status and the reason text of each spectrum."""
        status, codes = self.classify_distances(distances)
        reasons = codes.copy()
        for row in np.flatnonzero(codes != ""):
            code, limits = codes[row], self.warning if status[row] == "warning" else self.outlier
            ratio = distances[code][row] / limits[code] if code in _TEST_CODES else None
            reasons[row] = "spectrum " + _REASON_TEMPLATES[code].format(ratio)
        return status, reasons

    def make_synthetic_spectra(self, channel_count: int) -> Floats:
        """Return three typical synthetic spectra, interpolated to ``channel_count`` channels."""
        subspace = self.subspace
        scores = np.cos(np.outer([1, 2, 3], 1 + np.arange(len(subspace.deviations)))) / 2
        X = subspace.mean + (scores * subspace.deviations) @ subspace.loadings
        positions = np.linspace(0, len(self.channel_mask) - 1, channel_count)
        return np.array([np.interp(positions, np.flatnonzero(self.channel_mask), row) for row in X])

    def adapt_to_instrument(
        self,
        shift: Floats,
        source_distances: dict[str, Floats] | None,
        target_distances: dict[str, Floats],
    ) -> OutlierDetector:
        """Return the detector for another instrument, whose spectra are offset by ``shift``.

        The limits grow as the distances of the transfer standards did: from ``source_distances`` on
        the first instrument (None if they were not measured there) to the held-out
        ``target_distances`` on the new one.
        """
        shift = shift[self.channel_mask]
        typical, warning, outlier = {}, {}, {}
        for name, median in self.typical.items():
            # Compare the median and about the 90th percentile, since a new instrument may lengthen
            # only the tail of the distribution.
            baseline = np.array([median, median**0.4 * self.warning[name] ** 0.6])
            source_quantiles = (
                baseline
                if source_distances is None
                else np.quantile(source_distances[name], [0.5, 0.9])
            )
            growth = (
                1
                + np.maximum(np.quantile(target_distances[name], [0.5, 0.9]) - source_quantiles, 0)
                / baseline
            )
            typical[name] = median * float(growth[0])
            warning[name] = self.warning[name] * float(growth.max())
            outlier[name] = self.outlier[name] * float(growth.max())
        return replace(
            self,
            subspace=replace(self.subspace, mean=self.subspace.mean + shift),
            roughness=replace(self.roughness, mean=self.roughness.mean + np.diff(shift, 2)),
            typical=typical,
            warning=warning,
            outlier=outlier,
        )


@dataclass(frozen=True, eq=False)
class OutlierDetectorFit:
    """A detector and the out-of-fold distances of its training rows, which are never saved."""

    detector: OutlierDetector
    cv_distances: dict[str, Floats]


def fit_outlier_detector(
    X: Floats, groups: Ints, channel_mask: Bools | None = None
) -> OutlierDetectorFit:
    """Fit an outlier detector on the raw calibration spectra ``X``, excluding gross outliers.

    The scans of one of ``groups`` stay in one fold. ``channel_mask`` selects the channels to use.
    """
    X = X if channel_mask is None else X[:, channel_mask]
    groups = np.unique(groups, return_inverse=True)[1]
    inliers = np.ones(len(X), dtype=bool)
    # One outlier can mask another by taking up a component, so refit after removing it.
    for _ in range(3):
        sample_count = len(np.unique(groups[inliers]))
        subspace, distances = fit_subspace(X, groups, groups % _FOLD_COUNT, inliers)
        roughness, distances["spike"] = fit_roughness(X, groups % _FOLD_COUNT, inliers)
        # Q of noise-free spectra is rounding error, which must not determine a limit.
        floors = {"q": 1e-10 * (subspace.deviations**2).sum()}
        log_distances = np.log(
            [np.maximum(distances[name], floors.get(name, 1e-3)) for name in distances]
        )
        locations, scales = _estimate_location_scale(log_distances, inliers)
        z_scores = ((log_distances - locations[:, None]) / scales[:, None]).max(axis=0)
        gross_outliers = inliers & (z_scores > _GROSS_OUTLIER_Z)
        if not gross_outliers.any() or len(np.unique(groups[inliers & ~gross_outliers])) < 8:
            break
        inliers &= ~gross_outliers

    def compute_limits(z_score: float) -> dict[str, float]:
        return dict(zip(distances, np.exp(locations + z_score * scales).tolist(), strict=True))

    # The test statistic is the largest z-score, so the four tests share one false alarm rate.
    warning, outlier = _estimate_tail_limits(z_scores[inliers], sample_count)
    spans = np.ptp(X, axis=1)
    # The few readings of a filter instrument can be equal by chance, so they are never flat.
    min_span = 0.05 * float(spans[inliers].min()) if X.shape[1] >= 10 else 0.0
    limits = compute_limits(0.0), compute_limits(warning), compute_limits(outlier)
    detector = OutlierDetector(
        subspace.replace_scans_with_cluster_means(), roughness, min_span, *limits, channel_mask
    )
    return OutlierDetectorFit(detector, distances | {"span": spans})


def _estimate_location_scale(log_distances: Floats, inliers: Bools) -> tuple[Floats, Floats]:
    """Return the median and a robust standard deviation of each row of ``log_distances``."""
    lower, medians, upper = np.quantile(log_distances[:, inliers], [0.25, 0.5, 0.75], axis=1)
    return medians, np.maximum((upper - lower) / 1.349, 0.1)


def _estimate_tail_limits(z_scores: Floats, sample_count: int) -> tuple[float, float]:
    """Return the warning and outlier limits from an exponential fit to the top quartile."""
    threshold = float(np.quantile(z_scores, 1 - _TAIL_FRACTION))
    decay = max(float((z_scores[z_scores >= threshold] - threshold).mean()), 0.3)
    # The predictive quantile, which allows for the uncertainty of the estimated decay.
    tail_count = max(_TAIL_FRACTION * sample_count, 2.0)
    warning, outlier = (
        threshold + decay * tail_count * ((_TAIL_FRACTION / rate) ** (1 / tail_count) - 1)
        for rate in (WARNING_RATE, OUTLIER_RATE)
    )
    return warning, outlier
