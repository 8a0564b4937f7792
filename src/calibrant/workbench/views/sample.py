"""The view of one sample of a finished run."""

from pathlib import Path
from typing import Any

import numpy as np

from calibrant.data import CalibrantError
from calibrant.data.messages import SampleIds
from calibrant.report.sections.residuals import MAX_PLOTTED_SPECTRA, plot_spectral_residuals
from calibrant.study.results.summary import read_summary
from calibrant.workflow.explain import explain
from calibrant.workflow.storage.saved_result import open_result


def build_sample_view(directory: Path, sample_id: str) -> dict[str, Any]:
    """Return a sample's predictions, the reasons why it is flagged, and charts of its scans."""
    result = open_result(directory)
    datasets = (data for data in (result.data.calibration, result.data.test) if data is not None)
    scans = next((data for data in datasets if sample_id in data.ids), None)
    if scans is None:
        raise CalibrantError(
            t"{SampleIds([sample_id])} is not a sample of this run.", code="unknown_sample"
        )
    results, reasons_by_target, is_test = [], {}, scans is result.data.test
    for target in read_summary(directory).targets.values():
        rows = result.samples(target.name).query("sample == @sample_id")
        is_test |= bool((rows["role"] == "test").any())
        entries = (*target.outlier_candidates, *target.left_out)
        reasons = [entry.reason for entry in entries if entry.sample == sample_id]
        reasons_by_target[target.name] = _remove_repeated_clauses([*reasons, *rows["reason"]])
        results += rows[["reference", "predicted"]].assign(target=target.name).to_dict("records")
    residuals = explain(result.model, scans.take(scans.ids == sample_id), resample=True)
    plotted_rows = np.arange(min(len(residuals.ids), MAX_PLOTTED_SPECTRA))
    return {
        "results": results,
        "reasons": _merge_reasons(reasons_by_target),
        "is_test": is_test,
        "charts": list(plot_spectral_residuals(residuals, plotted_rows, scans.quantity)),
    }


def _merge_reasons(reasons_by_target: dict[str, list[str]]) -> list[str]:
    """Return each reason once, prefixed with its targets unless it applies to all of them."""
    targets_by_reason: dict[str, list[str]] = {}
    for target, reasons in reasons_by_target.items():
        for reason in reasons:
            targets_by_reason.setdefault(reason, []).append(target)
    return [
        reason if len(targets) == len(reasons_by_target) else f"{', '.join(targets)}: {reason}"
        for reason, targets in targets_by_reason.items()
    ]


def _remove_repeated_clauses(reasons: list[str]) -> list[str]:
    """Return the non-empty ``reasons`` without the "; "-separated clauses of earlier ones."""
    seen_clauses, distinct_reasons = {""}, []
    for reason in filter(None, reasons):
        if clauses := [clause for clause in reason.split("; ") if clause not in seen_clauses]:
            distinct_reasons.append("; ".join(clauses))
            seen_clauses.update(clauses)
    return distinct_reasons
