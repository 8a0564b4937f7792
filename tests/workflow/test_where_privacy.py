"""A result fitted with ``where`` must not name the rows or files that it dropped."""

import zipfile

import numpy as np
import pandas as pd
import pytest

import calibrant

pytestmark = pytest.mark.slow

STUDY = {"search": [{"pretreatments": [[]], "models": [{"method": "PLS", "max_components": 3}]}]}
OPTIONS = {"where": {"customer": "Acme"}, "study": STUDY, "jobs": 1}


def make_table(customer, start=0, row_count=30):
    rng = np.random.default_rng([start, len(customer)])
    fat = rng.uniform(5, 40, row_count).round(1)
    X = np.outer(fat, np.hanning(20)) / 40 + rng.normal(1, 0.01, (row_count, 20))
    ids = [f"{customer}{index:03}" for index in range(start, start + row_count)]
    labels = pd.DataFrame({"sample": ids, "customer": customer, "fat": fat.astype(str)})
    return labels.join(pd.DataFrame(X, columns=range(1000, 1040, 2)))


def write_tables(directory, start=0):
    paths = [directory / f"{customer}_{start}.csv" for customer in ("Acme", "Zorblax")]
    for path in paths:
        table = make_table(path.stem.split("_")[0], start)
        if "Zorblax" in path.name:
            table.iloc[3, -1] = np.nan
        table.to_csv(path, index=False)
    return paths


def find_files_with_private_data(directory):
    leaks = []
    for path in directory.iterdir():
        contents = [path.read_bytes()]
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                contents = [archive.read(name) for name in archive.namelist()]
        if any(b"zorblax" in content.lower() for content in contents):
            leaks.append(path.name)
    return leaks


@pytest.mark.parametrize("customers", [("Acme", "Zorblax"), ("Acme",)])
def test_notes_on_a_shared_reference_table_are_saved_as_a_count(tmp_path, customers):
    spectra = pd.concat(map(make_table, customers)).drop(columns="fat")
    references = pd.concat(map(make_table, ("Acme", "Zorblax")))[["sample", "fat"]]
    references.iloc[-1, 1] = "pending"
    out = tmp_path / "result"
    result = calibrant.fit(spectra, "fat", references=references, out=out, **OPTIONS)
    assert find_files_with_private_data(out) == []
    (note,) = result.notes
    assert (note.code, note.values["note_count"]) == ("notes_redacted", "1 note")


def test_fit_and_update_omit_dropped_files_and_still_read_corrections(tmp_path):
    paths = write_tables(tmp_path)
    calibrant.fit(paths, "fat", exclude="Zorblax001", out=tmp_path / "first", **OPTIONS)
    assert find_files_with_private_data(tmp_path / "first") == []

    table = pd.read_csv(paths[0])
    table.loc[0, "fat"] += 0.1
    table.to_csv(paths[0], index=False)
    new_paths = write_tables(tmp_path, start=100)
    updated = calibrant.update(tmp_path / "first", new_paths, jobs=1, out=tmp_path / "second")
    assert find_files_with_private_data(tmp_path / "second") == []
    assert updated.record["source"] == "Acme_0.csv, Acme_100.csv"
    assert updated.record["parent"]["n_corrected"] == 1


def test_study_file_omits_dropped_input_files(tmp_path):
    study = STUDY | {"inputs": {"nir": {"files": list(map(str, write_tables(tmp_path)))}}}
    calibrant.fit(target="fat", out=tmp_path / "result", **OPTIONS | {"study": study})
    assert find_files_with_private_data(tmp_path / "result") == []


def test_update_works_if_the_selected_file_cannot_be_read_alone(tmp_path):
    paths = write_tables(tmp_path)
    options = OPTIONS | {"where": {"file": paths[0].name}}
    calibrant.fit(paths, "fat", out=tmp_path / "first", **options)
    updated = calibrant.update(tmp_path / "first", make_table("Acme", 100), jobs=1)
    assert find_files_with_private_data(tmp_path / "first") == []
    assert updated.record["parent"]["n_added"] == 30
