"""Classification metrics. Each sample has equal weight, and intervals count independent groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtr

from calibrant.data import Bools, Floats, Ints, SampleIndex
from calibrant.data.compact_repr import CompactRepr
from calibrant.model.classifier import ClassPredictions, LabelModel

# The lowest acceptable rate over all classes, and in the worst class.
MIN_OVERALL_RATE, MIN_CLASS_RATE = 0.9, 0.8
# With no errors, it takes this many samples to show 90% with 95% confidence.
RECOMMENDED_SAMPLE_COUNT = 29


@dataclass(frozen=True, eq=False)
class AdulterantLevels:
    """The amount of adulterant in each row, from the table's ``column``.

    ``pure_code`` is the class whose amount is zero.
    """

    column: str
    pure_code: int
    values: Floats


@dataclass(frozen=True)
class Rate:
    """A fraction with its exact (Clopper-Pearson) interval, on ``n`` independent samples."""

    value: float
    lower: float
    upper: float
    n: int

    @classmethod
    def from_fraction(cls, fraction: float, n: int, alpha: float = 0.05) -> Rate:
        """Return ``fraction`` with its interval at the confidence level 1 - ``alpha``."""
        hits, misses = fraction * n, (1.0 - fraction) * n
        lower = betaincinv(hits, misses + 1, alpha / 2) if hits > 1e-9 else 0.0
        upper = betaincinv(hits + 1, misses, 1 - alpha / 2) if misses > 1e-9 else 1.0
        return cls(fraction, float(lower), float(upper), n)

    @classmethod
    def from_mask(cls, hits: Bools, index: SampleIndex, rows: Bools) -> Rate:
        """Return the fraction of ``rows`` that are ``hits``, or NaN if no row is selected."""
        if not rows.any():
            return cls(np.nan, np.nan, np.nan, 0)
        samples = index.sample[rows]
        fraction = np.average(hits[rows], weights=1.0 / np.bincount(samples)[samples])
        return cls.from_fraction(float(fraction), len(np.unique(index.group[rows])))

    def __str__(self) -> str:
        value, lower, upper = map(format_percent, (self.value, self.lower, self.upper))
        return f"{value} ({lower} to {upper})"


def format_percent(fraction: float) -> str:
    """Format ``fraction`` as a percentage that never rounds to 0% or 100%."""
    is_near_limit = 1e-9 < min(fraction, 1.0 - fraction) < 0.01
    return f"{min(max(fraction, 0.001), 0.999):.1%}" if is_near_limit else f"{fraction:.0%}"


@dataclass(frozen=True, eq=False)
class ClassificationResults(CompactRepr):
    """Class predictions and true labels, as indices into ``labels``.

    The model knows the first ``n_known`` labels. The others are non-target classes, for which the
    correct answer is a rejection. A rejected scan of a known class is incorrect, even if that class
    is its most probable one.
    """

    labels: Sequence[str]
    y_true: Ints
    predictions: ClassPredictions
    index: SampleIndex

    @property
    def n_known(self) -> int:
        return self.predictions.candidate_mask.shape[1]

    @cached_property
    def non_target_mask(self) -> Bools:
        """The mask of rows whose true class the model does not know."""
        return self.y_true >= self.n_known

    @cached_property
    def rejected_mask(self) -> Bools:
        return ~self.predictions.candidate_mask.any(axis=1)

    @cached_property
    def y_pred(self) -> Ints:
        """The most probable class, or -1 for a rejected scan."""
        return np.where(self.rejected_mask, -1, self.predictions.class_codes)

    @cached_property
    def top_class_correct_mask(self) -> Bools:
        """Like ``correct_mask``, but a scan of a known class may be rejected."""
        return np.where(
            self.non_target_mask, self.rejected_mask, self.predictions.class_codes == self.y_true
        )

    @cached_property
    def correct_mask(self) -> Bools:
        return self.y_pred == np.where(self.non_target_mask, -1, self.y_true)

    def take(self, rows: Bools | Ints) -> ClassificationResults:
        return ClassificationResults(
            self.labels, self.y_true[rows], self.predictions.take(rows), self.index.take(rows)
        )

    def reject_all_if_unusable(self, model: LabelModel) -> ClassificationResults:
        """Return the results as ``predict`` gives them: an unusable class model rejects all."""
        if not model.is_unusable or self.n_known == 1:
            return self
        candidate_mask = np.zeros_like(self.predictions.candidate_mask)
        return replace(self, predictions=replace(self.predictions, candidate_mask=candidate_mask))

    def compute_rate(self, hits: Bools, rows: Bools | None = None) -> Rate:
        """Return the fraction of ``rows`` (by default, all) that are ``hits``."""
        return Rate.from_mask(hits, self.index, np.ones(len(hits), bool) if rows is None else rows)

    @cached_property
    def recalls(self) -> dict[int, Rate]:
        """The fraction of correct answers for each label code that occurs."""
        return {
            int(code): self.compute_rate(self.correct_mask, self.y_true == code)
            for code in np.unique(self.y_true)
        }

    @property
    def mean_recall(self) -> float:
        """The mean of ``recalls``. A rejected scan of a known class counts as an error."""
        return float(np.mean([rate.value for rate in self.recalls.values()]))

    @cached_property
    def balanced_accuracy(self) -> float:
        """The mean recall before rejections, comparable with methods that reject nothing."""
        rates = (
            self.compute_rate(self.top_class_correct_mask, self.y_true == code)
            for code in self.recalls
        )
        return float(np.mean([rate.value for rate in rates]))

    def compute_chance_p_value(self) -> float:
        """Return the probability that random guesses reach this balanced accuracy."""
        # A group counts as one guess, unless it holds several labels.
        index = self.index
        is_mixed_group = (
            pd.Series(self.y_true).groupby(index.group).transform("nunique").to_numpy() > 1
        )
        units = pd.Series(np.where(is_mixed_group, index.sample, -1 - index.group))
        sizes = units.groupby(self.y_true).nunique().to_numpy()
        chance = 1.0 / len(sizes)
        std = np.sqrt(np.sum(chance * (1.0 - chance) / sizes)) / len(sizes)
        return float(ndtr((chance - self.balanced_accuracy) / std)) if std else 1.0

    def build_class_table(self) -> pd.DataFrame:
        """Return each label's sensitivity, specificity and most frequent false positive."""
        rows = []
        for code, recall in self.recalls.items():
            true_mask, is_known = self.y_true == code, code < self.n_known
            predicted_mask = self.y_pred == code
            specificity = self.compute_rate(~predicted_mask, ~true_mask & is_known)
            false_positive_rates = {
                other: self.compute_rate(predicted_mask, self.y_true == other).value
                for other in np.unique(self.y_true[predicted_mask & ~true_mask])
            }
            worst_code = max(
                false_positive_rates, key=false_positive_rates.__getitem__, default=None
            )
            rows.append(
                {
                    "class": self.labels[code],
                    "known": is_known,
                    "n": len(np.unique(self.index.sample[true_mask])),
                    "n_independent": recall.n,
                    **_make_rate_columns("sensitivity", recall),
                    **_make_rate_columns("specificity", specificity),
                    "worst_stranger": "" if worst_code is None else self.labels[worst_code],
                    "worst_stranger_accepted": false_positive_rates.get(worst_code, np.nan),
                }
            )
        return pd.DataFrame(rows)

    def build_confusion_matrix(self) -> pd.DataFrame:
        """Return scan counts by true label. The columns are each class, several, and none."""
        counts = self.predictions.candidate_mask.sum(axis=1)
        outcomes = [self.predictions.status == "ok", counts > 0]
        columns = np.select(
            outcomes, [self.predictions.class_codes, self.n_known], self.n_known + 1
        )
        table = np.zeros((len(self.labels), self.n_known + 2), int)
        np.add.at(table, (self.y_true, columns), 1)
        frame = pd.DataFrame(table, self.labels, [*self.labels[: self.n_known], "several", "none"])
        return frame[table.any(axis=1)]

    def compute_metrics(self) -> dict[str, float]:
        """Return the metrics of a class or one-class model, by their keys in ``summary.json``."""
        metrics = (
            self._compute_one_class_metrics()
            if self.n_known == 1
            else self._compute_multiclass_metrics()
        )
        scan_fractions = {"error_rate": ~self.correct_mask, "rejected": self.rejected_mask}
        return metrics | {name: float(mask.mean()) for name, mask in scan_fractions.items()}

    def _compute_multiclass_metrics(self) -> dict[str, float]:
        known_mask, status = ~self.non_target_mask, self.predictions.status
        is_covered = self.predictions.candidate_mask[
            np.arange(len(known_mask)), np.where(known_mask, self.y_true, 0)
        ]
        return {
            "n": self.index.n_samples,
            "correct": self.mean_recall,
            "balanced_accuracy": self.balanced_accuracy,
            "accuracy": self.compute_rate(self.top_class_correct_mask).value,
            "lowest_sensitivity": min(rate.value for rate in self.recalls.values()),
            "coverage": self.compute_rate(is_covered, known_mask).value,
            "ok": self.compute_rate(status == "ok", known_mask).value,
            "several": self.compute_rate(status == "warning", known_mask).value,
            "none": self.compute_rate(status == "outlier", known_mask).value,
            "wrong_but_ok": self.compute_rate((status == "ok") & ~self.correct_mask).value,
        }

    def _compute_one_class_metrics(self) -> dict[str, float]:
        """Return specificity only if other classes occur, and sensitivity only if members do."""
        metrics: dict[str, float] = {"n": self.index.n_samples}
        for name, rows in (
            ("sensitivity", ~self.non_target_mask),
            ("specificity", self.non_target_mask),
        ):
            if rows.any():
                metrics |= _make_rate_columns(name, self.compute_rate(self.correct_mask, rows))
        if self.non_target_mask.any():
            rejection_rates = [rate.value for code, rate in self.recalls.items() if code]
            metrics["lowest_specificity"] = min(rejection_rates)
        if "sensitivity" in metrics and "specificity" in metrics:
            metrics["balanced_accuracy"] = (metrics["sensitivity"] + metrics["specificity"]) / 2
        return metrics

    def build_detection_table(
        self, pure_code: int, levels: Floats, max_levels: int = 12
    ) -> pd.DataFrame:
        """Return, by adulterant level, the fraction of samples not accepted as ``pure_code``.

        If there are more than ``max_levels`` distinct ``levels``, the positive ones form six bins.
        """
        flagged = (self.predictions.status != "ok") | (self.predictions.class_codes != pure_code)
        measured = np.isfinite(levels)
        bins = np.unique(levels[measured])
        if len(bins) > max_levels:
            bins = np.r_[0.0, np.quantile(levels[levels > 0], np.linspace(0, 1, 7)[1:])]
        bin_indices = np.where(measured, np.searchsorted(bins, levels), -1)
        rows = [
            {
                "level": levels[bin_indices == bin_index].mean(),
                "n": rate.n,
                **_make_rate_columns("flagged", rate),
            }
            for bin_index in np.unique(bin_indices[measured])
            for rate in [self.compute_rate(flagged, bin_indices == bin_index)]
        ]
        return pd.DataFrame(rows)


def _make_rate_columns(name: str, rate: Rate) -> dict[str, float]:
    return {name: rate.value, f"{name}_lower": rate.lower, f"{name}_upper": rate.upper}


def compute_date_or_lot_accuracy(
    positions: Floats, y_true: Ints, groups: Ints, is_ordered: bool
) -> float:
    """Return the balanced accuracy of predicting a row's class from its date or lot.

    Each row gets the majority class of the other groups at the same value of ``positions``. If
    ``is_ordered``, as for times, a row without such a group takes the class of the nearest one.
    """
    distinct, position_codes = np.unique(positions, return_inverse=True)
    n_classes, votes = y_true.max() + 1, np.zeros((len(distinct), y_true.max() + 1))
    np.add.at(votes, (position_codes, y_true), 1.0)
    cells = np.unique(groups * len(distinct) + position_codes, return_inverse=True)[1]
    group_votes = np.zeros((cells.max() + 1, n_classes))
    np.add.at(group_votes, (cells, y_true), 1.0)
    other_votes = votes[position_codes] - group_votes[cells]
    for row in np.flatnonzero(~other_votes.any(axis=1)) if is_ordered else ():
        gaps = np.where(groups == groups[row], np.inf, np.abs(positions - positions[row]))
        other_votes[row, y_true[gaps.argmin()]] = 1.0
    sizes = np.bincount(y_true)
    other_votes /= np.maximum(sizes, 1)
    is_majority = other_votes == other_votes.max(axis=1, keepdims=True)
    hits = is_majority[np.arange(len(y_true)), y_true] / is_majority.sum(axis=1)
    return float(np.mean(np.bincount(y_true, hits)[sizes > 0] / sizes[sizes > 0]))
