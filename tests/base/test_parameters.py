import inspect

import numpy as np
import pytest

from calibrant.base import Regressor
from calibrant.base.parameters import check_parameters, parameters, parse_parameter, within
from calibrant.preprocess import SNV, Baseline, Resample, SavitzkyGolay
from calibrant.regress import LSSVR, PLS, BandRidge, VMDEnsemble
from calibrant.select import BOSS
from calibrant.split import SortedFolds
from tests.assertions import raises_code


@pytest.mark.parametrize(
    ("cls", "name", "value", "expected"),
    [
        (BOSS, "n_submodels", 0, "a whole number of at least 1"),
        (BOSS, "n_submodels", None, "a whole number of at least 1"),
        (BOSS, "best_share", np.nan, "a number from 0 to 1"),
        (PLS, "n_components", 2.5, "a whole number of at least 1"),
        (PLS, "n_components", [2], "a whole number of at least 1"),
        (Baseline, "asymmetry", 1, "a number above 0 and below 1"),
        (SavitzkyGolay, "window", "11", "a number above 0"),
        (LSSVR, "width", [1, np.inf], "a number above 0, or a list"),
        (BandRidge, "bands", 8, "a list of whole numbers of at least 1"),
        (BandRidge, "bands", [], "a list of whole numbers of at least 1"),
        (VMDEnsemble, "widths", [1, -1], "a list of numbers above 0"),
    ],
)
def test_check_and_fit_reject_value_out_of_range(cls, name, value, expected):
    values = {"method": cls.__name__, "name": name, "value": repr(value), "expected": expected}
    with raises_code("parameter_out_of_range", **values):
        check_parameters(cls, {name: value})
    with raises_code("parameter_out_of_range", **values):
        cls(**{name: value}).fit(np.eye(8), np.arange(8))


@pytest.mark.parametrize(
    ("cls", "settings", "text"),
    [
        (PLS, {"rule": "minimun"}, "Did you mean 'minimum'"),
        (Resample, {"unit": "mm"}, "Resample's unit cannot be 'mm'"),
    ],
)
def test_check_and_fit_reject_unknown_choice(cls, settings, text):
    with raises_code("invalid_choice") as check_error:
        check_parameters(cls, settings)
    with raises_code("invalid_choice") as fit_error:
        cls(**settings).fit(np.eye(8), np.arange(8))
    assert text in str(check_error.value)
    assert text in str(fit_error.value)


@pytest.mark.parametrize(
    ("cls", "name", "value", "expected"),
    [
        (PLS, "n_components", "3", 3),
        (PLS, "n_components", "Auto", None),
        (Baseline, "algorithm", "arPLS", "arpls"),
    ],
)
def test_parse_parameter_converts_text(cls, name, value, expected):
    assert parse_parameter(cls, name, value, method_name=cls.__name__) == expected


def test_parse_parameter_checks_type_and_range():
    with raises_code("invalid_parameter_type", method_name="PLS", name="n_components"):
        parse_parameter(PLS, "n_components", "many", method_name="PLS")
    with raises_code("parameter_out_of_range", name="n_components"):
        parse_parameter(PLS, "n_components", 0, method_name="PLS")


@pytest.mark.parametrize(
    ("cls", "settings"),
    [
        (PLS, {"n_components": np.int64(3), "cv": [0, 1]}),
        (PLS, {"n_components": None}),
        (LSSVR, {"width": np.logspace(0, 2, 3), "regularisation": (1, 2)}),
        (Resample, {"unit": None}),
        (SNV, {}),
        (SortedFolds, {"n_splits": 3}),
        (len, {"anything": -1}),
    ],
)
def test_valid_and_undeclared_parameters_are_accepted(cls, settings):
    assert check_parameters(cls, settings) is None


def test_string_annotations_are_resolved():
    @parameters
    class CustomRegressor(Regressor):
        count: "int | None" = within(None, 1)  # noqa: UP037

    check_parameters(CustomRegressor, {"count": None})
    with raises_code("parameter_out_of_range", expected="a whole number of at least 1"):
        check_parameters(CustomRegressor, {"count": 1.5})


def test_leading_parameters_are_positional():
    assert SavitzkyGolay(7, 3, 1).get_params() == {"window": 7, "order": 3, "derivative": 1}
    kinds = [p.kind for p in inspect.signature(BandRidge).parameters.values()]
    assert [kind == inspect.Parameter.KEYWORD_ONLY for kind in kinds] == [False] + [True] * 6
