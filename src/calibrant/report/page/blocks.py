"""The blocks that make up a page. All strings are plain text or messages, never HTML."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

import pandas as pd

from calibrant.report.page.charts import Chart

type Tone = Literal["good", "caution", "bad", "neutral"]


@dataclass(frozen=True)
class Text:
    """A paragraph. With ``is_note`` it is set in small type, for definitions and caveats."""

    text: str
    is_note: bool = False


@dataclass(frozen=True)
class Bullets:
    """A bulleted list."""

    items: Sequence[str]
    title: str = ""


@dataclass(frozen=True)
class Callout:
    """A highlighted conclusion, with the sentences that support it."""

    tone: Tone
    title: str
    lines: Sequence[str] = ()


@dataclass(frozen=True)
class MetricTiles:
    """A row of key metrics, each a ``(label, value, detail)`` tuple."""

    tiles: Sequence[tuple[str, str, str]]


@dataclass(frozen=True)
class DefinitionList:
    """A list of names and their values."""

    entries: dict[str, str]


@dataclass(frozen=True)
class Signatures:
    """The ``entries`` to be signed, and a row for each role's name, signature and date."""

    entries: dict[str, str]
    roles: Sequence[str]


@dataclass(frozen=True)
class Code:
    """Preformatted text, collapsed under its title."""

    title: str
    text: str


@dataclass(frozen=True, eq=False)
class Table:
    """A data frame, displayed without its index.

    ``badge_columns`` hold outcomes such as pass or fail, ``bold_rows`` are row positions, and a
    ``collapsed`` table opens on a click.
    """

    frame: pd.DataFrame
    title: str = ""
    note: str = ""
    badge_columns: Sequence[str] = ()
    bold_rows: Sequence[int] = ()
    collapsed: bool = False


class Section:
    """A heading over blocks and nested sections. ``None`` and empty sections are omitted."""

    def __init__(self, title: str, blocks: Iterable[Block | None]) -> None:
        self.title = title
        self.blocks: list[Block] = []
        for is_narrow, group in groupby(filter(None, blocks), _is_narrow):
            blocks_in_group = list(group)
            # Narrow charts are laid out in pairs, so an unpaired last one takes the full width.
            if (
                is_narrow
                and len(blocks_in_group) % 2
                and isinstance(blocks_in_group[-1], Chart)
                and not blocks_in_group[-1].is_square
            ):
                blocks_in_group[-1] = replace(blocks_in_group[-1], wide=True)
            self.blocks += blocks_in_group

    def __bool__(self) -> bool:
        return bool(self.blocks)

    def iter_charts(self) -> Iterator[Chart]:
        """Yield the charts of this section and its nested sections, in page order."""
        for block in self.blocks:
            if isinstance(block, Section):
                yield from block.iter_charts()
            elif isinstance(block, Chart):
                yield block


def _is_narrow(block: Block) -> bool:
    return isinstance(block, Chart) and not block.wide


type Block = (
    Text
    | Bullets
    | Callout
    | MetricTiles
    | DefinitionList
    | Signatures
    | Code
    | Table
    | Chart
    | Section
)
