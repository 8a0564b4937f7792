"""The verdict of one target, built from the message records of every stage of a run."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from calibrant.data.messages import Message, join_messages, make_message, to_message
from calibrant.targets.types import Verdict

type Grade = Literal["good", "rough", "unusable"]
type VerdictPart = Literal["headline", "finding", "warning"]
# The stage that wrote a message. A verdict lists its findings and its warnings in this order.
Origin = Literal["update", "previous_run", "preparation", "assessment", "auxiliary_folds"]


@dataclass(frozen=True)
class VerdictMessage:
    """A message, the stage that wrote it, and the part of the verdict that shows it."""

    origin: Origin
    part: VerdictPart
    message: Message


def make_verdict_messages(
    origin: Origin,
    *,
    headline: Iterable[str] = (),
    findings: Iterable[str] = (),
    warnings: Iterable[str] = (),
) -> tuple[VerdictMessage, ...]:
    """Return the records of one stage. A plain string gets the code ``text``."""
    return (
        *(VerdictMessage(origin, "headline", to_message(text, "info")) for text in headline),
        *(VerdictMessage(origin, "finding", to_message(text, "info")) for text in findings),
        *(VerdictMessage(origin, "warning", to_message(text)) for text in warnings),
    )


def build_verdict(grade: Grade, records: tuple[VerdictMessage, ...]) -> Verdict:
    """Arrange ``records`` as a verdict.

    Findings and warnings are ordered by their origin, and otherwise keep their order. The headline
    joins its records in the given order, and has the code of the first.
    """
    ordered = sorted(records, key=lambda record: get_args(Origin).index(record.origin))
    headline, *causes = (record.message for record in records if record.part == "headline")
    if causes:
        text = join_messages([headline, *causes])
        headline = make_message(headline.code, headline.severity, text)
    return Verdict(
        grade,
        headline,
        tuple(record.message for record in ordered if record.part == "finding"),
        tuple(record.message for record in ordered if record.part == "warning"),
    )
