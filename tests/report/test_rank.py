import pandas as pd
import pytest
from typer.testing import CliRunner

import calibrant
from calibrant.cli.app import app
from tests.assertions import raises_code
from tests.report.browser import MARKUP_STRINGS, find_empty_plots, open_page

TABLE = "sample,lab,near,far\na,1,1.1,4\nb,2,2.2,3\nc,3,2.9,2\nd,4,4.3,1\n"


def run_rank(directory, text, *options, reference="lab"):
    path = directory / "table.csv"
    path.write_text(text, encoding="utf-8")
    arguments = ["rank", str(path), "--reference", reference, "--out", str(directory / "out")]
    return CliRunner().invoke(app, [*arguments, *options])


@pytest.mark.parametrize("text", [TABLE, TABLE.replace(",", ";").replace(".", ",")])
def test_rank_command_writes_srd_table(tmp_path, text):
    assert run_rank(tmp_path, text).exit_code == 0
    table = pd.read_csv(tmp_path / "out/ranking.csv")
    assert table[["column", "srd_percent"]].to_numpy().tolist() == [["near", 0], ["far", 100]]


def test_existing_output_requires_overwrite(tmp_path):
    run_rank(tmp_path, TABLE)
    second_run = run_rank(tmp_path, TABLE, reference="far")
    assert (second_run.exit_code, "--overwrite" in second_run.stderr) == (2, True)
    assert run_rank(tmp_path, TABLE, "--overwrite").exit_code == 0


def test_incomplete_rows_are_excluded_and_reported(tmp_path):
    result = run_rank(tmp_path, TABLE + "e,5,<0.05,9\n")
    assert "left out: 5" in result.stderr
    assert pd.read_csv(tmp_path / "out/ranking.csv")["srd_percent"].tolist() == [0, 100]


def test_row_number_column_is_excluded_from_consensus():
    table = pd.DataFrame({"run": [1, 2, 3], "a": [0.3, 0.2, 0.1], "b": [0.5, 0.3, 0.2]})
    ranked = calibrant.rank(table, "mean")
    assert ranked.table[["column", "srd"]].to_numpy().tolist() == [["a", 0], ["b", 0]]
    assert "'run'" in ranked.notes[0]
    assert len(ranked.build_figure().data) == 3


def test_column_named_mean_takes_precedence_over_consensus():
    table = pd.DataFrame({"a": [5, 1, 9], "Mean": [2, 3, 1]})
    assert calibrant.rank(table, "mean").table["srd_percent"].tolist() == [100]


def test_srd_matches_published_example(shared):
    ranked = calibrant.rank(shared / "reference/srd/srdpy_input.csv", "mean")
    expected = pd.read_csv(shared / "reference/srd/srdpy_expected_srd.csv", index_col=0)
    assert ranked.ranking.table["srd_percent"].to_dict() == pytest.approx(
        expected["srd_percent"].to_dict(), abs=1e-6
    )


@pytest.mark.parametrize(
    ("text", "reference", "options", "code"),
    [
        (TABLE, "sample", {}, "non_numeric_reference"),
        (TABLE, "lab", {"folds": 9}, "folds_out_of_range"),
        (TABLE, "lab", {"unit": "nm"}, "unsupported_read_option"),
        ("lab,a\n1,2\n2,3\n", "lab", {}, "too_few_rows"),
        ("lab,a\n1,2\n1,3\n1,5\n", "lab", {}, "constant_reference"),
        ("lab,a\n1,x\n2,y\n3,z\n", "lab", {}, "too_few_columns"),
    ],
)
def test_invalid_input_is_rejected_without_output(tmp_path, text, reference, options, code):
    (path := tmp_path / "table.csv").write_text(text, encoding="utf-8")
    with raises_code(code):
        calibrant.rank(path, reference, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("reference", "options", "expected_text"),
    [("labs", [], "Did you mean 'lab'"), ("lab", ["--unit", "nm"], "--unit")],
)
def test_rank_command_prints_hint_and_exits_with_2(tmp_path, reference, options, expected_text):
    result = run_rank(tmp_path, TABLE, *options, reference=reference)
    assert result.exit_code == 2
    assert expected_text in result.stderr


@pytest.mark.slow
def test_column_names_are_escaped(tmp_path):
    names = [*MARKUP_STRINGS, "=1+1"]
    table = pd.DataFrame({name: [3, 1, 4, 1, 5, 9 - 2 * i] for i, name in enumerate(names)})
    calibrant.rank(table, "median", out=tmp_path)
    assert "\n=1+1" not in (tmp_path / "ranking.csv").read_text()
    with open_page(tmp_path / "ranking.html") as page:
        assert not find_empty_plots(page)
        ticks = page.locator(".plot .ytick text").all_text_contents()
        assert {tick.removesuffix(" ~") for tick in ticks} == set(names)
        assert set(page.locator("td:first-child").all_text_contents()) == set(names)
