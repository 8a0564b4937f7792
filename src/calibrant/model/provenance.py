"""Provenance: the data and software versions that produced a model or a report."""

import hashlib
import json
import platform
import tomllib
from collections import Counter
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
lazy import tomli_w

from calibrant.data import Dataset

_PACKAGES = ("calibrant", "numpy", "scipy", "pandas", "scikit-learn", "numba")
# The tables of a study file that can contain file names or sample IDs.
_IDENTIFYING_TABLES = ("inputs", "decided", "reading")


def compute_data_hash(data: Dataset) -> str:
    """Return the SHA-256 of the axis, IDs, columns and spectra, independent of the file format."""
    columns = {str(name): data.labels(name).tolist() for name in data.columns}
    text = json.dumps([data.axis.labels, data.quantity, data.ids.tolist(), columns], sort_keys=True)
    digest = hashlib.sha256(text.encode())
    digest.update(np.ascontiguousarray(data.X, dtype="<f8").data)
    return digest.hexdigest()


def get_versions() -> dict[str, str]:
    """Return the installed versions of Python and of the packages that affect results."""
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def build_provenance(data: Dataset) -> dict[str, Any]:
    """Return the time, data source, data hash and versions of a result.

    The source has file names only, without directories, because results get shared.
    """
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "source": ", ".join(Path(part).name for part in data.source.split(", ")),
        "data_hash": compute_data_hash(data),
        "versions": get_versions(),
    }


def describe_parent_model(provenance: dict[str, Any]) -> str:
    """Return a description of the model that this one updates, or ``""``."""
    if not (parent := provenance.get("parent")):
        return ""
    return (
        f"the model of {parent['created']} (SHA-256 {parent['sha256']}), with "
        f"{parent['n_added']} more samples, by a {parent['method']}"
    )


def anonymise_provenance(provenance: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of a fit's or transfer's ``provenance`` without sample IDs or file names.

    File names are removed because they often contain sample IDs.
    """
    anonymised = dict(provenance)
    if "source" in anonymised:
        anonymised["source"] = "not recorded, since file names can name samples"
    if "study" in anonymised:
        anonymised["study"] = _anonymise_study(anonymised["study"])
    if any("sample" in row for row in anonymised.get("left_out", ())):
        # An exclusion reason can quote a reference value or another sample's ID.
        counts = Counter(row["target"] for row in anonymised["left_out"])
        anonymised["left_out"] = [
            {"target": target, "reason": "named in the records of that run", "count": count}
            for target, count in counts.items()
        ]
    if "transfers" in anonymised:
        anonymised["transfers"] = [anonymise_provenance(step) for step in anonymised["transfers"]]
    return anonymised


def _anonymise_study(study_toml: str) -> str:
    study = tomllib.loads(study_toml)
    removed = [study.pop(key, None) for key in _IDENTIFYING_TABLES]
    removed += [study.get("data", {}).pop(key, None) for key in ("exclude", "where")]
    return tomli_w.dumps(study) if any(removed) else study_toml
