"""Reading, extending and writing study files."""

import numpy as np
import pytest

from calibrant import CalibrantError
from calibrant.base.registry import ROLES, get_methods
from calibrant.study.design.candidates import build_search_space
from calibrant.study.spec.files import dump_study, list_builtin_studies, load_study
from calibrant.study.spec.steps import Step
from tests.assertions import raises_code
from tests.study.helpers import make_regression_target

# As the first release wrote it. Never edit this: it must open in every later one.
FORMAT_1 = """\
format = 1
seed = 3

[data]
transform = "log"
screens = [{method = "pca", confidence = 0.99}]
splitter = {method = "kennard_stone", test_size = 0.3}

[validation]
scheme = "venetian"
folds = 4

[final]
rule = "best"

[[search]]
pretreatments = [[], ["SNV", {method = "SavitzkyGolay", window = 7, derivative = 1}]]
selections = ["all", {method = "IntervalPLS", mode = "backward"}]
models = ["PLS", {method = "SVR", C = 10.0}]
"""


def load_text(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "study.toml"
    path.write_bytes(text.encode(encoding))
    return load_study(path)


def list_candidates(study, row_count=50, channel_count=100):
    y = np.arange(1.0, row_count + 1)
    return build_search_space(study, make_regression_target(y), y, channel_count).names


def test_search_block_is_cartesian_product(tmp_path):
    candidate_names = list_candidates(load_text(tmp_path, FORMAT_1))
    assert len(candidate_names) == 8
    assert candidate_names[:2] == ["PLS", "SVR(C=10)"]
    assert candidate_names[-1] == (
        "SNV + SavitzkyGolay(window=7, derivative=1) + IntervalPLS(mode=backward) + SVR(C=10)"
    )


@pytest.mark.parametrize(
    "text",
    ["\ufeff" + FORMAT_1, FORMAT_1.replace("\n", "\r\n"), FORMAT_1.upper(), FORMAT_1.lower()],
)
def test_byte_order_mark_newlines_and_case_are_ignored(tmp_path, text):
    assert dump_study(load_text(tmp_path, text)) == dump_study(load_text(tmp_path, FORMAT_1))


@pytest.mark.parametrize(
    "name", [*list_builtin_studies("presets"), *list_builtin_studies("recipes")]
)
def test_dumped_study_round_trips(tmp_path, name):
    study = load_study(name)
    reloaded = load_text(tmp_path, dump_study(study))
    assert dump_study(reloaded) == dump_study(study)
    assert list_candidates(reloaded) == list_candidates(study)


@pytest.mark.parametrize("role", ROLES)
def test_every_method_accepts_its_own_defaults(role):
    for name in get_methods(role):
        assert Step.parse(role, Step.parse(role, name).to_table()).identity == name


def test_extends_replaces_or_adds_to_search():
    block = {"models": "PCR"}
    study = load_study({"extends": "Flax", "paper": {"follow": True}, "search": [block]})
    assert (study.paper.follow, study.paper.practice) == (True, "tune_on_test")
    assert list_candidates(study) == ["PLS", "PCR"]
    added = load_study({"extends": "flax", "add_to_search": True, "search": [block]})
    assert set(list_candidates(added)) == {*list_candidates(load_study("flax")), "PCR"}


def test_blocks_apply_by_size():
    study = load_study(
        {"search": [{"models": "PCR", "max_samples": 50}, {"models": "SVR", "min_samples": 51}]}
    )
    assert (list_candidates(study, 50), list_candidates(study, 51)) == (
        ["PLS", "PCR"],
        ["PLS", "SVR"],
    )


def test_paths_are_relative_to_study_file(tmp_path):
    study = load_text(tmp_path, '[inputs.uv]\nfiles = "uv.csv"')
    assert study.inputs["uv"].files == [str(tmp_path / "uv.csv")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed", "sead", "no setting 'sead'. Did you mean 'seed'"),
        ("folds =", "fodls =", "validation: .*Did you mean 'folds'"),
        ('"venetian"', '"venitian"', "Did you mean 'venetian'"),
        ('"SNV"', '"SVN"', "search #1, pretreatments #2 #1: .*Did you mean 'SNV'"),
        ("window", "windwo", "SavitzkyGolay has no setting 'windwo'. Did you mean 'window'"),
        ("window = 7", 'window = "wide"', "window of SavitzkyGolay must be a number"),
        ('"all"', '{method = "BOSS", n_submodels = 0}', "BOSS cannot use n_submodels=0"),
        ("seed = 3", "seed = " + "[" * 5000 + "]" * 5000, "nested too deeply"),
        ("seed = 3", "seed" + ".a" * 3000 + " = 3", "nested too deeply"),
        ("folds = 4", "folds = 1", "validation: folds must be at least 2, got 1"),
        ("folds = 4", "repeats = 2", "same folds again"),
        ("seed = 3", "seed = 3\nSeed = 4", "set twice"),
        ("seed = 3", 'extends = "qick"', "Did you mean 'quick'"),
        ("seed = 3", "seed = 3,5", "not valid TOML.*line 2"),
        ("format = 1", "format = 2\nnew = 1", "Upgrade calibrant"),
        ("models = [", "# [", "models: this setting is missing"),
    ],
    ids=lambda text: text[:20],
)
def test_invalid_setting_raises_with_location(tmp_path, old, new, message):
    with pytest.raises(CalibrantError, match=f"study.toml.*{message}"):
        load_text(tmp_path, FORMAT_1.replace(old, new))


def test_unreadable_or_unknown_study_raises(tmp_path):
    with raises_code("study_not_utf8"):
        load_text(tmp_path, FORMAT_1, "utf-16")
    with raises_code("study_empty"):
        load_text(tmp_path, "# nothing yet")
    with raises_code("unknown_study", name="margerine") as caught:
        load_study("margerine")
    caught.match("Did you mean 'margarine'")
    with raises_code("study_not_found"):
        load_study("absent.toml")
