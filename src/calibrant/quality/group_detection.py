"""Detection of undeclared groups, whose rows must stay in one fold.

A label leaks when the spectra reveal it and it carries information about the reference that the
chemistry does not. Ungrouped cross-validation then rewards recognizing a lot, not measuring it.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import Floats, Ints, Rows
from calibrant.quality.group_thresholds import GroupThresholds
from calibrant.quality.intraclass_correlation import (
    IntraclassCorrelation,
    compute_intraclass_correlation,
    compute_whitened_residuals,
)
from calibrant.quality.replicate_runs import find_equal_reference_runs, find_similar_spectrum_runs
from calibrant.quality.surrogate_ridge import SurrogateRidge
from calibrant.split import compute_group_means, encode_groups, find_first_rows, merge_groups
from calibrant.split.group_candidates import get_id_stems
from calibrant.split.replicates import encode_identical_rows
from calibrant.split.samples import encode_group_labels

_MAX_HELD_OUT_COLUMNS = 3
_MAX_SCORE_COUNT, _MAX_RUN_SCORE_COUNT = 20, 8
_MIN_SORTED_STEP_BALANCE = 0.8


class GroupSource(NamedTuple):
    """The source of a grouping: a column, the stems of the IDs, or runs of consecutive rows."""

    by: Literal["column", "ids", "rows"]
    column: str | None = None


@dataclass(frozen=True, eq=False)
class GroupDetector:
    """Tests the label columns, the IDs and the row order of ``rows`` for undeclared groups.

    ``file_order`` sorts the rows into the order of their file.
    """

    rows: Rows
    columns: dict[str, NDArray[Any]]
    is_classification: bool
    file_order: Ints
    thresholds: GroupThresholds = field(default_factory=GroupThresholds)

    @cached_property
    def surrogate(self) -> SurrogateRidge:
        return SurrogateRidge.from_spectra(self.rows.X)

    def get_labels(self, source: GroupSource) -> NDArray[Any] | None:
        """Return each row's label, or None for runs of rows, which have no names."""
        if source.by == "column":
            return self.columns[str(source.column)]
        return get_id_stems(self.rows.index.ids) if source.by == "ids" else None

    def get_codes(self, source: GroupSource) -> Ints:
        """Return each row's level. A row without a label is a level of its own."""
        labels = self.get_labels(source)
        return self._run_codes if labels is None else encode_group_labels(labels)

    def detect_groups(self) -> list[GroupSource]:
        """Return the sources to adopt. Each is tested among the groups of the finer ones."""
        sources = [*(GroupSource("column", name) for name in self.columns), GroupSource("ids")]
        sources.sort(key=lambda source: -self.get_codes(source).max())
        adopted, groups, units = (
            list[GroupSource](),
            self.rows.index.group,
            self._same_id_or_spectrum_codes,
        )
        for source in [*sources, GroupSource("rows")]:
            if source.by == "rows" and adopted:
                break
            levels = self.get_codes(source)
            merged = merge_groups(groups, levels)
            if (
                merged.max() < groups.max()
                and self._can_make_folds(merged)
                and (
                    self._is_replicate_series(levels, merged)
                    if source.by == "rows"
                    else self._has_leakage(levels, units, merged)
                )
                and not self._has_product_levels(levels, groups)
            ):
                adopted, groups, units = [*adopted, source], merged, merged
        return adopted

    def find_held_out_columns(self) -> dict[str, Ints]:
        """Return the columns that the spectra reveal, but that have few levels or name products.

        The values say which rows to hold out together, to measure the error on an unseen level.
        """
        columns: dict[str, Ints] = {}
        thresholds, groups = self.thresholds, self.rows.index.group
        for name, labels in self.columns.items():
            levels = encode_group_labels(np.where(labels == "", "none given", labels))
            folds = levels % thresholds.min_group_count
            if (
                len(columns) < _MAX_HELD_OUT_COLUMNS
                and not any(np.array_equal(folds, other) for other in columns.values())
                and self._compute_spectral_icc(levels, groups).p_value
                < thresholds.max_spectra_p_value
                and (
                    levels.max() < thresholds.min_group_count
                    or self._has_product_levels(levels, groups)
                )
            ):
                columns[name] = folds
        return columns

    @cached_property
    def _same_id_or_spectrum_codes(self) -> Ints:
        """Codes of rows with equal IDs or identical spectra.

        Rows with merely similar spectra keep separate codes, because similarity is what is tested.
        """
        return merge_groups(self.rows.index.ids, encode_identical_rows(self.rows.X))

    @cached_property
    def _response(self) -> Floats:
        """Class indicators, or standardized references, winsorized against gross errors."""
        y = self.rows.substituted_y
        if self.is_classification:
            return (y[:, None] == np.unique(y)).astype(np.float64)
        low, high = np.quantile(y, [0.05, 0.95])
        y = np.clip(y, low, high) if low < high else y
        return ((y - y.mean()) / (y.std() or 1))[:, None]

    @cached_property
    def _run_codes(self) -> Ints:
        """Each row's run of consecutive rows that may be replicates."""
        order, thresholds = self.file_order, self.thresholds
        if len(order) < thresholds.min_group_count or not self.surrogate.score_sets:
            return np.arange(len(order))
        scores = self.surrogate.get_scores(min(_MAX_RUN_SCORE_COUNT, len(order) // 4))[order]
        runs = find_equal_reference_runs(self.rows.y[order], scores, thresholds)
        are_short = runs is not None and np.median(np.bincount(runs)) <= thresholds.max_run_length
        if self.is_classification or not are_short:
            response = self._response[order]
            residuals = compute_whitened_residuals(scores, self._build_design(response))
            spectral_runs = find_similar_spectrum_runs(residuals, response, thresholds)
            # A long run of one reference value may be replicates; a long run of one class is not.
            if spectral_runs is not None or (self.is_classification and not are_short):
                runs = spectral_runs
        return np.arange(len(order)) if runs is None else encode_groups(runs[np.argsort(order)])

    def _can_make_folds(self, groups: Ints) -> bool:
        """Return whether ``groups`` are numerous and small enough for cross-validation."""
        sizes, thresholds, y = np.bincount(groups), self.thresholds, self.rows.y
        if len(sizes) < thresholds.min_group_count:
            return False
        if sizes.max() > thresholds.max_group_fraction * len(groups):
            return False
        return not self.is_classification or all(
            len(np.unique(groups[y == code]))
            >= min(
                len(np.unique(self.rows.index.group[y == code])), thresholds.min_groups_per_class
            )
            for code in np.unique(y)
        )

    def _has_leakage(self, levels: Ints, units: Ints, groups: Ints) -> bool:
        """Return whether the spectra reveal ``levels``, and rows of a level share reference or
        error.
        """
        thresholds = self.thresholds
        if self._compute_spectral_icc(levels, units).p_value >= thresholds.max_spectra_p_value:
            return False
        return (
            _compute_icc_of_unit_means(self._response, levels, units).correlation
            > thresholds.min_reference_icc
            or self._compute_error_icc(levels, units, groups) > thresholds.min_error_icc
        )

    def _is_replicate_series(self, runs: Ints, groups: Ints) -> bool:
        """Return whether ``runs`` are replicates.

        Most tables have some order, so runs need stronger evidence than labels do.
        """
        thresholds, units = self.thresholds, self._same_id_or_spectrum_codes
        cell_runs = runs[find_first_rows(_encode_level_unit_pairs(runs, units))]
        if np.mean(np.bincount(cell_runs)[cell_runs] > 1) < thresholds.min_fraction_in_runs:
            return False
        spectra = self._compute_spectral_icc(runs, units)
        if spectra.p_value >= thresholds.max_spectra_p_value:
            return False
        if (
            self._is_sorted_by_reference()
            and spectra.correlation < thresholds.min_sorted_spectra_icc
        ):
            return False
        reference_icc = _compute_icc_of_unit_means(self._response, runs, units).correlation
        if reference_icc > thresholds.min_run_reference_icc and not self.is_classification:
            return True
        return (
            reference_icc > thresholds.min_reference_icc
            and self._compute_error_icc(runs, units, groups) > thresholds.min_run_error_icc
        )

    def _is_sorted_by_reference(self) -> bool:
        """Return whether the file lists its rows in rising or falling order of reference."""
        steps = np.sign(np.diff(self.rows.y[self.file_order]))
        return bool(abs(steps.sum()) > _MIN_SORTED_STEP_BALANCE * np.abs(steps).sum())

    def _has_product_levels(self, levels: Ints, groups: Ints) -> bool:
        """Return whether each level is a calibration of its own, which the others cannot replace.

        Products account for most of the variance of the references or of the spectra, their
        spectra predict the reference within a level, and an unseen one is predicted far worse.
        """
        by_level, thresholds = pd.Series(self.rows.substituted_y).groupby(levels), self.thresholds
        varies = (by_level.transform("nunique") > 1).to_numpy()
        if self.is_classification or not varies.any():
            return False
        # The second score set, if there is one, is free of the offsets that drift causes.
        variables = self._response, self.surrogate.score_sets[:2][-1]
        icc = max(
            compute_intraclass_correlation(values, levels).correlation for values in variables
        )
        if icc <= thresholds.min_product_icc:
            return False
        ranks = ((by_level.rank() - 0.5) / by_level.transform("size") - 0.5).to_numpy()
        predicted = self.surrogate.predict_out_of_fold(ranks[:, None], groups)[varies, 0]
        z_score = np.corrcoef(predicted, ranks[varies])[0, 1] * np.sqrt(varies.sum())
        unseen_error = np.abs(self._compute_errors(merge_groups(groups, levels))).mean()
        seen_error = np.abs(self._compute_errors(groups)).mean()
        return bool(
            z_score > thresholds.min_within_product_z_score
            and unseen_error > thresholds.min_product_error_ratio * seen_error
        )

    def _compute_errors(self, groups: Ints) -> Floats:
        return self.surrogate.predict_out_of_fold(self._response, groups) - self._response

    def _compute_error_icc(self, levels: Ints, units: Ints, groups: Ints) -> float:
        errors = self._compute_errors(groups)
        limit = 3 * np.quantile(np.abs(errors), 0.75)
        return _compute_icc_of_unit_means(np.clip(errors, -limit, limit), levels, units).correlation

    def _compute_spectral_icc(self, levels: Ints, units: Ints) -> IntraclassCorrelation:
        """Test whether the spectra differ between levels, beyond what the reference explains."""
        cells = _encode_level_unit_pairs(levels, units)
        design = self._build_design(compute_group_means(self._response, cells))
        score_count = min(_MAX_SCORE_COUNT, (len(design) - design.shape[1]) // 4)
        if score_count < 1 or not self.surrogate.score_sets:
            return IntraclassCorrelation(0.0, 1.0)
        scores = compute_group_means(self.surrogate.get_scores(score_count), cells)
        return compute_intraclass_correlation(
            compute_whitened_residuals(scores, design), levels[find_first_rows(cells)]
        )

    def _build_design(self, response: Floats) -> Floats:
        return response if self.is_classification else response ** np.arange(1, 4)


def _compute_icc_of_unit_means(values: Floats, levels: Ints, units: Ints) -> IntraclassCorrelation:
    """Return the intraclass correlation of the means of ``values`` by level and unit."""
    cells = _encode_level_unit_pairs(levels, units)
    return compute_intraclass_correlation(
        compute_group_means(values, cells), levels[find_first_rows(cells)]
    )


def _encode_level_unit_pairs(levels: Ints, units: Ints) -> Ints:
    """Return a code for each pair of level and unit, whose rows count as one observation."""
    return encode_groups(units * len(levels) + levels)
