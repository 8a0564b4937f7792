"""Class predictions: resolving claimed labels, and combining scans by majority vote."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import CalibrantError, Dataset, format_list
from calibrant.data.labels import encode_labels, normalize_label
from calibrant.data.messages import Option
from calibrant.data.name_matching import require_name
from calibrant.model.classifier import LabelModel
from calibrant.model.predictor import Predictor

_STATUS_SEVERITY = {"ok": 0, "warning": 1, "outlier": 2}


def resolve_claims(
    claimed: str, targets: Mapping[str, Predictor], data: Dataset
) -> tuple[LabelModel, NDArray[Any]]:
    """Return the class model to check, and the label that each row of ``data`` claims.

    ``claimed`` is a column name or one class for all rows. It needs the prefix ``TARGET=`` if the
    model has several class targets.
    """
    models = {name: target for name, target in targets.items() if isinstance(target, LabelModel)}
    if len(models) == 1:
        (model,) = models.values()
        claimed = claimed.removeprefix(f"{model.name}=")
    elif models and "=" in claimed:
        name, claimed = claimed.split("=", 1)
        model = models[require_name(name, models, "The model", "class target")]
    else:
        hint = t"Write TARGET={claimed}, with one of {format_list(models)}."
        raise CalibrantError(
            t"{Option('claimed')} checks one class target. "
            t"{hint if models else 'This model has none.'}",
            code="claim_target_required",
            option="claimed",
        )
    if claimed in data.table:
        cells = data.labels(claimed)
        return model, np.where([bool(normalize_label(cell)) for cell in cells], cells, "")
    labels = np.full(len(data), claimed, object)
    if (encode_labels(labels, model.classes) >= 0).all():
        return model, labels
    if np.isnan(data.X).all():  # files that could not be read
        return model, np.full(len(data), "", object)
    raise CalibrantError(
        t"'{claimed}' is neither a column of {data.source} ({format_list(data.table.frame)}) nor a "
        t"class of the model ({format_list(model.classes)}). "
        t"Give one of those to {Option('claimed')}.",
        code="unknown_claim",
        option="claimed",
    )


def aggregate_labels(scans: pd.DataFrame, sample_codes: pd.Series) -> pd.DataFrame:
    """Return each sample's most frequent prediction. A tie goes to the more severe status."""
    has_prediction = scans["predicted"].notna()
    vote_keys = [sample_codes, scans["predicted"].fillna(""), scans["status"] == "outlier"]
    votes = has_prediction.groupby(vote_keys).transform("sum")
    ranked = pd.DataFrame(
        {"votes": votes, "severity": scans["status"].map(_STATUS_SEVERITY), "sample": sample_codes}
    )
    selected_rows = ranked.sort_values(
        ["sample", "votes", "severity"], ascending=[True, False, False]
    )
    selected_rows = selected_rows.drop_duplicates("sample").index
    table = scans.loc[selected_rows].reset_index(drop=True)
    for column in ("probability", "distance"):
        table[column] = scans[column].groupby(vote_keys).transform("mean")[selected_rows].to_numpy()
    table["n_scans"] = has_prediction.groupby(sample_codes).sum().to_numpy()
    scan_counts, votes = (
        sample_codes.groupby(sample_codes).size().to_numpy(),
        votes[selected_rows].to_numpy(),
    )
    for row in np.flatnonzero((votes < scan_counts) & (votes > 0)):
        text = f"only {votes[row]} of its {scan_counts[row]} scans give this answer"
        table.loc[row, "reason"] = "; ".join(filter(None, [table.loc[row, "reason"], text]))
        table.loc[row, "status"] = max(
            table.loc[row, "status"], "warning", key=_STATUS_SEVERITY.__getitem__
        )
    if "claim" in scans:
        table.loc[(scans["claim"].groupby(sample_codes).nunique() > 1).to_numpy(), "claim"] = (
            "undecided"
        )
    return table
