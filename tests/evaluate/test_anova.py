import numpy as np
import pandas as pd
import pytest
from scipy import stats

from calibrant.evaluate.anova import anova
from tests.assertions import raises_code

CELLS = {
    ("PLS", "all"): [3.25, 2.99, 1.72],
    ("PLS", "interval"): [1.59, 1.29, 1.92],
    ("PLS", "ga"): [5.27, 1.52, 2.25],
    ("PCR", "all"): [6.6, 2.78],
    ("PCR", "interval"): [4.55, 2.93],
    ("PCR", "ga"): [3.06, 2.56, 3.35],
    ("SVR", "all"): [3.84, 3.09, 3.79],
    ("SVR", "interval"): [7.27, 3.4, 4.02],
    ("SVR", "ga"): [4.99, 3.63, 4.35],
}
TABLE = pd.DataFrame(
    [(*cell, value) for cell, values in CELLS.items() for value in values],
    columns=["method", "selection", "value"],
)


def test_unbalanced_table_matches_r():
    terms = anova(TABLE, "value", ["method", "selection"]).terms
    assert terms["term"].tolist() == ["method", "selection", "method × selection"]
    np.testing.assert_allclose(terms["F"], [4.616573022074, 0.06720035991233, 1.311494475655], 1e-9)
    np.testing.assert_allclose(terms["p"], [0.0261329628325, 0.935270312155, 0.307808946169], 1e-9)


def test_cell_limits_use_the_pooled_error():
    first = (
        anova(TABLE, "value", ["method", "selection"])
        .compute_cell_means("method", "selection")
        .iloc[0]
    )
    mse = sum(np.var(values) * len(values) for values in CELLS.values()) / 16
    assert first["upper"] == pytest.approx(7.96 / 3 + stats.t.ppf(0.975, 16) * np.sqrt(mse / 3))


def test_inestimable_terms_are_omitted_and_named():
    table = TABLE.query("method != 'PCR' or selection != 'ga'").assign(mode="one")
    actual = anova(table, "value", ["method", "selection", "mode"])
    assert actual.terms["term"].tolist() == ["method", "selection"]
    assert {"mode", "method × selection"} <= set(actual.omitted)


def test_column_names_are_never_evaluated():
    table = TABLE.rename(columns={"method": "1 / 0", "selection": "y", "value": "Q² (%)"})
    assert anova(table, "Q² (%)", ["1 / 0", "y"]).terms["F"][0] == pytest.approx(4.616573022074)


def test_anova_rejects_single_level_factor():
    with raises_code("anova_not_estimable", response="value"):
        anova(TABLE.assign(method="PLS"), "value", ["method"])
