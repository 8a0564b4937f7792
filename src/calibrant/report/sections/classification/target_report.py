"""The report of a classification or one-class target."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from calibrant.data.formatting import UNDEFINED, format_count
from calibrant.evaluate.classification_metrics import format_percent
from calibrant.report.page.blocks import Block, MetricTiles, Section, Table, Text
from calibrant.report.page.formatting import format_p_value
from calibrant.report.sections.candidates import (
    build_failure_table,
    build_final_model_section,
    get_ranked_candidates,
)
from calibrant.report.sections.classification import confusion
from calibrant.report.sections.classification.spectra import build_separation_section
from calibrant.report.sections.spectra import build_wavelength_section
from calibrant.report.sections.target_report import TargetReport
from calibrant.report.sections.verdict import build_verdict_section
from calibrant.study.results.result import TargetResult
from calibrant.targets.classification.base import ClassificationDetails

_SET_NAMES = {"cv": "cross-validation", "test": "test set"}
_CANDIDATE_COLUMNS = {
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Accepted",
    "specificity": "Rejected",
}


class ClassificationReport(TargetReport):
    def build_sections(self, target: TargetResult, extras: Collection[str]) -> list[Section]:
        details: ClassificationDetails = target.classification_details
        is_test = (target.samples["role"] == "test").to_numpy()
        detection_charts = (
            [confusion.plot_detection_rate(details.rows, details.adulterant)]
            if details.adulterant
            else []
        )
        return [
            build_verdict_section(
                target,
                _build_tiles(target),
                [confusion.plot_nearest_class_distances(details.rows, is_test), *detection_charts],
            ),
            Section("Decisions", _iter_confusion_and_rate_blocks(target, details, is_test)),
            Section(
                "Samples",
                confusion.build_misclassification_tables(
                    details.rows, target.samples, "predictions.csv"
                ),
            ),
            build_separation_section(target),
            build_final_model_section(target, _describe_decision_rule(target)),
            Section("Candidates", [_build_candidate_table(target), build_failure_table(target)]),
            build_wavelength_section(target, extras),
        ]

    def build_summary_row(self, target: TargetResult) -> dict[str, object]:
        row = super().build_summary_row(target)
        for key, set_name in _SET_NAMES.items():
            metrics = target.scores.get(key, {})
            if (accuracy := metrics.get("correct", metrics.get("balanced_accuracy"))) is not None:
                row[f"Right, {set_name}"] = format_percent(accuracy)
        return row


def _build_tiles(target: TargetResult) -> MetricTiles:
    """Return tiles of the classification rates in cross-validation and on the test set."""
    tiles = []
    for key, results in target.classification_details.results_by_split.items():
        set_name = _SET_NAMES[key]
        if results.n_known > 1:
            metrics = target.scores[key]
            detail = f"{set_name}, {format_count(results.index.n_samples, 'sample')}"
            tiles += [
                ("Right", format_percent(metrics["correct"]), detail),
                ("Rejected", format_percent(metrics["rejected"]), f"of scans, {set_name}"),
                (
                    "Clear but wrong",
                    format_percent(metrics["wrong_but_ok"]),
                    f"of samples, {set_name}",
                ),
            ]
            continue
        for title, rows in (
            ("Genuine accepted", ~results.non_target_mask),
            ("Others rejected", results.non_target_mask),
        ):
            if rows.any():
                sample_count = len(np.unique(results.index.sample[rows]))
                detail = f"{set_name}, {format_count(sample_count, 'sample')}"
                tiles.append(
                    (
                        title,
                        format_percent(results.compute_rate(results.correct_mask, rows).value),
                        detail,
                    )
                )
    return MetricTiles(tiles)


def _iter_confusion_and_rate_blocks(
    target: TargetResult, details: ClassificationDetails, is_test: np.ndarray
) -> Iterator[Block]:
    """Yield the confusion matrix and rates of each split, and any permutation test."""
    yield Text(target.summary.protocol)
    if target.kind == "class" and not target.verdict.usable:
        yield Text("The saved model rejects every scan. These are the answers that it withholds.")
    for key, results in details.results_by_split.items():
        first_repeat = details.rows.take(is_test == (key == "test"))
        yield confusion.build_confusion_table(first_repeat, f"Answers: {_SET_NAMES[key]}")
        yield confusion.build_sensitivity_specificity_table(
            results, f"Sensitivity and specificity: {_SET_NAMES[key]}"
        )
    if (test := target.summary.scrambling) and test.p_value is not None:
        best_score = float(np.array(test.scores, float).max())
        yield Text(
            f"On {len(test.scores)} shuffles of the labels, the whole search reached a "
            f"balanced accuracy of at most {format_percent(best_score)}. The "
            f"chance that one does as well as the real labels is {format_p_value(test.p_value)}."
        )


def _describe_decision_rule(target: TargetResult) -> str:
    if target.kind == "membership":
        return (
            f"It was learned from {target.model.classes[0]} alone (the rigorous approach). A "
            "spectrum is accepted while its distance, in units of each candidate's limit, averages "
            "1 or less."
        )
    return (
        "Its probabilities take all classes as equally common. A class stays possible while it is "
        "probable enough and the spectrum lies within its acceptance limit. Those limits reject "
        f"about {target.model.alpha:.0%} of true members, and cannot catch a material whose "
        "spectrum is like a known one."
    )


def _build_candidate_table(target: TargetResult) -> Table:
    """Return a table of the metrics and the weight of each candidate."""
    table = get_ranked_candidates(target)
    frame = pd.DataFrame({"Candidate": table["candidate"]})
    for key, set_name in (("cv", "CV"), ("test", "test")):
        for name, title in _CANDIDATE_COLUMNS.items():
            if table.get(f"{name}_{key}", pd.Series()).notna().any():
                frame[f"{title}, {set_name}"] = table[f"{name}_{key}"].map(
                    format_percent, na_action="ignore"
                )
    note = "Strangers are only measured here: they had no say in the weights."
    if "brier_cv" in table:
        frame["Brier score, CV"] = table["brier_cv"].map("{:.3f}".format)
        note = (
            "The Brier score is the squared error of the probabilities: 0 is perfect. The best "
            "candidate's own figure is optimistic, because it was picked from many. "
            "Candidates reject nothing, so their balanced accuracy is that of the likeliest class."
        )
    note += " The percentages count samples, not scans."
    frame["Weight"] = table["weight"].map(lambda weight: f"{weight:.0%}" if weight else UNDEFINED)
    return Table(
        frame, f"All {format_count(len(frame), 'candidate')}", note, collapsed=len(frame) > 8
    )
