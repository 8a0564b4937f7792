"""The reader and writer of summary.json, and the order of a verdict's messages."""

import json
import math

import pytest

from calibrant import fit
from calibrant.data.messages import make_info, make_warning
from calibrant.study.results.summary import (
    SUMMARY_FILE,
    SUMMARY_FORMAT,
    read_summary,
    write_summary,
)
from tests.assertions import get_codes, raises_code
from tests.study.helpers import make_dataset, make_mixtures, make_study


@pytest.fixture(scope="module")
def two_mode_study_result():
    X, y = make_mixtures()
    y[5] += 2
    data = make_dataset(X, y=y, set=["cal"] * 30 + ["test"] * 10)
    settings = make_study(validation={"permutations": 2})
    inputs = {"nir": data, "uv": data.take(slice(1, None))}
    return fit(inputs=inputs, target="y", split="set", study=settings, follow_paper=True, jobs=1)


@pytest.fixture
def summary_json(two_mode_study_result):
    return two_mode_study_result.build_summary(["report.html"]).to_json()


def write_and_read_summary(summary_json, directory):
    (directory / SUMMARY_FILE).write_text(json.dumps(summary_json), "utf-8")
    return read_summary(directory)


def drop_versioned_format_keys(value):
    """Return ``value`` without the keys that files without a format lack."""
    if not isinstance(value, dict):
        return value
    return {
        key: drop_versioned_format_keys(item)
        for key, item in value.items()
        if key not in ("format", "messages")
    }


@pytest.mark.slow
def test_summary_round_trips_with_message_records(two_mode_study_result, summary_json, tmp_path):
    write_summary(two_mode_study_result.build_summary(["report.html"]), tmp_path)
    summary = read_summary(tmp_path)
    assert summary.to_json() == summary_json
    assert list(summary.modes) == ["nir", "uv"]
    actual, expected = summary.modes["uv"]["y"], two_mode_study_result.target(mode="uv").summary
    assert (actual.cv, actual.verdict) == (expected.cv, expected.verdict)
    assert actual.paper_note == expected.paper_note
    warnings = {warning.code: warning for warning in actual.verdict.concerns}
    assert "s5" in warnings["outlier_candidates"].values["samples"].ids


@pytest.mark.slow
def test_stored_sentences_spell_options_as_flags(summary_json):
    assert any(
        "--exclude leaves" in text for text in summary_json["targets"]["y"]["verdict"]["concerns"]
    )


def test_file_without_format_keeps_every_key_and_sentence(summary_json, tmp_path):
    summary = write_and_read_summary(drop_versioned_format_keys(summary_json), tmp_path)
    assert drop_versioned_format_keys(summary.to_json()) == drop_versioned_format_keys(summary_json)


def test_first_release_defaults_are_filled_in(summary_json, tmp_path):
    summary_json = drop_versioned_format_keys(summary_json)
    del summary_json["inputs"]
    entry = summary_json["targets"]["y"]
    for key in ("kind", "unit", "pls_model", "groups_found", "set_aside", "held_out_levels"):
        del entry[key]
    del entry["verdict"]["grade"]
    entry["verdict"]["usable"] = False
    target = write_and_read_summary(summary_json, tmp_path).modes["main"]["y"]
    assert (target.kind, target.unit, target.grade) == ("quantity", "", "unusable")


def test_null_metric_is_read_as_nan(summary_json, tmp_path):
    summary_json["inputs"]["nir"]["targets"]["y"]["cv"]["r2"] = None
    assert math.isnan(write_and_read_summary(summary_json, tmp_path).targets["y"].cv["r2"])


def test_newer_format_raises(tmp_path):
    with raises_code("summary_format_too_new", file_format=SUMMARY_FORMAT + 1):
        write_and_read_summary({"format": SUMMARY_FORMAT + 1}, tmp_path)


@pytest.mark.parametrize("key", ["cv", "verdict", "protocol"])
def test_missing_key_raises(summary_json, tmp_path, key):
    del summary_json["inputs"]["nir"]["targets"]["y"][key]
    with raises_code("no_result"):
        write_and_read_summary(summary_json, tmp_path)


@pytest.mark.parametrize("damaged", [[], {}, {"format": "new"}, None])
def test_other_json_raises(tmp_path, damaged):
    with raises_code("no_result"):
        write_and_read_summary(damaged, tmp_path)


def test_messages_of_update_and_previous_run_come_first(two_mode_study_result):
    target = two_mode_study_result.target()
    extended = target.extend(
        "update", findings=[make_info("a", "A.")], warnings=[make_warning("b", "B.")]
    ).extend("previous_run", warnings=[make_warning("c", "C.")], metrics={"before": {"n": 3}})
    assert get_codes(extended.verdict.findings) == ["a", *get_codes(target.verdict.findings)]
    assert get_codes(extended.verdict.concerns) == ["b", "c", *get_codes(target.verdict.concerns)]
    assert extended.scores == target.scores | {"before": {"n": 3}}
