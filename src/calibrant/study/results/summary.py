"""The schema of ``summary.json``, with its only reader and writer."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, InstanceOf

from calibrant.data import CalibrantError
from calibrant.data.messages import Message, to_message
from calibrant.io.write import to_strict_json, write_text
from calibrant.study.results.verdict import (
    Grade,
    VerdictMessage,
    build_verdict,
    make_verdict_messages,
)
from calibrant.targets.types import Metrics, Verdict

SUMMARY_FILE = "summary.json"
# A file without a format has sentences but no message records.
SUMMARY_FORMAT = 1
# A file with one measurement mode does not store the mode's name.
_DEFAULT_MODE = "main"

type Records = list[dict[str, Any]]
_OMIT_IF_NONE = Field(exclude_if=lambda value: value is None)


class _SummaryBaseModel(BaseModel):
    """A field's alias, where it has one, is its key in the file."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)


class SampleReason(_SummaryBaseModel):
    """A sample that is left out or should be checked, and why."""

    sample: str
    reason: str


class SetAsideSample(_SummaryBaseModel):
    """A sample with a corrupt scan or a gross reference error, which the fit did not use."""

    sample: str
    cause: str


class PermutationTest(_SummaryBaseModel):
    """The primary metric of the whole procedure on each permutation of the references."""

    scores: list[float | None] = Field(validation_alias="r2", serialization_alias="r2")
    p_value: float | None


class TargetOutcome(ABC):
    """The metrics and the verdict, which a fresh and a saved target expose alike."""

    @abstractmethod
    def _get_summary(self) -> TargetSummary: ...

    @property
    def cv(self) -> Metrics:
        """The final model's metrics in cross-validation."""
        return self._get_summary().metrics["cv"]

    @property
    def test(self) -> Metrics | None:
        """The final model's metrics on the test set, or None without one."""
        return self._get_summary().metrics.get("test")

    @property
    def verdict(self) -> Verdict:
        """The grade, the headline, the findings and the warnings."""
        summary = self._get_summary()
        return build_verdict(summary.grade, summary.messages)

    @property
    def usable(self) -> bool:
        """Whether the grade is better than ``unusable``."""
        return self.verdict.usable

    @property
    def headline(self) -> Message:
        """The verdict's first sentence."""
        return self.verdict.headline

    @property
    def findings(self) -> tuple[Message, ...]:
        """The verdict's statements of fact."""
        return self.verdict.findings

    @property
    def concerns(self) -> tuple[Message, ...]:
        """The verdict's warnings."""
        return self.verdict.concerns


class TargetSummary(_SummaryBaseModel, TargetOutcome):
    """The metrics, the verdict and the final model of one target in one measurement mode.

    Attributes
    ----------
    metrics : dict
        The metrics by evaluation: ``cv``, ``test``, ``mean_cv``, ``paper`` and so on. An undefined
        metric is NaN, and null in the file.
    messages : tuple of VerdictMessage
        The records that ``verdict`` is built from.
    weights : dict
        The weight of each candidate in the final model, in descending order.
    linear_model, pls_model : str or None
        The names of the best linear candidate and the best PLS candidate.
    failed : dict
        The error of each failed candidate.
    held_out_levels : dict
        By label column, the metrics when each of its levels is held out in turn.
    paper_note : str or None
        Why ``metrics["paper"]`` is not independent.
    """

    # ``to_json`` and ``from_json`` convert the excluded fields.
    name: str = Field(exclude=True)
    mode: str = Field(exclude=True)
    metrics: dict[str, Metrics] = Field(exclude=True)
    grade: Grade = Field(exclude=True)
    messages: tuple[InstanceOf[VerdictMessage], ...] = Field(exclude=True)
    paper_note: str | None = Field(default=None, exclude=True)

    # The defaults are those of files that predate a key.
    kind: str = "quantity"
    unit: str = ""
    protocol: str
    weights: dict[str, float] = Field(validation_alias="model", serialization_alias="model")
    linear_model: str | None
    pls_model: str | None = None
    comparisons: Records
    n_candidates: int
    failed: dict[str, str]
    outlier_candidates: list[SampleReason] = Field(
        validation_alias="suspects", serialization_alias="suspects"
    )
    groups_found: list[dict[str, str]] = []
    set_aside: list[SetAsideSample] = []
    held_out_levels: dict[str, Metrics] = {}
    left_out: list[SampleReason]
    bands: Annotated[Records | None, _OMIT_IF_NONE] = None
    error_by_range: Annotated[Records | None, _OMIT_IF_NONE] = None
    error_by_group: Annotated[Records | None, _OMIT_IF_NONE] = None
    update: Annotated[Records | None, _OMIT_IF_NONE] = None
    scrambling: Annotated[PermutationTest | None, _OMIT_IF_NONE] = None

    def __repr__(self) -> str:
        return str(self.verdict.headline)

    __str__ = __repr__

    def _get_summary(self) -> TargetSummary:
        return self

    def to_json(self) -> dict[str, Any]:
        """Return this target's entry in ``summary.json``."""
        verdict, metrics = self.verdict, dict(self.metrics)
        if "paper" in metrics:
            metrics["paper"] = metrics["paper"] | {"independent": False, "note": self.paper_note}
        sentences = {
            "usable": verdict.usable,
            "grade": verdict.grade,
            "headline": _format_sentence(verdict.headline),
            "findings": list(map(_format_sentence, verdict.findings)),
            "concerns": list(map(_format_sentence, verdict.concerns)),
        }
        records = [
            {"origin": record.origin, "part": record.part, **record.message.to_json()}
            for record in self.messages
        ]
        return {**metrics, "verdict": sentences, **self.model_dump(), "messages": records}

    @classmethod
    def from_json(cls, entry: Mapping[str, Any], name: str, mode: str) -> Self:
        """Parse the entry of the target ``name``. Every key that is no field holds metrics."""
        stored_keys = {
            field.serialization_alias or field_name
            for field_name, field in cls.model_fields.items()
            if not field.exclude
        }
        fields = {key: value for key, value in entry.items() if key in stored_keys}
        metrics = {
            key: _restore_nan(value)
            for key, value in entry.items()
            if key not in {*stored_keys, "verdict", "messages"}
        }
        if "cv" not in metrics:
            raise KeyError("cv")
        if "paper" in metrics:
            fields["paper_note"] = metrics["paper"].pop("note")
            del metrics["paper"]["independent"]
        verdict = entry["verdict"]
        if "messages" in entry:
            messages = tuple(_parse_verdict_message(**record) for record in entry["messages"])
        else:
            messages = make_verdict_messages(
                "assessment",
                headline=[verdict["headline"]],
                findings=verdict["findings"],
                warnings=verdict["concerns"],
            )
        grade = verdict.get("grade", "good" if verdict["usable"] else "unusable")
        return cls(name=name, mode=mode, metrics=metrics, grade=grade, messages=messages, **fields)


class RunSummary(_SummaryBaseModel):
    """The content of ``summary.json``.

    Attributes
    ----------
    study : str
        The name of the study.
    modes : dict
        The summaries by measurement mode, and then by target.
    notes : tuple of Message
        What the readers reported about the input files.
    provenance : dict
        ``created``, ``source``, ``data_hash``, ``versions`` and, after an update, ``parent``.
    files : list of str
        The names of the files that the run may write to its result directory.
    """

    study: str
    modes: dict[str, dict[str, TargetSummary]] = Field(min_length=1)
    notes: tuple[InstanceOf[Message], ...]
    provenance: dict[str, Any]
    files: list[str]

    @property
    def targets(self) -> dict[str, TargetSummary]:
        """The targets of the first measurement mode."""
        return next(iter(self.modes.values()))

    def to_json(self) -> dict[str, Any]:
        """Return the content of the file as JSON data, with None for NaN."""
        modes = {
            mode: {"targets": {name: target.to_json() for name, target in targets.items()}}
            for mode, targets in self.modes.items()
        }
        content = {"format": SUMMARY_FORMAT, "study": self.study, **next(iter(modes.values()))}
        if len(modes) > 1:
            content["inputs"] = modes
        content |= {
            "notes": list(map(_format_sentence, self.notes)),
            "messages": [note.to_json() for note in self.notes],
            "provenance": self.provenance,
            "files": self.files,
        }
        return json.loads(to_strict_json(content))

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        """Parse the content of a file of ``SUMMARY_FORMAT`` or of any earlier format."""
        modes = {
            mode: {
                name: TargetSummary.from_json(entry, name, mode)
                for name, entry in section["targets"].items()
            }
            for mode, section in content.get("inputs", {_DEFAULT_MODE: content}).items()
        }
        if "messages" in content:
            notes = tuple(map(Message.from_json, content["messages"]))
        else:
            notes = tuple(map(to_message, content["notes"]))
        return cls(
            study=content["study"],
            modes=modes,
            notes=notes,
            provenance=content["provenance"],
            files=content["files"],
        )


def list_sample_reasons(table: pd.DataFrame) -> list[SampleReason]:
    """Return the columns ``sample`` and ``reason`` of ``table`` as records."""
    rows = zip(table["sample"], table["reason"], strict=True)
    return [SampleReason(sample=sample, reason=reason) for sample, reason in rows]


def read_summary(directory: Path) -> RunSummary:
    """Read ``summary.json`` in the result directory ``directory``.

    Raises ``CalibrantError`` with the code ``no_result`` if the file is missing or damaged, and
    ``summary_format_too_new`` if a later release wrote it.
    """
    path = directory / SUMMARY_FILE
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        file_format = content.get("format", 0)
        if file_format <= SUMMARY_FORMAT:
            return RunSummary.from_json(content)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise CalibrantError(
            t"{directory} is not a result folder: it has no readable {SUMMARY_FILE}. "
            t"Name a folder that fit or update wrote.",
            code="no_result",
            source=str(directory),
        ) from error
    raise CalibrantError(
        t"{path} has format {file_format}, and this release reads up to format {SUMMARY_FORMAT}. "
        t"Upgrade calibrant.",
        code="summary_format_too_new",
        source=str(path),
    )


def write_summary(summary: RunSummary, directory: Path) -> None:
    """Write ``summary`` to ``summary.json`` in ``directory``."""
    write_text(to_strict_json(summary.to_json()), directory / SUMMARY_FILE)


def _format_sentence(text: str) -> str:
    return to_message(text).format_for_cli()


def _parse_verdict_message(origin: Any, part: Any, **record: Any) -> VerdictMessage:
    return VerdictMessage(origin, part, Message.from_json(record))


def _restore_nan(metrics: Mapping[str, Any]) -> Metrics:
    return {name: math.nan if value is None else value for name, value in metrics.items()}
