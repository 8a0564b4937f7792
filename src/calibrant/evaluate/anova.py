"""Factorial analysis of variance with type III sums of squares."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtrit
lazy from statsmodels.formula.api import ols
lazy from statsmodels.stats.anova import anova_lm

from calibrant.data import CalibrantError
from calibrant.data.compact_repr import CompactRepr


@dataclass(frozen=True, eq=False)
class Anova(CompactRepr):
    """The result of ``anova``.

    ``terms`` has the columns term, df, sum_sq, F and p. ``omitted`` names the terms that could not
    be estimated. ``mse`` and ``df`` are the residual mean square and its degrees of freedom.
    """

    terms: pd.DataFrame
    omitted: tuple[str, ...]
    mse: float
    df: int
    table: pd.DataFrame
    response: str

    def compute_cell_means(self, *factors: str) -> pd.DataFrame:
        """Return the mean response in each cell of ``factors``, with its 95% limits."""
        cells = self.table.groupby(list(factors), sort=False, observed=True)[self.response]
        mean = cells.mean()
        half_width = stdtrit(self.df, 0.975) * np.sqrt(self.mse / cells.size())
        return pd.DataFrame(
            {"mean": mean, "lower": mean - half_width, "upper": mean + half_width}
        ).reset_index()


def anova(table: pd.DataFrame, response: str, factors: Sequence[str]) -> Anova:
    """Test every factor and interaction, with sum-to-zero coding.

    A term is omitted if it has one level or an empty cell, leaves no residual degrees of freedom,
    or is aliased with earlier terms.

    Parameters
    ----------
    table : pandas.DataFrame
        One row for each observation. Rows with a missing value are ignored.
    response : str
        The numeric column to analyse.
    factors : sequence of str
        The categorical columns.

    Returns
    -------
    Anova
        Its ``terms`` table has the F statistic and the p-value of each term.

    Examples
    --------
    >>> table = pd.DataFrame({"model": list("aabb"), "rmse": [1.0, 1.2, 2.0, 2.2]})
    >>> anova(table, "rmse", ["model"]).terms["F"].round().tolist()
    [50.0]
    """
    table = table[[*factors, response]].dropna()
    # Formulas are evaluated as code, so they see these aliases and never a user's column names.
    aliases = {factor: f"f{index}" for index, factor in enumerate(factors)}
    data = table.astype(dict.fromkeys(factors, str)).rename(columns={**aliases, response: "y"})
    names_by_formula: dict[str, str] = {}
    omitted, fit = [], None
    for term in (t for size in range(len(factors)) for t in combinations(factors, size + 1)):
        name, columns = " × ".join(term), data[[aliases[factor] for factor in term]]
        level_counts = columns.nunique()
        if level_counts.min() > 1 and len(columns.drop_duplicates()) == level_counts.prod():
            formula = ":".join(f"C({alias}, Sum)" for alias in columns)
            model = ols("y ~ " + " + ".join([*names_by_formula, formula]), data)
            if np.linalg.matrix_rank(model.exog) == model.exog.shape[1] < len(data):
                names_by_formula[formula], fit = name, model.fit()
                continue
        omitted.append(name)
    if fit is None or fit.ssr <= 1e-24 * (data["y"] ** 2).sum():
        raise CalibrantError(
            t"An ANOVA of {response} needs a factor with two or more levels, "
            t"and repeated values that differ.",
            code="anova_not_estimable",
        )
    anova_table = anova_lm(fit, typ=3).loc[list(names_by_formula)]
    terms = pd.DataFrame(
        {
            "term": list(names_by_formula.values()),
            "df": anova_table["df"].to_numpy(int),
            "sum_sq": anova_table["sum_sq"].to_numpy(),
            "F": anova_table["F"].to_numpy(),
            "p": anova_table["PR(>F)"].to_numpy(),
        }
    )
    return Anova(terms, tuple(omitted), float(fit.mse_resid), int(fit.df_resid), table, response)
