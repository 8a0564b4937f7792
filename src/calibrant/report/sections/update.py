"""The comparison of an updated model with its parent."""

import pandas as pd

from calibrant.report.page.blocks import Section, Table
from calibrant.study.results.result import TargetResult
from calibrant.targets.registry import create_evaluator

_SET_TITLES = {"new": "New samples", "earlier": "Earlier samples", "test": "Test set"}
_COLUMN_TITLES = {
    "n": "Number",
    "earlier": "Earlier model",
    "corrected": "Earlier model, bias corrected",
    "updated": "Updated model",
}


def build_update_section(target: TargetResult) -> Section:
    if target.update is None:
        return Section("", [])
    errors = (
        target.update[list(_COLUMN_TITLES)].rename(columns=_COLUMN_TITLES).dropna(axis=1, how="all")
    )
    table = pd.concat([target.update["samples"].map(_SET_TITLES).rename("Samples"), errors], axis=1)
    note = (
        "No model saw the samples that it is judged on. That holds for the bias and the choice of "
        "a weight too. A few new samples give only a rough figure."
    )
    title = f"{create_evaluator(target.model, target.unit).error_title} before and after"
    return Section("The update", [Table(table, title, note)])
