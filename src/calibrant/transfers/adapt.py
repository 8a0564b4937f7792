"""Selection of one target's transfer correction, by cross-validation on the standards."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from calibrant.data import Bools, CalibrantError, Floats, Ints
from calibrant.model.interval import COVERAGE, MIN_SAMPLES_FOR_QUANTILE, Interval
from calibrant.model.linear import flatten_steps
from calibrant.model.outlier_detection.detector import WARNING_RATE
from calibrant.model.regressor import Adaptation, TargetModel
from calibrant.ops import Chain, Operation
from calibrant.split import compute_group_means, encode_groups
from calibrant.split.cross_fitting import apply_out_of_fold_selection
from calibrant.transfers.standardisation import (
    fit_piecewise_maps,
    fit_spectral_space_maps,
    fit_two_stage_maps,
    make_offset_operation,
)

METHODS = ("auto", "pds", "sst", "slope-bias")
NO_CHANGE = "no change"
_FOLD_COUNT = 10
# A correction must lower the RMSE to this fraction, and by this many standard errors.
_MAX_ERROR_RATIO, _MIN_STANDARD_ERRORS = 0.9, 1.0
# Twice the rate at which the outlier detector flags scans of the model's own instrument.
_MAX_FLAGGED_FRACTION = 2 * WARNING_RATE
# A linear correction holds only for samples like the standards, so its RMSE is penalised.
_LINEAR_CORRECTION_PENALTY = 1.15
_SPECTRAL_MAPS: dict[str, Callable[[Floats, Floats], Iterator[tuple[str, Operation]]]] = {
    "pds": fit_piecewise_maps,
    "sst": fit_spectral_space_maps,
    "auto": fit_two_stage_maps,
}


class _CorrectionCandidate(NamedTuple):
    """A correction. Only the robust defaults have a ``penalty``, which multiplies their RMSE."""

    name: str
    penalty: float | None


_IDENTITY = _CorrectionCandidate(NO_CHANGE, None)


@dataclass(frozen=True, eq=False)
class Standards:
    """Scans of the second instrument on the model's axis, with their expected predictions.

    ``primary`` holds the same sample's spectrum from the first instrument, row for row, and
    ``expected`` is then its prediction. Without ``primary``, ``expected`` is the reference value.
    """

    secondary: Floats
    samples: Ints
    expected: Floats
    primary: Floats | None

    def average_by_sample(self, values: Floats, rows: Bools) -> Floats:
        """Return the mean of ``values`` for each sample among ``rows``."""
        return compute_group_means(values[rows], encode_groups(self.samples[rows]))


def adapt(
    target: TargetModel, to_model_axis: Operation, standards: Standards, method: str
) -> tuple[TargetModel, dict[str, Any]]:
    """Return the model for the second instrument, and the provenance record of its correction."""
    # A previous transfer's map stays first, so the new map is fitted in the detector's space.
    previous_map = target.adaptation.spectra
    detector = replace(
        target.guard, subspace=target.guard.subspace.replace_scans_with_cluster_means()
    )
    base = replace(target, guard=detector, adaptation=replace(target.adaptation, spectra=Chain(())))
    X = previous_map.apply(standards.secondary)
    primary = None if standards.primary is None else previous_map.apply(standards.primary)
    standards = replace(standards, secondary=X, primary=primary)

    ranks = np.argsort(np.argsort(compute_group_means(standards.expected, standards.samples)))
    folds = ranks[standards.samples] % _FOLD_COUNT
    errors = _compute_cv_errors(base, standards, folds, method)
    if not errors:
        raise CalibrantError(
            t"No transfer can predict '{target.name}' from these standards. "
            t"Check that both instruments' spectra are of the same kind, and that samples differ.",
            code="no_transfer_candidate",
        )
    candidates, table = list(errors), np.array(list(errors.values()))
    squares = table**2
    selected = candidates[_select_candidate(candidates, squares, standards.samples)]
    cross_fitted = apply_out_of_fold_selection(
        folds,
        lambda _, rows: _select_candidate(candidates, squares[:, rows], standards.samples[rows]),
        lambda index, rows: squares[index, rows],
    )
    uncorrected = (base.predict(X) - standards.expected) ** 2
    if not _is_clear_improvement(cross_fitted, uncorrected, standards.samples):
        selected, cross_fitted = _IDENTITY, uncorrected
    error, error_before = (float(np.sqrt(values.mean())) for values in (cross_fitted, uncorrected))

    adapted = np.empty_like(X)
    for fold in np.unique(folds):
        adaptation, shift = _refit_selected_correction(
            base, standards, folds != fold, method, selected
        )
        adapted[folds == fold] = adaptation.spectra.apply(X[folds == fold]) - shift
    adaptation, shift = _refit_selected_correction(base, standards, folds >= 0, method, selected)
    distances = detector.compute_distances(X)
    flagged_fraction = np.mean(detector.classify_distances(distances)[0] != "ok")
    if selected != _IDENTITY or flagged_fraction > _MAX_FLAGGED_FRACTION:
        primary_distances = None if primary is None else detector.compute_distances(primary)
        distances = detector.compute_distances(adapted)
        detector = detector.adapt_to_instrument(shift, primary_distances, distances)
    widths = base.interval.compute_half_width(
        standards.expected, detector.compute_novelty(distances)
    )
    interval = _expand_interval(base.interval, float(np.median(widths)), error, standards)

    spectra = Chain(tuple(flatten_steps(Chain((to_model_axis, previous_map, adaptation.spectra)))))
    transferred = replace(
        target, interval=interval, guard=detector, adaptation=replace(adaptation, spectra=spectra)
    )
    return transferred, {
        "method": selected.name,
        "n_standards": len(ranks),
        "error_before": error_before,
        "error_after": error,
        "interval_growth": interval.base / base.interval.base if base.interval.base else 1.0,
        "candidates": {NO_CHANGE: error_before}
        | {
            candidate.name: float(np.sqrt(np.mean(residuals**2)))
            for candidate, residuals in errors.items()
        },
    }


def _is_clear_improvement(corrected: Floats, uncorrected: Floats, samples: Ints) -> bool:
    """Compare each scan's squared error with and without the cross-validated correction."""
    gains = compute_group_means(uncorrected - corrected, samples)
    standard_error = gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(
        corrected.mean() < _MAX_ERROR_RATIO**2 * uncorrected.mean()
        and gains.mean() > _MIN_STANDARD_ERRORS * standard_error
    )


def _select_candidate(
    candidates: list[_CorrectionCandidate], squares: Floats, samples: Ints
) -> int:
    """Return the index of the best robust default, unless another candidate is clearly better.

    ``squares`` has shape (n_candidates, n_scans). With few standards, the smallest of many errors
    is
    mostly chance, and the two-stage map and the linear corrections seldom fail badly.
    """
    totals = squares.sum(axis=1)
    best = int(totals.argmin())
    penalised_totals = {
        index: totals[index] * candidate.penalty**2
        for index, candidate in enumerate(candidates)
        if candidate.penalty
    }
    if len(penalised_totals) in (0, len(candidates)):
        return best
    default = min(penalised_totals, key=lambda index: penalised_totals[index])
    gains = compute_group_means(squares[default] - squares[best], encode_groups(samples))
    critical_gain = stdtrit(len(gains) - 1, 0.99) * gains.std(ddof=1) / np.sqrt(len(gains))
    # One bad standard hides any gain from a t test, so with many, halving the RMSE also decides.
    halves_rmse = len(gains) >= _FOLD_COUNT and totals[best] < totals[default] / 4
    return best if gains.mean() > critical_gain or halves_rmse else default


def _fit_candidates(
    base: TargetModel, standards: Standards, rows: Bools, method: str
) -> Iterator[tuple[_CorrectionCandidate, Adaptation]]:
    """Yield each correction that ``method`` allows, fitted on the standards in ``rows``."""
    secondary = standards.average_by_sample(standards.secondary, rows)
    maps: dict[str, Operation] = {}
    if method in ("auto", "slope-bias"):
        maps[""] = Chain(())
    if method == "auto":
        offset = _estimate_primary_mean_spectrum(base, standards, rows) - secondary.mean(axis=0)
        maps["spectral offset, then "] = make_offset_operation(offset)
    expected, previous = standards.average_by_sample(standards.expected, rows), base.adaptation
    for prefix, spectra in maps.items():
        predicted = standards.average_by_sample(
            base.predict(spectra.apply(standards.secondary)), rows
        )
        centred = predicted - predicted.mean()
        slopes = {"bias": 1.0}
        if len(expected) > 2 and centred @ expected > 0:
            slopes["slope and bias"] = float(centred @ expected / (centred @ centred))
        for name, slope in slopes.items():
            bias = float(expected.mean() - slope * predicted.mean())
            line = Adaptation(spectra, slope * previous.slope, slope * previous.offset + bias)
            yield _CorrectionCandidate(prefix + name, _LINEAR_CORRECTION_PENALTY), line
    if standards.primary is not None:
        primary = standards.average_by_sample(standards.primary, rows)
        for family, fit_maps in _SPECTRAL_MAPS.items():
            if method in ("auto", family):
                for name, spectra in fit_maps(primary, secondary):
                    yield (
                        _CorrectionCandidate(name, 1.0 if fit_maps is fit_two_stage_maps else None),
                        replace(previous, spectra=spectra),
                    )


def _estimate_primary_mean_spectrum(base: TargetModel, standards: Standards, rows: Bools) -> Floats:
    """Return the standards' mean spectrum on the first instrument.

    Without primary scans it is assumed to be the calibration's mean.
    """
    if standards.primary is None:
        centre = standards.average_by_sample(standards.secondary, rows).mean(axis=0)
        centre[base.guard.channel_mask] = base.guard.subspace.mean
        return centre
    return standards.average_by_sample(standards.primary, rows).mean(axis=0)


def _compute_cv_errors(
    base: TargetModel, standards: Standards, folds: Ints, method: str
) -> dict[_CorrectionCandidate, Floats]:
    """Return the cross-validated errors of each candidate that can be fitted in every fold."""
    errors: dict[_CorrectionCandidate, Floats] = {}
    for fold in np.unique(folds):
        validation_mask = folds == fold
        for candidate, adaptation in _fit_candidates(base, standards, ~validation_mask, method):
            predicted = replace(base, adaptation=adaptation).predict(
                standards.secondary[validation_mask]
            )
            column = errors.setdefault(candidate, np.full(len(folds), np.nan))
            column[validation_mask] = predicted - standards.expected[validation_mask]
    full_fits = dict(_fit_candidates(base, standards, folds >= 0, method))
    return {
        key: residuals
        for key, residuals in errors.items()
        if key in full_fits and np.isfinite(residuals).all()
    }


def _refit_selected_correction(
    base: TargetModel,
    standards: Standards,
    rows: Bools,
    method: str,
    selected: _CorrectionCandidate,
) -> tuple[Adaptation, Floats]:
    """Return the ``selected`` correction, and the spectral offset that remains after it."""
    fits = chain([(_IDENTITY, base.adaptation)], _fit_candidates(base, standards, rows, method))
    adaptation = next(fit for candidate, fit in fits if candidate == selected)
    adapted = standards.average_by_sample(adaptation.spectra.apply(standards.secondary), rows)
    return adaptation, adapted.mean(axis=0) - _estimate_primary_mean_spectrum(base, standards, rows)


def _expand_interval(
    interval: Interval, width: float, error: float, standards: Standards
) -> Interval:
    """Return ``interval`` with the transfer's ``error`` included.

    An error against the first instrument adds to the model's in quadrature. An error against
    references includes the model's already.
    """
    n = int(standards.samples.max()) + 1
    half_width = float(stdtrit(n - 1, (1 + COVERAGE) / 2)) * error
    if standards.primary is not None:
        half_width, rmsecv = np.hypot(width, half_width), np.hypot(interval.rmsecv, error)
    else:
        half_width, rmsecv = max(width, half_width), max(interval.rmsecv, error)
        interval = replace(interval, n_samples=n, parametric=n < MIN_SAMPLES_FOR_QUANTILE)
    if not width:
        return replace(interval, base=float(half_width), rmsecv=float(rmsecv))
    growth = float(half_width / width)
    return replace(
        interval, base=interval.base * growth, slope=interval.slope * growth, rmsecv=float(rmsecv)
    )
