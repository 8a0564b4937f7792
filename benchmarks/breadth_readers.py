"""Cases of ``benchmarks.breadth`` for the readers, on files from the test suite's builders."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.io import loadmat, savemat

import calibrant
from benchmarks.breadth_case import Case, Prepare, Workload
from tests.io.builders import (
    SINGLE_SPECTRUM_BUILDERS,
    build_foss,
    build_omnic,
    build_spc,
    build_wdf,
)
from tests.io.exports import WRITERS

_FORMAT_NAMES = {
    "0": "OPUS",
    "spa": "OMNIC",
    "spc": "SPC",
    "uv.spc": "Shimadzu",
    "sp": "PerkinElmer",
    "asd": "ASD",
    "jdx": "JCAMP-DX",
    "csv": "two-column text",
}


def _make_axis_values(workload: Workload):
    return 1000.0 + np.arange(workload.n_variables)


def _prepare_directory_read(label: str, extension: str, build, workload: Workload):
    """Write one file per spectrum with ``build``, and return a function that reads them all."""
    directory = workload.directory / label
    directory.mkdir()
    for index, values in enumerate(workload.data.X.round(6)):
        content = build(_make_axis_values(workload), values)
        (directory / f"scan{index}.{extension}").write_bytes(content)
    return partial(calibrant.read, directory)


def _make_file_read_setup(file_name: str, write, read=calibrant.read) -> Prepare:
    def prepare(workload: Workload):
        path = workload.directory / file_name
        if not path.exists():
            write(workload, path)
        return partial(read, path)

    return prepare


def _make_peer_case(label: str, file_name: str, write, peer_name: str, peer_read) -> Case:
    return Case(
        label,
        _make_file_read_setup(file_name, write),
        peer_name,
        _make_file_read_setup(file_name, write, peer_read),
    )


def generate_reader_cases() -> Iterator[Case]:
    decimal_comma = {"sep": ";", "decimal": ","}
    yield _make_peer_case(
        "CSV",
        "tidy.csv",
        lambda workload, path: workload.table.to_csv(path, index=False),
        "pandas",
        pd.read_csv,
    )
    yield _make_peer_case(
        "CSV, decimal comma",
        "european.csv",
        lambda workload, path: workload.table.to_csv(path, index=False, **decimal_comma),
        "pandas",
        partial(pd.read_csv, **decimal_comma),
    )
    yield _make_peer_case(
        "CSV, spectra in columns",
        "columns.csv",
        lambda workload, path: (
            workload.data.spectra.round(6)
            .set_axis(_make_axis_values(workload), axis=1)
            .T.to_csv(path, index_label="nm")
        ),
        "pandas",
        pd.read_csv,
    )
    yield _make_peer_case(
        "Excel",
        "book.xlsx",
        lambda workload, path: workload.table.to_excel(path, index=False),
        "pandas",
        partial(pd.read_excel, engine="calamine"),
    )
    yield _make_peer_case(
        "MATLAB",
        "matrix.mat",
        lambda workload, path: savemat(
            path, {"X": workload.data.X, "wavelengths": _make_axis_values(workload)}
        ),
        "SciPy",
        loadmat,
    )
    yield _make_peer_case("CSV, long", "long.csv", _write_long_table, "pandas", pd.read_csv)
    for label, file_name, build in (
        ("SPC", "many.spc", build_spc),
        ("OMNIC", "many.spg", build_omnic),
        ("FOSS", "many.nir", build_foss),
        ("Renishaw", "many.wdf", build_wdf),
    ):
        yield Case(
            f"{label}, one file",
            _make_file_read_setup(file_name, partial(_write_multi_spectrum_file, build)),
        )
    for extension, label in _FORMAT_NAMES.items():
        yield Case(
            f"{label}, a file per spectrum",
            partial(_prepare_directory_read, label, extension, SINGLE_SPECTRUM_BUILDERS[extension]),
        )
    for vendor, write in WRITERS.items():
        prepare = partial(
            _prepare_directory_read, vendor, "txt", lambda x, y, write=write: write(x, y).encode()
        )
        yield Case(f"{vendor} exports", prepare)


def _write_long_table(workload: Workload, path) -> None:
    wide_table = (
        workload.data.spectra.round(6).set_axis(_make_axis_values(workload), axis=1).reset_index()
    )
    wide_table.melt(wide_table.columns[0], var_name="nm", value_name="absorbance").to_csv(
        path, index=False
    )


def _write_multi_spectrum_file(build, workload: Workload, path) -> None:
    path.write_bytes(build(_make_axis_values(workload), workload.data.X))
