"""The JSON document of a page: its sections, formatted tables and chart data.

The HTML template renders the document and embeds it. The page's script draws the charts from the
embedded copy, and the workbench displays the whole report from it. A text in the document is a
string or a stored message (``Message.to_json``).
"""

import base64
import json
import re
from collections.abc import Iterable
from html.parser import HTMLParser
from pathlib import Path
from typing import Any, assert_never, override

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic_core import to_json

from calibrant.data.formatting import UNDEFINED, format_number
from calibrant.data.messages import Message
from calibrant.report.page.blocks import (
    Block,
    Bullets,
    Callout,
    Code,
    DefinitionList,
    MetricTiles,
    Section,
    Signatures,
    Table,
    Text,
)
from calibrant.report.page.charts import Chart

type JsonObject = dict[str, Any]

SAMPLE_ID_COLUMN = "Sample"
_FORMAT = 1
_BADGE_TONES = {
    **dict.fromkeys(("pass", "ok", "yes", "better"), "good"),
    **dict.fromkeys(("review", "warning", "validation set inadequate"), "caution"),
    **dict.fromkeys(("fail", "outlier", "worse"), "bad"),
}
_MAX_NOWRAP_LENGTH = 26
_NUMBER_PATTERN = re.compile(rf"[<±+−-]? ?\d[\d.,]*(e[+−]\d+)?%?|{UNDEFINED}|")


def build_document(sections: Iterable[Section]) -> JsonObject:
    """Return the document of the non-empty ``sections``. Chart data remain NumPy arrays."""
    return {"format": _FORMAT, "sections": [_serialize_block(item) for item in sections if item]}


def encode_json(value: object) -> str:
    """Return JSON that is safe inside a ``script`` element. NaN and infinity become null."""
    content = to_json(value, inf_nan_mode="null", fallback=_encode_array)
    return content.decode().replace("<", "\\u003c")


def read_document(path: Path) -> JsonObject | None:
    """Return the document embedded in the HTML file ``path``, or None if it has none."""
    parser = _DocumentScriptExtractor()
    with path.open(encoding="utf-8") as file:
        for line in file:
            parser.feed(line)
            if parser.has_reached_body:
                break
    return json.loads(parser.content) if parser.content else None


class _DocumentScriptExtractor(HTMLParser):
    """Collects the content of ``<script id="document">``, which is in the page's head."""

    content = ""
    has_reached_body = False
    _is_in_document = False

    @override
    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._is_in_document = tag == "script" and ("id", "document") in attrs
        self.has_reached_body |= tag == "body"

    @override
    def handle_data(self, data: str) -> None:
        if self._is_in_document:
            self.content += data


def _serialize_block(block: Block) -> JsonObject:
    """Return the JSON object of ``block``, with its ``type``."""
    match block:
        case Section():
            blocks = [_serialize_block(child) for child in block.blocks]
            return {"type": "section", "title": block.title, "blocks": blocks}
        case Text(text, is_note):
            return {"type": "text", "text": _serialize_text(text), "is_note": is_note}
        case Bullets(items, title):
            return {"type": "bullets", "title": title, "items": list(map(_serialize_text, items))}
        case Callout(tone, title, lines):
            headline, *texts = map(_serialize_text, [title, *lines])
            return {"type": "callout", "tone": tone, "title": headline, "lines": texts}
        case MetricTiles(tiles):
            return {"type": "tiles", "tiles": list(tiles)}
        case DefinitionList(entries):
            return {"type": "definitions", "entries": _format_entries(entries)}
        case Signatures(entries, roles):
            return {"type": "signatures", "entries": _format_entries(entries), "roles": list(roles)}
        case Code(title, text):
            return {"type": "code", "title": title, "text": text}
        case Table():
            return _serialize_table(block)
        case Chart(title, caption, data, layout, wide):
            heading = {"title": title, "caption": _serialize_text(caption), "wide": wide}
            return {"type": "chart", **heading, "data": data, "layout": layout}
        case _:
            assert_never(block)


def _serialize_text(text: str) -> str | JsonObject:
    return text.to_json() if isinstance(text, Message) else text


def _format_entries(entries: dict[str, str]) -> list[tuple[str, str]]:
    return [(name, _format_cell(value)) for name, value in entries.items()]


def _serialize_table(table: Table) -> JsonObject:
    """Return the JSON object of ``table``, with its cells formatted column by column."""
    columns = []
    for index, (name, values) in enumerate(table.frame.items()):
        cells = [_format_cell(value) for value in values.tolist()]
        has_badges = name in table.badge_columns
        tones = [_BADGE_TONES.get(cell, "neutral") for cell in cells] if has_badges else None
        columns.append(
            {
                "name": str(name),
                "style": _choose_column_style(cells, is_first=index == 0),
                "cells": cells,
                "tones": tones,
                "is_sample_id": index == 0 and name == SAMPLE_ID_COLUMN,
            }
        )
    return {
        "type": "table",
        "title": table.title,
        "note": _serialize_text(table.note),
        "collapsed": table.collapsed,
        "bold_rows": list(table.bold_rows),
        "columns": columns,
    }


def _choose_column_style(cells: list[str], *, is_first: bool) -> str:
    """Return the CSS class: "figures" aligns right, and only "prose" wraps."""
    if not is_first and all(_NUMBER_PATTERN.fullmatch(cell) for cell in cells):
        return "figures"
    return "brief" if all(len(cell) <= _MAX_NOWRAP_LENGTH for cell in cells) else "prose"


def _format_cell(value: Any) -> str:
    if isinstance(value, Message):
        return value.format_for_cli()
    if pd.isna(value):
        return UNDEFINED
    return format_number(value) if isinstance(value, float) else str(value)


def _encode_array(values: ArrayLike) -> Any:
    array = np.asarray(values)
    if array.dtype.kind == "M":
        return np.datetime_as_string(array, "s").tolist()
    if array.dtype.kind == "f" and array.ndim == 1 and array.size:
        # Plotly's typed array format is a quarter of the size of decimals, and faster to write.
        return {"dtype": "f4", "bdata": base64.b64encode(array.astype("<f4").tobytes()).decode()}
    return array.tolist()
