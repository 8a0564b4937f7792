"""The ``compare`` command: the settings and held-out errors of several runs."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from calibrant.data import CalibrantError, format_list
from calibrant.evaluate.evaluator import Evaluator
from calibrant.evaluate.run_comparison import RunComparison, compare_runs
from calibrant.io.write import FilePath, require_safe_output_paths, write_csv, write_text
from calibrant.model.predictor import get_censoring
from calibrant.report.pages import comparison as report
from calibrant.study.spec.diff import format_study_settings
from calibrant.targets.registry import create_evaluator
from calibrant.workflow.monitoring import log_job
from calibrant.workflow.storage.result_directory import resolve_output_directory
from calibrant.workflow.storage.saved_result import ResultLike, SavedResult, open_result

logger = logging.getLogger(__name__)

REPORT_FILE, _TABLE_FILE = "compare.html", "compare.csv"


@dataclass(frozen=True, eq=False, repr=False)
class CompareResult:
    """The result of `compare`.

    Attributes
    ----------
    runs : dict of str to SavedResult
        The runs by label. The first is the one that the others are tested against.
    settings : DataFrame
        One column for each run, and one row for each setting that differs.
    targets : dict of str to RunComparison
        The errors of each target that all runs share.
    """

    runs: dict[str, SavedResult]
    settings: pd.DataFrame
    targets: dict[str, RunComparison]

    @property
    def errors(self) -> pd.DataFrame:
        """The columns target, on, run, n, error, and p_value and outcome against the first run."""
        tables = {name: shared.errors for name, shared in self.targets.items()}
        return pd.concat(tables, names=["target"]).reset_index(0).reset_index(drop=True)

    def __repr__(self) -> str:
        return "\n".join(report.summarize_comparison(*target)[0] for target in self.targets.items())

    def describe(self) -> str:
        """Return each target's conclusion, and the settings that differ, as text."""
        lines = []
        for target in self.targets.items():
            headline, details = report.summarize_comparison(*target)
            lines += [headline, *(f"  {line}" for line in details)]
        return "\n".join(
            [*lines, f"What differs: {format_list(self.settings.index, 20) or 'nothing'}."]
        )

    def save(self, out: FilePath, overwrite: bool = False) -> None:
        """Write ``compare.html`` and ``compare.csv`` into the directory ``out``."""
        directory = resolve_output_directory(out)
        require_safe_output_paths([directory / REPORT_FILE, directory / _TABLE_FILE], overwrite)
        run_metrics = {name: self._tabulate_run_metrics(name) for name in self.targets}
        page = report.render_comparison_report(self.settings, self.targets, run_metrics)
        write_csv(self.errors, directory / _TABLE_FILE, overwrite=overwrite)
        write_text(page, directory / REPORT_FILE)

    def _tabulate_run_metrics(self, target: str) -> pd.DataFrame:
        """Return each run's errors for ``target`` on all its own samples."""
        rows = []
        for name, run in self.runs.items():
            samples, saved = run.samples(target), run.target(target)
            evaluator = _create_run_evaluator(run, target)
            errors = {
                role: evaluator.compute_error(
                    evaluator.predictor.compute_losses(part), get_censoring(part)
                )
                for role, part in samples.groupby("role")
            }
            rows.append(
                {
                    "Run": name,
                    "Fitted": run.created[:10],
                    "Calibration samples": saved.cv["n"],
                    f"{evaluator.error_title}, cross-validated": errors["cal"],
                    "Test samples": saved.test and saved.test["n"],
                    f"{evaluator.error_title}, test set": errors.get("test"),
                    "Usable": "yes" if saved.verdict.usable else "no",
                }
            )
        return pd.DataFrame(rows).astype({"Test samples": "Int64"}).dropna(axis=1, how="all")


@log_job(logger, "compare")
def compare(
    *results: ResultLike | Iterable[ResultLike],
    out: FilePath | None = None,
    overwrite: bool = False,
) -> CompareResult:
    """Compare results with the first, on the targets and samples that they all share.

    Parameters
    ----------
    *results : path, FitResult or SavedResult, or a list of them
        Two or more result directories, or what `fit` or `update` returned.
    out : path, optional
        The directory for ``compare.html`` and ``compare.csv``.
    overwrite : bool
        Replace existing files in ``out``.

    Returns
    -------
    CompareResult
        Its ``errors`` table has each run's error, and its p-value against the first run.

    Examples
    --------
    >>> import calibrant
    >>> calibrant.compare("out", "out-2").errors  # doctest: +SKIP
    """
    sources: list[Any] = [
        item
        for entry in results
        for item in (entry if isinstance(entry, list | tuple) else [entry])
    ]
    runs = _label_runs(list(map(open_result, sources)))
    first = next(iter(runs.values()))
    targets = {
        name: compare_runs(
            {label: run.samples(name) for label, run in runs.items()},
            {label: _create_run_evaluator(run, name) for label, run in runs.items()},
        )
        for name in first.targets
        if all(_has_same_task(first, run, name) for run in runs.values())
    }
    if not targets:
        fitted = "; ".join(
            f"{name} has "
            + format_list(f"{target.name} ({target.kind})" for target in run.targets.values())
            for name, run in runs.items()
        )
        raise CalibrantError(
            t"The runs have no target in common: {fitted}.", code="no_common_target"
        )
    compared = CompareResult(runs, _tabulate_setting_differences(runs), targets)
    if out is not None:
        compared.save(out, overwrite)
    return compared


def _create_run_evaluator(run: SavedResult, target: str) -> Evaluator:
    return create_evaluator(run.model.target(target), run.target(target).unit)


def _has_same_task(first: SavedResult, other: SavedResult, target: str) -> bool:
    if target not in other.targets:
        return False
    return (
        _create_run_evaluator(first, target).task_key
        == _create_run_evaluator(other, target).task_key
    )


def _label_runs(runs: list[SavedResult]) -> dict[str, SavedResult]:
    """Label each run by the shortest unique end of its path, or by its position if unsaved."""
    paths = [
        run.directory.resolve() if run.is_saved else Path(f"run-{position}")
        for position, run in enumerate(runs, 1)
    ]
    if len(set(paths)) < max(2, len(paths)):
        raise CalibrantError(
            "Name two or more result folders to compare, each once.", code="too_few_runs"
        )
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(paths):
        depth += 1
    return {"/".join(path.parts[-depth:]): run for path, run in zip(paths, runs, strict=True)}


def _tabulate_setting_differences(runs: dict[str, SavedResult]) -> pd.DataFrame:
    """Return the settings that differ between ``runs``, with one column for each run."""
    lines = format_study_settings([run.recorded_study for run in runs.values()])
    same_data = len({run.data_hash for run in runs.values()}) == 1
    table = pd.DataFrame(
        {
            name: {
                "data": "" if same_data else f"{run.source} (hash {run.data_hash[:8]})",
                "update of": run.parent["sha256"][:8] if run.parent else "none",
                "calibrant": run.version,
                **settings,
            }
            for (name, run), settings in zip(runs.items(), lines, strict=True)
        }
    )
    return table[table.nunique(axis=1) > 1]
