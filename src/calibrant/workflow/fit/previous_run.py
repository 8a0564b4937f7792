"""Metrics from before samples were excluded.

Excluding samples after seeing their errors biases the estimate, so the verdict also reports the
metric of the previous run.
"""

import json
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from operator import itemgetter
from typing import Any

from calibrant.data import CalibrantError, Dataset, Option, format_list, make_warning
from calibrant.io.paths import expand_home
from calibrant.io.write import FilePath
from calibrant.study.design.filters import EXCLUDED
from calibrant.study.results.provenance import build_study_provenance
from calibrant.study.results.result import StudyResult, TargetResult
from calibrant.study.results.summary import SUMMARY_FILE
from calibrant.study.spec.files import dump_study
from calibrant.study.spec.schema import Study
from calibrant.targets.registry import create_evaluator
from calibrant.workflow.storage.saved_result import ResultLike, SavedResult, open_result

PRE_EXCLUSION_KEY = "cv_before_excluding"
# Labels and records affect no metric, and the data hash covers the files and read options.
_IGNORED_KEYS = {
    *("format", "name", "description", "report", "decided", "inputs", "reading"),
    *("data.exclude", "data.units"),
}


def find_previous_runs(
    datasets: list[Dataset], study: Study, earlier: ResultLike | None, out: FilePath | None
) -> list[SavedResult]:
    """Return the runs that differ from this one only in their exclusions, the latest first.

    Unless ``earlier`` names one, they are looked for in ``out`` and the directories beside it.
    """
    if not earlier and not (out and (study.data.exclude or study.data.weight)):
        return []
    provenance = build_study_provenance(datasets)
    if earlier:
        run = open_result(earlier)
        if differences := format_list(_iter_changed_input_names(run, provenance, study)):
            raise CalibrantError(
                t"The run '{run.name}' differs from this one in {differences}, so its error does "
                t"not show what the exclusions did. Give {Option('earlier')} a run that differs "
                t"only in its exclusions.",
                code="earlier_run_differs",
                option="earlier",
            )
        return [run]
    runs = []
    with suppress(OSError):
        for path in expand_home(out or "").absolute().parent.glob(f"*/{SUMMARY_FILE}"):
            with suppress(CalibrantError):
                if not any(
                    _iter_changed_input_names(run := open_result(path.parent), provenance, study)
                ):
                    runs.append(run)
    return sorted(runs, key=lambda run: run.created, reverse=True)


def add_pre_exclusion_metrics(result: StudyResult, runs: list[SavedResult]) -> StudyResult:
    """Add the metrics from before the exclusions to each first-mode target with exclusions."""
    settings = json.dumps(_get_metric_affecting_settings(result.study), sort_keys=True)
    settings_hash = sha256(settings.encode()).hexdigest()[:16]
    targets = [
        _add_target_pre_exclusion_metrics(target, runs, settings_hash)
        if target.mode == result.modes[0]
        else target
        for target in result.targets
    ]
    return replace(result, targets=targets)


def _iter_changed_input_names(
    run: SavedResult, provenance: dict[str, Any], study: Study
) -> Iterator[str]:
    """Yield the name of each input or setting in which ``run`` differs from the current run."""
    if run.data_hash != provenance["data_hash"]:
        yield "the data"
    if run.version != provenance["versions"]["calibrant"]:
        yield "the version of calibrant"
    actual, expected = (
        _get_metric_affecting_settings(run.study),
        _get_metric_affecting_settings(study),
    )
    yield from (key for key in actual | expected if actual.get(key) != expected.get(key))


def _get_metric_affecting_settings(study: Study) -> dict[str, Any]:
    """Return the settings that can affect a metric, by their keys in a study file."""
    settings = tomllib.loads(dump_study(study))
    settings |= {f"data.{key}": value for key, value in settings.pop("data").items()}
    return {key: value for key, value in settings.items() if key not in _IGNORED_KEYS}


def _add_target_pre_exclusion_metrics(
    target: TargetResult, runs: list[SavedResult], settings_hash: str
) -> TargetResult:
    """Return ``target`` with the metrics of the run with the most scans, and a warning."""
    if EXCLUDED not in target.left_out_counts:
        return target
    current_metrics, candidates = target.scores["cv"], []
    for run in runs:
        if (saved := run.targets.get(target.target)) and saved.kind == target.kind:
            # A run that had exclusions itself passes on the metrics from before all of them.
            # Metrics without the hash may be those of a run with other settings.
            inherited = saved.metrics.get(PRE_EXCLUSION_KEY, {})
            run_metrics = saved.cv | {"run": run.name, "settings_hash": settings_hash}
            candidates.append(
                inherited if inherited.get("settings_hash") == settings_hash else run_metrics
            )
    previous_metrics = max(candidates, key=itemgetter("n_scans"), default=None)
    if previous_metrics is None or previous_metrics["n_scans"] <= current_metrics["n_scans"]:
        return target
    metrics = {PRE_EXCLUSION_KEY: previous_metrics}
    evaluator = create_evaluator(target.model, target.unit)
    shared_keys = previous_metrics.keys() & current_metrics.keys()
    key = next((key for key in evaluator.metric_phrases if key in shared_keys), None)
    if key is None:
        return target.extend("previous_run", metrics=metrics)
    previous = evaluator.format_metric(float(previous_metrics[key]))
    current = evaluator.format_metric(float(current_metrics[key]))
    run_name, metric_name = previous_metrics["run"], evaluator.metric_phrases[key]
    warning = make_warning(
        "pre_exclusion_metric",
        t"Before these exclusions, the run '{run_name}' had {metric_name} of {previous} in "
        t"cross-validation, against {current} now. Expect the earlier figure, unless the excluded "
        t"references were really wrong, or such samples can be recognised without their "
        t"references.",
    )
    return target.extend("previous_run", warnings=[warning], metrics=metrics)
