"""Custom figure labels and axis titles from a study's ``report.labels``."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from calibrant.report.page import charts
from calibrant.report.page.blocks import Block, Section
from calibrant.study.spec.schema import FigureLabel


def apply_figure_labels(section: Section, labels: Sequence[FigureLabel]) -> Section:
    """Return ``section`` with the first matching entry of ``labels`` applied to each chart."""
    return Section(section.title, [_label_block(block, labels) for block in section.blocks])


def _label_block(block: Block, labels: Sequence[FigureLabel]) -> Block:
    if isinstance(block, Section):
        return apply_figure_labels(block, labels)
    if not isinstance(block, charts.Chart):
        return block
    label = next((entry for entry in labels if fnmatchcase(block.title, entry.title)), None)
    if label is None:
        return block
    layout = dict(block.layout)
    for key, text in (("xaxis", label.x), ("yaxis", label.y)):
        if text:
            layout[key] = layout[key] | {"title": charts.make_axis(text)["title"]}
    return replace(block, title=f"{block.title} ({label.label})", layout=layout)
