"""The hashes and versions that tie a study's results and checkpoints to its data and software."""

from hashlib import sha256
from typing import Any

from calibrant.data import Dataset
from calibrant.model.provenance import build_provenance
from calibrant.study.design.inputs import Input
from calibrant.study.spec.files import dump_study, strip_directories
from calibrant.study.spec.schema import Study


def build_study_provenance(datasets: list[Dataset]) -> dict[str, Any]:
    """Return the first dataset's provenance, with a source and a hash that cover all."""
    first, *others = records = [build_provenance(data) for data in datasets]
    if not others:
        return first
    return first | {
        "source": ", ".join(entry["source"] for entry in records),
        "data_hash": _compute_digest([entry["data_hash"] for entry in records]),
    }


def make_checkpoint_name(inputs: list[Input], study: Study, provenance: dict[str, Any]) -> str:
    """Return a name that is equal only for the same data, settings and software."""
    identity = [
        provenance["data_hash"],
        provenance["versions"],
        dump_study(strip_directories(study)),
    ]
    return _compute_digest(
        [*identity, [(study_input.name, study_input.roles.tolist()) for study_input in inputs]]
    )[:16]


def _compute_digest(parts: list[Any]) -> str:
    return sha256(repr(parts).encode()).hexdigest()
