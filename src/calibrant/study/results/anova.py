"""Factorial ANOVA of the candidates' errors and ranks, pooled over targets and modes."""

import pandas as pd

from calibrant.data import CalibrantError
from calibrant.evaluate.anova import Anova, anova
from calibrant.study.execute.plan import Plan
from calibrant.study.results.result import TargetResult

_FACTORS = {"inner_cv": "CV scheme", "model": "Regression", "selection": "Selection"}
_SAMPLE_SET_NAMES = {"cv": "cross-validated", "test": "external", "both": "both"}
_Q2, _ERROR, _SRD = "Q²", "RMSECV (% of SD)", "SRD (%)"


def analyse_factors(results: list[TargetResult], plans: list[Plan]) -> dict[str, Anova]:
    """Return an ANOVA, by title, for each set of factors that the study varies."""
    pairs = [
        (result, design)
        for result, plan in zip(results, plans, strict=True)
        if (design := _build_design_table(result, plan)) is not None
    ]
    if not pairs:
        return {}
    metrics = pd.concat(design for _, design in pairs)
    ranks = pd.concat(_build_rank_table(*pair) for pair in pairs)
    largest_set_ranks = ranks[
        ranks["Sample set"]
        == ("both" if "both" in set(ranks["Sample set"]) else _SAMPLE_SET_NAMES["cv"])
    ]
    analyses = [
        *(
            (metrics, response, ["CV scheme", other])
            for response in (_Q2, _ERROR)
            for other in ("Regression", "Selection")
        ),
        (ranks, _SRD, ["Model", "Sample set"]),
        (largest_set_ranks, _SRD, ["Mode", "Regression", "Selection"]),
    ]
    anovas = {}
    for table, response, factors in analyses:
        varied = [factor for factor in factors if table[factor].nunique() > 1]
        try:
            anovas[f"{response} by {' × '.join(varied)}"] = anova(table, response, varied)
        except CalibrantError:
            continue  # The study does not vary these factors.
    return anovas


def _build_design_table(result: TargetResult, plan: Plan) -> pd.DataFrame | None:
    """Return each candidate's factors and responses, or None if the target type has none."""
    names = [candidate.name for candidate in plan.space.candidates if candidate.is_eligible]
    table = result.candidates.set_index("candidate").loc[names].query("error == ''")
    responses = plan.target_data.target_type.scoring.compute_anova_responses(table, result.samples)
    if responses is None:
        return None
    return (
        table[list(_FACTORS)]
        .rename(columns=_FACTORS)
        .assign(
            Mode=result.mode,
            Model=table["model"] + ", " + table["selection"],
            **{_Q2: responses["q2"], _ERROR: responses["relative_rmsecv"]},
        )
    )


def _build_rank_table(result: TargetResult, design: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(
        ranking.folds.melt(var_name="candidate", value_name=_SRD)
        .join(design, on="candidate", how="inner")
        .assign(**{"Sample set": _SAMPLE_SET_NAMES[name]})
        for name, ranking in result.rankings.items()
    )
