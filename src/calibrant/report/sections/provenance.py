"""The audit trail of a model: its standards checklist and its provenance."""

from typing import Any

import pandas as pd

from calibrant.data.formatting import format_count
from calibrant.model import Calibration
from calibrant.model.provenance import describe_parent_model
from calibrant.report.page.blocks import Code, DefinitionList, Section, Table


def build_checklist_table(checks: pd.DataFrame, title: str = "") -> Table:
    columns = ["standard", "check", "value", "limit", "outcome", "note"]
    return Table(
        checks[columns].rename(columns=str.capitalize),
        title,
        "Computed after public descriptions of these standards. This is not a certification.",
        badge_columns=["Outcome"],
    )


def build_provenance_section(record: dict[str, Any]) -> Section:
    """Return the section on a provenance ``record``, with every excluded sample."""
    versions = record.get("versions", {})
    entries = {
        "Created": record.get("created"),
        "Data": record.get("source"),
        "SHA-256 of the data": record.get("data_hash"),
        "Update of": describe_parent_model(record),
        "Software": ", ".join(f"{name} {version}" for name, version in versions.items()),
    }
    exclusions = pd.DataFrame(record.get("left_out", []), columns=["sample", "target", "reason"])
    # Thousands of samples can lack one reference, so each reason gets one row.
    by_reason = exclusions.fillna("").groupby(["target", "reason"], sort=False)["sample"]
    names = by_reason.agg(lambda samples: ", ".join(dict.fromkeys(samples)))
    table = names.rename("samples").reset_index().rename(columns=str.capitalize)
    sample_count = exclusions["sample"].nunique()
    entries["Left out"] = (
        format_count(sample_count, "sample") + ", listed below" if sample_count else "No samples"
    )
    return Section(
        "Provenance",
        [
            DefinitionList({name: value for name, value in entries.items() if value}),
            Table(table, "Samples left out", collapsed=sample_count > 100)
            if sample_count
            else None,
            Code("Every setting of the study", record["study"]) if record.get("study") else None,
        ],
    )


def get_model_identity(model: Calibration) -> dict[str, str]:
    """Return the file name and the checksum of ``model``, by their labels in a report."""
    return {"Model file": str(model.file or "not saved"), "SHA-256 of the model": model.checksum}
