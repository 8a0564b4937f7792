"""The result of validating one target."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, Literal

import pandas as pd

from calibrant.data import format_list
from calibrant.data.compact_repr import CompactRepr
from calibrant.data.formatting import format_count
from calibrant.data.messages import Message, SampleIds, make_info, make_warning
from calibrant.evaluate.detection_limits import DetectionLimits
from calibrant.evaluate.standards import USER_LIMITS, Check, select_decisive_checks

MIN_LEVEL_SAMPLES = 5
_STORED_CHECK_KEYS = (
    "standard",
    "check",
    "outcome",
    "value",
    "relation",
    "limit",
    "note",
    "p_value",
)


@dataclass(frozen=True, eq=False)
class LevelValidation:
    """The result for one level of the ``by`` column, such as one instrument.

    All its ``checks`` are decisive. ``checks`` and ``metrics`` are empty if it has too few samples.
    """

    column: str
    level: str
    sample_count: int
    metrics: dict[str, Any]
    checks: list[Check]

    @property
    def name(self) -> str:
        return f"{self.column} {self.level}"

    @property
    def failure_labels(self) -> list[str]:
        return _list_failure_labels(self.checks)

    @property
    def outcome(self) -> Literal["pass", "fail", "untested"]:
        return "fail" if self.failure_labels else "pass" if self.checks else "untested"


@dataclass(frozen=True, eq=False, kw_only=True)
class BaseValidation(CompactRepr, ABC):
    """The result for one target. ``metrics`` and ``checks`` are those of all samples together.

    ``scans`` has sample and reference, and then the columns of ``predict``. ``merged_ids`` holds
    the IDs of each sample that has several.
    """

    name: str
    description: str
    metrics: dict[str, Any]
    checks: list[Check]
    scans: pd.DataFrame
    levels: tuple[LevelValidation, ...] = ()
    merged_ids: tuple[tuple[str, ...], ...] = ()

    @property
    def decisive_checks(self) -> list[Check]:
        """The checks whose failure fails the validation."""
        return self.checks

    @property
    def passed(self) -> bool:
        return not (
            _list_failure_labels(self.decisive_checks)
            or any(level.failure_labels for level in self.levels)
        )

    @property
    def headline(self) -> Message:
        metrics = self.format_metrics(self.metrics) + (", all together" if self.levels else "")
        if self.passed:
            return make_info("target_passed", t"{self.name} passes: {metrics}")
        clauses = []
        if failure_labels := _list_failure_labels(self.decisive_checks):
            clauses.append(f"on {format_list(failure_labels, 4)}")
        if failed_levels := [level.name for level in self.levels if level.failure_labels]:
            clauses.append(f"for {format_list(failed_levels, 4)}")
        failures = ", and ".join(clauses)
        return make_warning("target_failed", t"{self.name} fails {failures}: {metrics}")

    def list_untested(self) -> list[str]:
        """Return the names of the levels and classes that the outcome does not cover."""
        return [level.name for level in self.levels if level.outcome == "untested"]

    def explain_outcome(self) -> list[Message]:
        """Return the messages that must accompany the headline."""
        messages = [
            make_warning(
                "level_failed",
                t"For {level.name} it fails on {format_list(level.failure_labels, 4)}: "
                t"{self.format_metrics(level.metrics)}.",
            )
            for level in self.levels
            if level.failure_labels
        ]
        if untested := [
            f"{level.name} ({format_count(level.sample_count, 'sample')})"
            for level in self.levels
            if level.outcome == "untested"
        ]:
            text = t"Untested, with under {MIN_LEVEL_SAMPLES} samples: {format_list(untested)}."
            messages.append(make_warning("levels_untested", text))
        return messages

    @abstractmethod
    def format_metrics(self, metrics: dict[str, Any]) -> str:
        """Return the main entries of ``metrics`` as a phrase."""

    def to_summary(self) -> dict[str, Any]:
        """Return this target's part of ``validation.json``."""
        return {
            "passed": self.passed,
            "headline": self.headline,
            "explanation": self.explain_outcome(),
            "metrics": self.metrics,
            "levels": [
                {
                    "column": level.column,
                    "level": level.level,
                    "outcome": level.outcome,
                    "n": level.sample_count,
                    "metrics": level.metrics,
                    "checks": _serialise_checks(level.checks, level.checks),
                }
                for level in self.levels
            ],
            "checks": _serialise_checks(self.checks, self.decisive_checks),
            "scans": self.scans.to_dict("records"),
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class RegressionValidation(BaseValidation):
    """The result for a quantity. In ``scans``, a nonzero ``censoring`` marks a limit.

    ``chart`` has sample, time, residual and alarm: one row per sample, in time order. Its limits
    are multiples of ``expected_error``, which comes from the model, so drift cannot widen them.
    """

    chart: pd.DataFrame
    expected_error: float
    repeatability: float | None
    detection: DetectionLimits | None

    @property
    def decisive_checks(self) -> list[Check]:
        return select_decisive_checks(self.checks)

    @property
    def informative_checks(self) -> list[Check]:
        """The checks that are shown but do not decide."""
        decisive = self.decisive_checks
        return [check for check in self.checks if check not in decisive]

    @property
    def alarms(self) -> pd.DataFrame:
        return self.chart[self.chart["alarm"] != ""]

    def format_metrics(self, metrics: dict[str, Any]) -> str:
        return (
            f"RMSEP {metrics['rmse']:.3g}, bias {metrics['bias']:+.3g}, "
            f"SEP {metrics['sep']:.3g} on {metrics['n']} samples"
        )

    def explain_outcome(self) -> list[Message]:
        messages = super().explain_outcome()
        rejected = self.scans["status"] == "outlier"
        if not self.passed and rejected.any() and not rejected.all():
            samples = SampleIds.from_scans(self.scans["sample"][rejected])
            scan_count = format_count(int(rejected.sum()), "scan")
            text = (
                t"The figures include {scan_count} that predict rejects, "
                t"and one faulty scan can fail a test: {samples}."
            )
            messages.append(make_warning("rejected_scans_counted", text))
        if censored_count := self.metrics.get("n_censored"):
            sample_count, wrong_side_count = self.metrics["n"], self.metrics["n_wrong_side"]
            text = (
                t"{censored_count} of the {sample_count} references are limits, and "
                t"{wrong_side_count} of those samples are predicted on the wrong side. "
                t"Only exact references enter the tests of bias, SEP and slope."
            )
            messages.append(make_info("censored_references", text))
        limits = " and ".join(
            f"{check.check.split()[-1]} {check.relation} {check.limit:g}"
            for check in self.checks
            if check.standard == USER_LIMITS
        )
        if limits:
            messages.append(make_info("user_limits", t"Judged by your limits: {limits}."))
        failed = [
            f"{check.check} ({check.standard})"
            for check in self.informative_checks
            if check.outcome == "fail"
        ]
        if failed and self.passed:
            reason = (
                "Your limits take their place."
                if limits
                else "A good model often fails one of so many tests, so calibrant's combined rule "
                "decides. It also allows for the sampling error of the calibration."
            )
            text = t"These checks fail, but do not decide: {format_list(failed)}. {reason}"
            messages.append(make_info("informative_checks_failed", text))
        return messages

    def to_summary(self) -> dict[str, Any]:
        return super().to_summary() | {
            "control_chart": {
                "expected_error": self.expected_error,
                "alarms": self.alarms.to_dict("records"),
            },
            "repeatability": self.repeatability,
            "detection_limits": self.detection and asdict(self.detection),
        }


def _list_failure_labels(checks: list[Check]) -> list[str]:
    return [check.failure_label for check in checks if check.outcome == "fail"]


def _serialise_checks(checks: list[Check], decisive: list[Check]) -> list[dict[str, Any]]:
    return [
        {"decides": check in decisive} | {key: getattr(check, key) for key in _STORED_CHECK_KEYS}
        for check in checks
    ]
