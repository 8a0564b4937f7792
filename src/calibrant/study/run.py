"""The stages of a study: design, execution, model selection and results."""

import logging
from pathlib import Path

from calibrant.data import Monitor
from calibrant.study.design.candidates import build_search_space
from calibrant.study.design.inputs import DatasetsByMode, Input, build_inputs
from calibrant.study.design.prepare import prepare_target_dataset
from calibrant.study.design.row_order import sort_rows
from calibrant.study.execute.checkpoint import Checkpoint
from calibrant.study.execute.executor import Executor
from calibrant.study.execute.memory import resolve_worker_count
from calibrant.study.execute.plan import Plan
from calibrant.study.execute.task import SharedSpectra
from calibrant.study.results.anova import analyse_factors
from calibrant.study.results.assemble import assemble_fits
from calibrant.study.results.auxiliary_metrics import compute_auxiliary_metrics
from calibrant.study.results.build_result import build_target_result
from calibrant.study.results.file_order import restore_file_order
from calibrant.study.results.model_selection import select_models
from calibrant.study.results.provenance import build_study_provenance, make_checkpoint_name
from calibrant.study.results.result import StudyResult, TargetResult
from calibrant.study.spec.schema import Study

logger = logging.getLogger(__name__)


def run_study(
    datasets: DatasetsByMode,
    study: Study,
    monitor: Monitor,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint_directory: Path | None = None,
) -> StudyResult:
    """Run ``study`` on the calibration and test spectra of each measurement mode.

    Finished tasks are saved in ``checkpoint_directory``, so that an interrupted run can continue.
    """
    unsorted = {study_input.name: study_input for study_input in build_inputs(datasets, study.data)}
    inputs = [sort_rows(study_input, study) for study_input in unsorted.values()]
    plans = _make_plans(inputs, study, monitor)

    worker_count = resolve_worker_count(jobs, plans, is_local=scheduler is None)
    provenance = build_study_provenance(
        [data for pair in datasets.values() for data in pair if data]
    )
    executor = Executor(
        {study_input.name: _make_shared_spectra(study_input) for study_input in inputs},
        Checkpoint(
            checkpoint_directory
            and checkpoint_directory / make_checkpoint_name(inputs, study, provenance)
        ),
        plans[0].make_warmup_task(),
        worker_count,
        jobs is not None,
        scheduler,
        monitor,
    )
    search_tasks = [task for plan in plans for task in plan.iter_tasks()]
    logger.info("Fitting %d tasks on up to %d workers", len(search_tasks), worker_count)
    task_results = executor.execute(search_tasks, "fitting")

    results: list[TargetResult] = []
    for plan in plans:
        monitor.progress("choosing", len(results), len(plans))
        monitor.raise_if_cancelled()
        selection = select_models(plan, task_results)
        logger.info(
            "Refitting %d selected candidates for %s",
            len(set(selection.members)),
            plan.target_data.target,
        )
        tasks = [plan.make_final_model_task(index)[0] for index in selection.members]
        task_results |= executor.execute(
            [*tasks, *plan.make_auxiliary_tasks(selection.final.members)], "refitting"
        )
        auxiliary = compute_auxiliary_metrics(plan, task_results, selection)
        result = build_target_result(
            assemble_fits(plan, task_results, selection, auxiliary.interval_scale), auxiliary
        )
        results.append(restore_file_order(result, plan.target_data, unsorted[result.mode]))
    anovas = analyse_factors(results, plans) if "anova" in study.report.sections else {}
    notes = tuple(dict.fromkeys(note for study_input in inputs for note in study_input.data.notes))
    study = study.model_copy(
        update={"decided": [plan.target_data.decisions.record for plan in plans]}
    )
    return StudyResult(study, results, anovas, provenance, notes)


def _make_plans(inputs: list[Input], study: Study, monitor: Monitor) -> list[Plan]:
    """Return a plan for each target in each input."""
    plans: list[Plan] = []
    for study_input in inputs:
        for target in study.data.targets:
            monitor.raise_if_cancelled()
            target_data = prepare_target_dataset(study_input, target, study)
            y, channel_count = target_data.calibration.y, len(study_input.data.axis)
            space = build_search_space(study, target_data.target_type, y, channel_count)
            logger.info(
                "Planned %s in input %s: %d calibration rows, %d candidates",
                target,
                study_input.name,
                len(y),
                len(space.candidates),
            )
            plans.append(Plan(len(plans), target_data, space, study))
    return plans


def _make_shared_spectra(study_input: Input) -> SharedSpectra:
    data = study_input.data
    return SharedSpectra(data.X, data.axis, data.ids.astype(str), study_input.filters.weights)
