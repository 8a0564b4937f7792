"""Percent-formatted workbook cells hold fractions, while a limit beside them is text."""

import numpy as np
import pandas as pd
import pytest

import calibrant
from tests.assertions import raises_code

STUDY = {"search": [{"pretreatments": [[]], "models": [{"method": "PLS", "max_components": 3}]}]}


def fit_workbook(directory, text, low, high):
    values = np.linspace(low, high, 30)
    X = np.outer(values / high, np.hanning(20)) + np.random.default_rng(0).normal(1, 0.01, (30, 20))
    ids = [f"s{index}" for index in range(30)]
    spectra = pd.DataFrame(X, columns=range(1000, 1040, 2)).assign(sample=ids)
    path = directory / "references.xlsx"
    pd.DataFrame({"sample": ids, "fat": [text, *values[1:]]}).to_excel(path, index=False)
    return calibrant.fit(spectra, "fat", references=path, study=STUDY, jobs=1)


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [("<5%", 0.05, 0.5), ("<5", 0.05, 0.5), (">50 %", 0.05, 0.5), ("<0.5%", 0.005, 0.2)],
)
def test_fractions_beside_a_limit_in_percent_are_an_error(tmp_path, text, low, high):
    with raises_code("ambiguous_references", name="fat") as caught:
        fit_workbook(tmp_path, text, low, high)
    assert caught.match("Excel stores a cell formatted as")


@pytest.mark.slow
@pytest.mark.parametrize(("text", "low", "high"), [("<0.1%", 0.09, 0.9), ("<5%", 4.9, 40)])
def test_numbers_on_the_scale_of_the_limit_are_fitted(tmp_path, text, low, high):
    assert fit_workbook(tmp_path, text, low, high).target("fat").verdict.usable
