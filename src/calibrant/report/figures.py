"""The report's figures as Plotly objects, keyed by their titles."""

from collections.abc import Collection

from plotly.graph_objects import Figure

from calibrant.report.page.blocks import Section
from calibrant.report.pages.calibration import build_target_sections
from calibrant.report.sections.anova import build_anova_section
from calibrant.study.results.result import StudyResult, TargetResult

OPTIONAL_SECTIONS = ("srd_boxes", "components", "steps", "runs", "panels")


def build_target_figures(
    target: TargetResult, extras: Collection[str] = OPTIONAL_SECTIONS
) -> dict[str, Figure]:
    """Return one target's figures by title, including the optional ones named in ``extras``."""
    return _collect_figures(Section("", build_target_sections(target, extras)))


def build_anova_figures(result: StudyResult) -> dict[str, Figure]:
    """Return the interaction plots of the study's analysis of variance by title."""
    return _collect_figures(build_anova_section(result.anovas))


def _collect_figures(section: Section) -> dict[str, Figure]:
    return {chart.title: chart.to_figure() for chart in section.iter_charts()}
