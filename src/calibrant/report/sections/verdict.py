"""The verdict section, which opens a calibration report."""

from collections.abc import Iterable

from calibrant.report.page.blocks import Block, Bullets, Callout, MetricTiles, Section, Tone
from calibrant.study.results.result import TargetResult

GRADE_TONES: dict[str, Tone] = {"good": "good", "rough": "caution", "unusable": "bad"}


def build_verdict_section(
    target: TargetResult, tiles: MetricTiles | None = None, charts: Iterable[Block] = ()
) -> Section:
    assessment = target.verdict
    return Section(
        "Verdict",
        [
            Callout(GRADE_TONES[assessment.grade], assessment.headline, assessment.findings),
            tiles,
            Bullets(assessment.concerns, "What to watch") if assessment.concerns else None,
            *charts,
        ],
    )
