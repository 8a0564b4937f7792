"""The messages that a Python caller gets: their values, spelling, options and choices."""

import re
from dataclasses import replace

import pytest

import calibrant
from calibrant.data import Option, make_warning
from calibrant.data.formatting import format_number
from tests.assertions import raises_code
from tests.study.helpers import make_dataset, make_mixtures, make_study

X, Y = make_mixtures(60)
IDS = [f"s{row}" for row in range(60)]
DATA = make_dataset(X, IDS, y=Y, set=["cal"] * 40 + ["test"] * 20)
_MAX_COUNT = 3


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    out = tmp_path_factory.mktemp("result")
    return calibrant.fit(DATA, "y", study=make_study(), split="set", jobs=1, out=out)


def test_value_is_named_after_its_argument_or_key():
    cv, rmse, ids = {"r2": 0.5}, 1.2345, ["a"]
    message = make_warning("code", t"{format_number(rmse)} {cv['r2']} {_MAX_COUNT} {len(ids)}")
    assert message.values == {"rmse": "1.23", "r2": 0.5, "max_count": 3, "ids_count": 1}


@pytest.mark.slow
def test_verdict_templates_hold_no_figures(result):
    target = result.target()
    assert target.headline.values["r2"] == target.cv["r2"]
    assert target.headline.values["rmse"] == format_number(target.cv["rmse"])
    assert "dummy_comparison" in [message.code for message in target.findings]
    for message in (target.headline, *target.findings):
        assert not re.search(r"\d\.\d", message.template), message.template


def test_descriptions_spell_options_for_each_front_end(result):
    warning = make_warning("code", t"Use {Option('exclude')}.")
    target = result.target().extend("update", warnings=[warning])
    description = replace(result, targets=[target]).describe()
    assert "  Watch: Use `exclude`." in description
    assert "  Watch: Use --exclude." in description.format_for_cli()
    description = calibrant.inspect(X).describe()
    assert "Targets     none (`references`)" in description
    assert "Targets     none (--references)" in description.format_for_cli()


@pytest.mark.parametrize(
    ("option", "value", "code", "choice"),
    [("kind", "clas", "invalid_choice", "class"), ("preset", "quik", "unknown_study", "quick")],
)
def test_invalid_choice_has_option_and_choices(option, value, code, choice):
    with raises_code(code) as caught:
        calibrant.fit(DATA, "y", jobs=1, **{option: value})
    assert caught.value.option == option and choice in caught.value.choices


def test_invalid_transfer_method_has_option_and_choices(result):
    with raises_code("invalid_choice") as caught:
        calibrant.transfer(result.model, DATA, method="pdss")
    assert caught.value.option == "method" and "pds" in caught.value.choices


@pytest.mark.parametrize("limits", [30, (1, 2, 3), ("1", 2)])
def test_spec_must_be_a_pair_of_numbers(result, limits):
    with raises_code("invalid_spec_syntax", name="y"):
        result.model.predict(DATA, spec={"y": limits})


def test_result_is_not_a_model(result):
    directory = result.output_directories[0]
    with raises_code("not_a_model", model_file=directory / "model.calibrant"):
        calibrant.load(directory)
    with raises_code("not_a_model", model_file=directory / "model.calibrant"):
        calibrant.predict(str(directory), DATA)
    with raises_code("not_a_model", type_name="FitResult"):
        calibrant.predict(result, DATA)


def test_jobs_must_be_an_integer():
    with raises_code("invalid_parameter_type", jobs="'1'"):
        calibrant.fit(DATA, "y", jobs="1")


@pytest.mark.parametrize(
    ("study", "expected"),
    [
        ({"seed": -1}, "The study: seed must be at least 0, got -1."),
        ({"reading": {"sheet": [1]}}, "sheet must be true or false or a whole number or text"),
        (
            {"search": {"models": {"method": "PLSDA", "n_components": "eight"}}},
            "n_components of PLSDA must be a whole number, got 'eight'.",
        ),
    ],
)
def test_invalid_setting_states_its_requirement(study, expected):
    with pytest.raises(calibrant.CalibrantError, match=re.escape(expected)):
        calibrant.fit(DATA, "y", study=study)
