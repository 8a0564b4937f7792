"""The ``fit`` command: from spectra and reference values to a validated model."""

import logging
from collections.abc import Mapping
from contextlib import nullcontext

from calibrant.data import Monitor
from calibrant.io import DataSource, ReferenceSource
from calibrant.io.write import FilePath
from calibrant.study.spec.files import StudySource
from calibrant.workflow.execution import execute_study, validate_jobs, write_result
from calibrant.workflow.fit.prepare import TargetSource, prepare_study
from calibrant.workflow.fit.previous_run import add_pre_exclusion_metrics, find_previous_runs
from calibrant.workflow.monitoring import log_job
from calibrant.workflow.options import Conditions, Exclusions, TargetUnits
from calibrant.workflow.storage.fit_result import FitResult, list_result_files
from calibrant.workflow.storage.result_directory import lock_result_directory
from calibrant.workflow.storage.saved_result import ResultLike
from calibrant.workflow.storage.snapshot_filter import select_used_data
from calibrant.workflow.types import AxisRanges, ReadOption

logger = logging.getLogger(__name__)


@log_job(logger, "fit")
def fit(
    data: DataSource | None = None,
    target: TargetSource | None = None,
    *,
    references: ReferenceSource | None = None,
    group: str | None = None,
    kind: str | None = None,
    genuine: str | None = None,
    split: str | None = None,
    test: DataSource | None = None,
    ranges: AxisRanges | None = None,
    where: Conditions | None = None,
    exclude: Exclusions | None = None,
    reason: str | None = None,
    earlier: ResultLike | None = None,
    weight: str | None = None,
    target_unit: TargetUnits | None = None,
    keep_blunders: bool = False,
    inputs: Mapping[str, DataSource] | None = None,
    preset: str | None = None,
    study: StudySource | None = None,
    follow_paper: bool = False,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: FilePath | None = None,
    overwrite: bool = False,
    monitor: Monitor | None = None,
    **read_options: ReadOption,
) -> FitResult:
    """Search for the best calibration of each target, and validate the search as a whole.

    Parameters
    ----------
    data : Dataset, DataFrame, array, path or list of paths, optional
        The spectra, one scan per row. Required unless ``inputs`` or the study names the data.
    target : str, list of str, array, Series or DataFrame, optional
        The columns to predict, or the reference values in the order of the rows. Required unless
        the study names the targets.
    references : path or DataFrame, optional
        A table of reference values, joined to the spectra by sample ID or file name.
    group : str, optional
        A column, such as a lot, whose groups no fold may divide. By default, groups are detected
        from the data; ``"none"`` turns that off.
    kind : {"quantity", "class"}, optional
        The target type. By default a column of words is a class and one of numbers a quantity, so
        numeric class codes need ``"class"``.
    genuine : str, optional
        The one class from which to learn a test of authenticity.
    split : str, optional
        A column that marks each row as ``cal`` or ``test``.
    test : Dataset, DataFrame, array, path or list of paths, optional
        Test spectra of the first measurement mode. They do not influence the model.
    ranges : str, pair of float, or list of these, optional
        The parts of the axis to keep, such as ``"1100:1800"`` or ``(1100, 1800)``.
    where : str, mapping, or list of these, optional
        Use only the rows with these values, such as ``"line=A"`` or ``{"line": ["A", "B"]}``.
    exclude : str, mapping, or list of these, optional
        Calibration samples to leave out: an ID, text such as ``"M5,scan=2,target=fat"``, or a
        mapping with the keys ``sample``, ``scan``, ``target`` and ``reason``.
    reason : str, optional
        The reason to record for the entries of ``exclude`` that give none.
    earlier : path or result, optional
        The run that differs from this one only in its exclusions, whose error is reported too.
        By default it is searched for in ``out`` and the directories beside it.
    weight : str, optional
        A column with the weight of each row in fitting.
    target_unit : str, mapping, or list of these, optional
        The unit of every target, such as ``"%"``, or of one, such as ``"fat=g/kg"``.
    keep_blunders : bool
        Keep corrupt scans and grossly wrong references. By default corrupt scans are set aside,
        and so are such references in a preset's search.
    inputs : mapping, optional
        The spectra of further measurement modes, by name. Each mode gets its own models.
    preset : {"quick", "standard", "thorough"}, optional
        The extent of the search, by default ``"standard"``. Not allowed together with ``study``.
    study : path, str or mapping, optional
        A study file, the name of a recipe, or a study's settings. Other arguments override it.
    follow_paper : bool
        Also report the error under a recipe's published use of the test set.
    seed : int, optional
        The random seed. The default is the study's, which is 0 unless it sets one.
    jobs : int, optional
        The number of worker processes. The default, or -1, uses all cores.
    scheduler : str, optional
        The address of a Dask scheduler to run on.
    out : path, optional
        The directory for the report, models and tables. An interrupted run with the same ``out``
        continues where it stopped.
    overwrite : bool
        Replace a result in ``out``. An input file is never replaced.
    monitor : Monitor, optional
        Receives progress and notes, and may cancel the run.
    **read_options
        Options of `calibrant.read`.

    Returns
    -------
    FitResult
        The models, metrics and verdict of each target.

    Raises
    ------
    CalibrantError
        If the data or an argument is invalid.

    Examples
    --------
    >>> import calibrant
    >>> study = {"search": [{"pretreatments": [["SNV"]], "models": ["PLS"]}]}
    >>> result = calibrant.fit(calibrant.demo_data(), "fat", split="set", study=study, jobs=1)
    >>> result.target("fat").scores["test"]["n_scans"]
    43
    >>> result.save("out")  # doctest: +SKIP
    """
    jobs = validate_jobs(jobs)
    with nullcontext() if out is None else lock_result_directory(out, overwrite) as directory:
        prepared = prepare_study(
            data,
            target,
            references=references,
            group=group,
            kind=kind,
            genuine=genuine,
            split=split,
            test=test,
            ranges=ranges,
            where=where,
            exclude=exclude,
            reason=reason,
            weight=weight,
            target_unit=target_unit,
            keep_blunders=keep_blunders,
            inputs=inputs,
            preset=preset,
            study=study,
            follow_paper=follow_paper,
            seed=seed,
            monitor=monitor,
            **read_options,
        )
        if directory:
            directory.check_writable(
                list_result_files(list(prepared.datasets)), prepared.input_files
            )
        monitor = monitor or Monitor()
        datasets = [dataset for pair in prepared.datasets.values() for dataset in pair if dataset]
        previous_runs = find_previous_runs(datasets, prepared.study, earlier, out)
        study_result = execute_study(
            prepared.datasets, prepared.study, monitor, jobs, scheduler, directory
        )
        study_result = add_pre_exclusion_metrics(study_result, previous_runs)
        snapshot = select_used_data(prepared.build_snapshot(), study_result)
        result = FitResult(**vars(study_result), input_files=prepared.input_files, data=snapshot)
        if directory:
            write_result(result, directory, monitor)
    return result
