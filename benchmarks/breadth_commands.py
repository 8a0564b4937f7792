"""Cases of ``benchmarks.breadth`` for each command, as a subprocess and as a Python call."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import calibrant
from benchmarks.breadth_case import Case, Prepare, Workload
from tests.io.builders import build_two_column_csv


def ensure_model_file(workload: Workload) -> Path:
    """Return the path of a PLS model of ``workload``, fitting it on the first call."""
    directory = workload.directory / "calibration"
    if not directory.exists():
        study = {"format": 1, "search": [{"pretreatments": [["SNV"]], "models": ["PLS"]}]}
        calibrant.fit(workload.csv_path, "analyte", study=study, jobs=1, out=directory)
    return directory / "linear.calibrant"


def ensure_result_directory(workload: Workload) -> Path:
    return ensure_model_file(workload).parent


def copy_result_directory(workload: Workload) -> Path:
    return shutil.copytree(
        ensure_result_directory(workload), workload.directory / "copy", dirs_exist_ok=True
    )


def write_class_table(workload: Workload) -> Path:
    path = workload.directory / "classes.csv"
    grades = np.where(workload.y > np.median(workload.y), "high", "low")
    workload.table.assign(analyte=grades).to_csv(path, index=False)
    return path


def write_new_table(workload: Workload) -> Path:
    """Write samples with another seed and other IDs, and return the path."""
    path, table = workload.directory / "new.csv", replace(workload, seed=1).table
    table.iloc[:, 0] = "new " + table.iloc[:, 0]
    table.to_csv(path, index=False)
    return path


def write_secondary_table(workload: Workload) -> Path:
    """Write the spectra with the gain and offset of a second instrument, and return the path."""
    table, path = workload.table.copy(), workload.directory / "secondary.csv"
    table.iloc[:, 2:] = table.iloc[:, 2:] * np.linspace(0.95, 1.05, workload.n_variables) + 0.02
    table.to_csv(path, index=False)
    return path


def write_scan_directory(workload: Workload) -> Path:
    directory = workload.directory / "scans"
    directory.mkdir(exist_ok=True)
    for index, values in enumerate(workload.data.X.round(6)):
        (directory / f"scan{index}.csv").write_bytes(
            build_two_column_csv(workload.data.axis.values, values)
        )
    return directory


def ensure_class_model_file(workload: Workload) -> Path:
    """Return the path of a classifier of ``workload``, fitting it on the first call."""
    directory = workload.directory / "grades"
    if not directory.exists():
        calibrant.fit(write_class_table(workload), "analyte", preset="quick", jobs=1, out=directory)
    return directory / "model.calibrant"


def _write_methods_table(workload: Workload) -> Path:
    """Write an input of ``rank`` with about one method per 10 variables, and return the path."""
    path = workload.directory / "methods.csv"
    workload.table.iloc[:, : 4 + workload.n_variables // 10].to_csv(path, index=False)
    return path


_PATH_FACTORIES = {
    "DATA": lambda workload: workload.csv_path,
    "MODEL": ensure_model_file,
    "NEW": write_new_table,
    "SECONDARY": write_secondary_table,
    "TABLE": _write_methods_table,
    "RESULT": ensure_result_directory,
    "SCANS": write_scan_directory,
    "CLASSES": write_class_table,
    "CLASS_MODEL": ensure_class_model_file,
    "COPY": copy_result_directory,
}


def _make_command_setup(command_line: str) -> Prepare:
    """Return the setup for ``command_line``, whose placeholders are keys of _PATH_FACTORIES."""

    def prepare(workload: Workload):
        argv = [
            str(_PATH_FACTORIES[token](workload)) if token in _PATH_FACTORIES else token
            for token in command_line.split()
        ]

        def run_command() -> None:
            command = [sys.executable, "-m", "calibrant", *argv]
            process = subprocess.run(
                command, cwd=workload.directory, capture_output=True, text=True
            )
            # A failed validation and an uncaught exception both exit with status 1.
            if process.returncode > 1 or "Traceback" in process.stderr:
                raise RuntimeError(process.stderr)

        return run_command

    return prepare


def generate_command_cases() -> Iterator[Case]:
    for command_line in (
        "fit DATA --target analyte --preset quick --jobs 1 --out fitted --overwrite",
        "predict MODEL DATA --out predicted.csv --overwrite",
        "validate MODEL NEW --out validated",
        "transfer MODEL --secondary SECONDARY --primary DATA --out moved.calibrant --overwrite",
        "export MODEL --out exported.csv --overwrite",
        "convert DATA --out converted.csv --overwrite",
        "inspect DATA",
        "explore DATA --out explored --overwrite",
        "choose DATA --count 20",
        "update RESULT NEW --out updated --overwrite",
        "compare RESULT COPY --out compared --overwrite",
        "rank TABLE --reference analyte --out ranked --overwrite",
        "explain MODEL NEW --out explained --overwrite",
        "drift MODEL NEW --out drifted --overwrite",
        "watch MODEL SCANS --once --out watched.csv --overwrite",
    ):
        yield Case(f"calibrant {command_line.split()[0]}", _make_command_setup(command_line))
    class_command = "fit CLASSES --target analyte --preset quick --jobs 1 --out graded --overwrite"
    yield Case("calibrant fit, classes", _make_command_setup(class_command))
    yield Case("calibrant fit, one class", _make_command_setup(f"{class_command} --genuine high"))
    yield Case("calibrant predict, classes", _make_command_setup("predict CLASS_MODEL NEW"))
    yield Case("calibrant methods", _make_command_setup("methods"), is_scalable=False)
    yield Case(
        "calibrant demo", _make_command_setup("demo --out demo --overwrite"), is_scalable=False
    )


def generate_api_cases() -> Iterator[Case]:
    fit_quick = partial(calibrant.fit, target="analyte", preset="quick", jobs=1)
    yield Case("fit", lambda workload: partial(fit_quick, workload.data))
    yield Case("load", lambda workload: partial(calibrant.load, ensure_model_file(workload)))
    yield Case(
        "predict",
        lambda workload: partial(
            calibrant.load(ensure_model_file(workload)).predict, workload.data
        ),
    )
    yield Case(
        "validate",
        lambda workload: partial(
            calibrant.validate, ensure_model_file(workload), write_new_table(workload)
        ),
    )
    yield Case(
        "transfer",
        lambda workload: partial(
            calibrant.transfer,
            ensure_model_file(workload),
            write_secondary_table(workload),
            primary=workload.csv_path,
        ),
    )
    yield Case("export", lambda workload: partial(calibrant.export, ensure_model_file(workload)))
    yield Case(
        "rank", lambda workload: partial(calibrant.rank, _write_methods_table(workload), "analyte")
    )
    yield Case("fit, classes", lambda workload: partial(fit_quick, write_class_table(workload)))
    yield Case(
        "fit, one class",
        lambda workload: partial(fit_quick, write_class_table(workload), genuine="high"),
    )
    yield Case("explore", lambda workload: partial(calibrant.explore, workload.data))
    yield Case("choose", lambda workload: partial(calibrant.choose, workload.data, 20))
    yield Case(
        "update",
        lambda workload: partial(
            calibrant.update, ensure_result_directory(workload), write_new_table(workload)
        ),
    )
    yield Case(
        "compare",
        lambda workload: partial(
            calibrant.compare, ensure_result_directory(workload), copy_result_directory(workload)
        ),
    )
    for function in (calibrant.explain, calibrant.drift):
        yield Case(
            function.__name__,
            lambda workload, function=function: partial(
                function, ensure_model_file(workload), workload.data
            ),
        )
    yield Case("watch", _prepare_watch)
    yield Case(
        "predict, classes",
        lambda workload: partial(
            calibrant.load(ensure_class_model_file(workload)).predict, workload.data
        ),
    )
    yield Case(
        "fit, with dates and lots",
        lambda workload: partial(
            fit_quick, workload.table.assign(**_make_date_and_lot_columns(workload.n_samples))
        ),
    )


def _prepare_watch(workload: Workload):
    options = {"out": workload.directory / "watched.csv", "once": True, "overwrite": True}
    return partial(
        calibrant.watch, ensure_model_file(workload), write_scan_directory(workload), **options
    )


def _make_date_and_lot_columns(n_samples: int):
    days = np.datetime64("2024-01-01") + np.arange(n_samples) * 20 // n_samples
    return {"date": days.astype(str), "lot": np.arange(n_samples) // 3}
