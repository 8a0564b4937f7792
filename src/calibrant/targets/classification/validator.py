"""The validation of a class or one-class model on new samples with labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data import Dataset, Floats, Ints, SampleIndex
from calibrant.data.labels import encode_labels, group_label_variants, normalize_label
from calibrant.evaluate.class_validation import (
    ClassValidation,
    iter_level_checks,
    iter_overall_checks,
)
from calibrant.evaluate.classification_metrics import ClassificationResults
from calibrant.evaluate.evaluator import Validator
from calibrant.evaluate.standards import Check
from calibrant.model.classifier import LabelModel
from calibrant.split import index_samples
from calibrant.split.class_samples import adjust_index_for_classes
from calibrant.targets.classification.base import NO_LABEL
from calibrant.targets.classification.confounders import find_adulterant_levels


class ClassValidator(Validator):
    advice = "with labels, and better 29 a class"

    def __init__(self, model: LabelModel, data: Dataset, X: Floats) -> None:
        self.model, self.data, self.X = model, data, X
        cells, known_keys = data.labels(model.name), set(map(normalize_label, model.classes))
        unknown_labels = (
            variants[0]
            for key, variants in group_label_variants(cells).items()
            if key not in known_keys
        )
        self.labels = (*model.classes, *unknown_labels)
        self.codes, self.predictions = encode_labels(cells, self.labels), model.classify(X)
        self.scans = model.assess(X)
        self.scans.insert(0, "sample", data.ids)
        self.scans.insert(1, "reference", np.array(self.labels, object)[self.codes])

    def find_exclusions(self) -> NDArray[Any]:
        """A flat scan is not excluded: it counts as a rejection."""
        ids = self.data.ids
        # Row numbers recur in every table, and often with the same label.
        is_numbered = ids.tolist() == [str(row + 1) for row in range(len(ids))]
        is_known = (self.codes >= 0) & (self.codes < len(self.model.classes))
        references = np.where(is_known & (not is_numbered), self.codes, np.nan)
        reasons = self.model.find_training_overlap(self.X, ids, references)
        reasons = np.where(np.isfinite(self.X).all(axis=1), reasons, self.scans["reason"])
        return np.where(self.codes < 0, NO_LABEL, reasons)

    def index_rows(self, rows: Ints, groups: NDArray[Any] | None) -> SampleIndex:
        index = index_samples(self.X[rows], self.data.ids[rows], groups)
        return adjust_index_for_classes(self.X[rows], index, groups, self.codes[rows])

    def evaluate_level(
        self, rows: Ints, index: SampleIndex, alpha: float
    ) -> tuple[dict[str, Any], list[Check]]:
        results = self._build_results(rows, index)
        return results.compute_metrics(), list(iter_level_checks(self.model, results, alpha))

    def evaluate_all(self, rows: Ints, index: SampleIndex, alpha: float) -> ClassValidation:
        """``alpha`` is unused: these checks are one-sided, so each is at ``ALPHA / 2`` already."""
        results, name = self._build_results(rows, index), self.model.name
        return ClassValidation(
            name=name,
            description=self.model.description,
            metrics=results.compute_metrics(),
            checks=list(iter_overall_checks(self.model, results)),
            scans=self.scans.iloc[rows].reset_index(drop=True),
            results=results,
            adulterant=find_adulterant_levels(self.data.table.take(rows), name, results),
        )

    def _build_results(self, rows: Ints, index: SampleIndex) -> ClassificationResults:
        results = ClassificationResults(
            self.labels, self.codes[rows], self.predictions.take(rows), index
        )
        return results.reject_all_if_unusable(self.model)
