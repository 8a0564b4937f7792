import csv
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from calibrant import Axis, Dataset, read
from calibrant.io import tidy_table, write_csv
from calibrant.io.csv_escaping import escape_formula, unescape_formula
from calibrant.io.write import write_atomically

FORMULAS = ["=1+1", "@SUM(A1)", "+A1", "-2+3", "'=quoted", "a;=1+1", '=HYPERLINK("x","y")']


@pytest.mark.slow
@given(st.text("=+-@'\";\t\n 1a", max_size=8))
def test_formula_escaping_round_trips(text):
    assert unescape_formula(escape_formula(text)) == text


def test_written_cells_are_escaped_and_read_back_exactly(tmp_path):
    path, lab = tmp_path / "out.csv", tmp_path / "lab.csv"
    X = np.random.default_rng(0).normal(size=(len(FORMULAS), 3))
    columns = pd.DataFrame({"=lot": FORMULAS, "shift": "-1.5"})
    write_csv(
        tidy_table(Dataset(X, Axis([-2, 0, 2], "cm-1"), FORMULAS, columns, "intensity")), path
    )
    write_csv(pd.DataFrame({"sample": FORMULAS[::-1], "fat": range(len(FORMULAS))}), lab)
    for separator in ",;":
        rows = csv.reader(path.read_text().splitlines()[1:], delimiter=separator)
        assert not [c for row in rows for c in row if re.match(r"[=@+]|-\d+\+", c)]
    data = read(path, references=lab)
    assert list(data.ids) == list(data.labels("=lot")) == FORMULAS
    assert_array_equal(data.X, X)
    assert_array_equal(data.reference("fat"), np.arange(len(FORMULAS))[::-1])
    assert_array_equal(data.reference("shift"), -1.5)
    assert (data.axis.labels, data.quantity) == (["-2 cm-1", "0 cm-1", "2 cm-1"], "intensity")


def test_index_only_axis_round_trips(tmp_path):
    write_csv(
        tidy_table(Dataset(np.eye(3), Axis.from_width(3), ["1", "2", "3"])), tmp_path / "a.csv"
    )
    data = read(tmp_path / "a.csv")
    assert data.axis.bare
    assert_array_equal(data.X, np.eye(3))


def test_each_file_read_or_written_is_logged(save, tmp_path, caplog):
    spectra, lab = save("sample,900,902\nA,1,2\n"), save("sample,fat\nA,3\n", "lab.csv")
    output_path = tmp_path / "out.csv"
    with caplog.at_level("INFO", "calibrant.io"):
        write_csv(tidy_table(read(spectra, references=lab)), output_path)
    assert caplog.messages == [f"Reading {lab}", f"Reading {spectra}", f"Wrote {output_path}"]


def test_failed_write_keeps_the_existing_file(save, tmp_path):
    path = save("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]
