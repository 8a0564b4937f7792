"""The section on the final model, and candidate tables that all target types share."""

import pandas as pd

from calibrant.data.formatting import UNDEFINED, format_count
from calibrant.data.messages import join_messages, make_info
from calibrant.report.page.blocks import Section, Table, Text
from calibrant.study.results.result import TargetResult

_MAX_TABLE_ROWS = 10


def get_ranked_candidates(target: TargetResult) -> pd.DataFrame:
    """Return the candidates that did not fail, best first, indexed by rank from 1."""
    table = target.candidates[target.candidates["error"] == ""]
    return table.set_axis(range(1, len(table) + 1))


def format_integer(value: float) -> str:
    return UNDEFINED if pd.isna(value) else f"{value:,.0f}"


def build_final_model_section(target: TargetResult, closing_text: str = "") -> Section:
    """Return the section that lists the final model's members, followed by ``closing_text``."""
    members = (
        get_ranked_candidates(target).query("weight > 0").sort_values("weight", ascending=False)
    )
    weights = members["weight"] / members["weight"].sum()
    table = {
        "Candidate": members["candidate"],
        "Weight": weights.map("{:.1%}".format),
        "Variables": members["n_variables"].map(format_integer),
        "Settings": members["settings"],
    }
    introduction = (
        f"The saved model is a weighted average of {len(members)} candidates."
        if len(members) > 1
        else "The saved model is a single candidate."
    )
    model_notes = getattr(target.model, "notes", ())
    return Section(
        "The model",
        [
            Text(make_info("final_model", join_messages([introduction, *model_notes]))),
            Table(
                pd.DataFrame(table).head(_MAX_TABLE_ROWS),
                note=_describe_omitted_weights(weights.iloc[_MAX_TABLE_ROWS:]),
            ),
            Text(closing_text) if closing_text else None,
        ],
    )


def build_failure_table(target: TargetResult) -> Table | None:
    failed = target.candidates[target.candidates["error"] != ""]
    if failed.empty:
        return None
    table = failed[["candidate", "error"]].set_axis(["Candidate", "Reason"], axis=1)
    return Table(table, f"{format_count(len(table), 'candidate')} failed", collapsed=len(table) > 5)


def _describe_omitted_weights(weights: pd.Series) -> str:
    if weights.empty:
        return ""
    candidates = format_count(len(weights), "candidate")
    return f"The other {candidates} hold {weights.sum():.1%} of the weight."
