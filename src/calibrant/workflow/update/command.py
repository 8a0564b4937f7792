"""The ``update`` command: refit a result's study with further samples or corrected references."""

import logging
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from calibrant.data import (
    CalibrantError,
    Dataset,
    Message,
    Monitor,
    Option,
    format_list,
    make_warning,
)
from calibrant.io import DataSource, ReferenceSource, as_dataset
from calibrant.io.write import FilePath
from calibrant.study.design.filters import format_conditions
from calibrant.study.design.inputs import CAL, TEST
from calibrant.study.results.result import StudyResult
from calibrant.study.spec.files import update_study
from calibrant.study.spec.schema import Study
from calibrant.targets.registry import create_evaluator, infer_target_types
from calibrant.workflow.execution import execute_study, validate_jobs, write_result
from calibrant.workflow.fit.prepare import DEFAULT_MODE
from calibrant.workflow.monitoring import log_job, send_notes
from calibrant.workflow.storage.dataset_snapshot import DatasetSnapshot, SnapshotSource
from calibrant.workflow.storage.fit_result import FitResult, list_result_files
from calibrant.workflow.storage.redaction import redact_dataset
from calibrant.workflow.storage.result_directory import lock_result_directory
from calibrant.workflow.storage.saved_result import ResultLike, SavedResult, open_result
from calibrant.workflow.storage.snapshot_filter import select_used_data, select_used_rows
from calibrant.workflow.types import ReadOption
from calibrant.workflow.update.comparison import add_parent_comparison
from calibrant.workflow.update.corrections import (
    RevisedTable,
    raise_if_references_shifted,
    reread_source,
)
from calibrant.workflow.update.merge import merge_new_scans
from calibrant.workflow.update.trials import WEIGHT_COLUMN, Trial, Updater, select_best_trial

logger = logging.getLogger(__name__)

# The other read options describe the instrument's export format, so new files inherit them.
_FILE_SPECIFIC_OPTIONS = ("by_row", "sheet", "reference_sheet", "matrix")
_SPLIT_COLUMN = "update split"


@log_job(logger, "update")
def update(
    result: ResultLike,
    data: DataSource,
    *,
    references: ReferenceSource | None = None,
    resample: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: FilePath | None = None,
    overwrite: bool = False,
    monitor: Monitor | None = None,
    **read_options: ReadOption,
) -> FitResult:
    """Repeat a result's study with further samples or corrected references, and compare the models.

    The new samples get more weight where that clearly lowers the error on held-out new samples.

    Parameters
    ----------
    result : path, FitResult or SavedResult
        A directory that `fit` or `update` wrote, or what either returned.
    data : Dataset, DataFrame, array, path or list of paths
        The new scans. A scan that the result already has counts once, and may correct its
        reference values.
    references : path or DataFrame, optional
        A table of reference values, joined to ``data`` by sample ID or file name.
    resample : bool
        Interpolate spectra with other positions onto the model's axis.
    jobs : int, optional
        The number of worker processes. The default, or -1, uses all cores.
    scheduler : str, optional
        The address of a Dask scheduler to run on.
    out : path, optional
        The directory for the new result.
    overwrite : bool
        Replace a result in ``out``. The files of ``result`` are never replaced.
    monitor : Monitor, optional
        Receives progress and notes, and may cancel the run.
    **read_options
        Options of `calibrant.read`. Those that describe the file format default to the options
        with which the data of ``result`` was read.

    Returns
    -------
    FitResult
        The new result. ``target(name).update`` compares its errors with the earlier model's.

    Examples
    --------
    >>> import calibrant
    >>> updated = calibrant.update("out", "new_samples.csv", out="out-2")  # doctest: +SKIP
    >>> updated.target("fat").update  # doctest: +SKIP
    """
    parent, jobs, monitor = open_result(result), validate_jobs(jobs), monitor or Monitor()
    if len(parent.run_summary.modes) > 1:
        raise CalibrantError(
            t"The result '{parent.name}' has several measurement modes, and update takes one. Add "
            t"the samples to their files, and fit again.",
            code="update_multiple_modes",
        )
    study = parent.study.model_copy(update={"inputs": {}})
    if study.data.weight == WEIGHT_COLUMN and parent.parent:
        study = update_study(study, data={"weight": parent.parent.get("own_weight")})
    with nullcontext() if out is None else lock_result_directory(out, overwrite) as directory:
        snapshot = select_used_rows(parent.data, study.data)
        read_options = _get_parent_read_options(snapshot, study) | read_options
        new_data = as_dataset(data, references, monitor, **read_options)
        logger.info("Read %d scans to update the result '%s'", len(new_data), parent.name)
        if not isinstance(data, Dataset):
            send_notes(new_data, monitor)
        new_data = redact_dataset(new_data, study.data.where)
        input_files = (*parent.files, *new_data.origin.files)
        if directory:
            directory.check_writable(list_result_files([DEFAULT_MODE]), input_files)
        align = partial(_align_to_parent, parent, resample=True)
        reread_sources = [
            reread_source(source, snapshot, study.data, align, monitor)
            for source in snapshot.sources
        ]
        revisions = [revision for _, revision in reread_sources if revision]
        raise_if_references_shifted(snapshot, parent.parent or {}, revisions, study.data.targets)
        if study.data.splitter and not study.data.split and snapshot.test is None:
            calibration, study = _copy_parent_split(parent, snapshot.calibration, study)
            snapshot = replace(snapshot, calibration=calibration)
        submitted = RevisedTable.from_table(
            _align_to_parent(parent, new_data, resample), study.data
        )
        merged = merge_new_scans(snapshot, revisions, submitted, study.data)
        if len(submitted.table) < len(new_data):
            merged.messages.append(_describe_filtered_rows(new_data, len(submitted.table), study))
        evaluators = {
            name: create_evaluator(predictor, parent.model.get_unit(name))
            for name, predictor in parent.model.targets.items()
        }
        for evaluator in evaluators.values():
            evaluator.check_new_references(filter(None, merged.unchecked))
        exclusions = merged.update_exclusion_scan_numbers(study.data.exclude)
        study = _pin_parent_target_types(
            parent, merged.data, update_study(study, data={"exclude": exclusions})
        )

        def run_trial_study(data: Dataset, test: Dataset | None, settings: Study) -> StudyResult:
            # Every row meets the conditions already, and a value in them may have no row left.
            unfiltered = _replace_where(settings, {})
            modes = {DEFAULT_MODE: (data, test)}
            study_result = execute_study(modes, unfiltered, monitor, jobs, scheduler, directory)
            return replace(
                study_result, study=_replace_where(study_result.study, settings.data.where)
            )

        updater = Updater(merged, study, parent.model, evaluators, run_trial_study)
        best = select_best_trial(updater.run_trials())
        logger.info("Selected the %s", best.method)
        study_result = replace(
            best.result,
            targets=[
                add_parent_comparison(target, best, updater, parent)
                for target in best.result.targets
            ],
            record=best.result.record | {"parent": _build_lineage(parent, best, updater)},
        )
        sources = (
            *(source for source, _ in reread_sources),
            *SnapshotSource.from_input(data, references, new_data, study.data),
        )
        snapshot = DatasetSnapshot(
            best.data, merged.test, sources, unreferenced_digests=snapshot.unreferenced_digests
        )
        updated = FitResult(
            **vars(study_result),
            input_files=input_files,
            data=select_used_data(snapshot, study_result),
        )
        if directory:
            write_result(updated, directory, monitor)
    return updated


def _get_parent_read_options(snapshot: DatasetSnapshot, study: Study) -> dict[str, Any]:
    """Return the options with which the parent's latest files were read, that suit new files."""
    options = snapshot.sources[-1].options if snapshot.sources else study.reading
    return {name: value for name, value in options.items() if name not in _FILE_SPECIFIC_OPTIONS}


def _describe_filtered_rows(new_data: Dataset, used_count: int, study: Study) -> Message:
    scan_count, conditions = len(new_data), format_conditions(study.data.where)
    return make_warning(
        "update_rows_filtered",
        t"Only the {used_count} of {scan_count} scans of {new_data.source} with {conditions} were "
        t"used, as the earlier {Option('where')} asks.",
    )


def _copy_parent_split(parent: SavedResult, data: Dataset, study: Study) -> tuple[Dataset, Study]:
    """Store the parent's test set as a split column, and return the data and study that use it.

    Running the splitter again would replace some test samples with new ones.
    """
    test_ids = parent.samples().groupby("role")["sample"].agg(list).get(TEST, [])
    roles = np.where(np.isin(data.ids, test_ids), TEST, CAL)
    data = replace(data, columns=data.columns.assign(**{_SPLIT_COLUMN: roles}))
    return data, update_study(study, data={"split": _SPLIT_COLUMN, "splitter": None})


def _align_to_parent(parent: SavedResult, data: Dataset, resample: bool) -> Dataset:
    return replace(data, X=parent.model.align(data, resample)[0], axis=parent.model.axis)


def _replace_where(study: Study, where: dict[str, list[str]]) -> Study:
    return study.model_copy(update={"data": study.data.model_copy(update={"where": where})})


def _pin_parent_target_types(parent: SavedResult, data: Dataset, study: Study) -> Study:
    """Return ``study`` with settings that keep each target's type as it was in ``parent``."""
    settings, expected = study.data, {name: saved.kind for name, saved in parent.targets.items()}
    inferred = infer_target_types(data.table, settings.targets, settings.kind, settings.genuine)
    if inferred == expected:
        return study
    if len(kinds := set(expected.values())) == 1:
        return update_study(study, data={"kind": kinds.pop()})
    names = format_list(name for name in expected if inferred.get(name) != expected[name])
    raise CalibrantError(
        t"With the new samples, {names} would be another kind of target than in the earlier "
        t"result. Check the new references, or fit that target alone with {Option('kind')}.",
        code="target_type_changed",
    )


def _build_lineage(parent: SavedResult, best: Trial, updater: Updater) -> dict[str, Any]:
    """Return the record of the parent run. It is stored in the model file, so it has no paths."""
    return {
        "sha256": parent.model.checksum,
        "created": parent.created,
        "data_hash": parent.data_hash,
        "n_added": updater.count_new_samples(best),
        "n_corrected": len({correction.sample for correction in updater.merged.corrections}),
        "method": best.method,
        "weight": best.weight,
        "own_weight": updater.study.data.weight,
    }
