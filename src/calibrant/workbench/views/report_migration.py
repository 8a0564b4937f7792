"""Conversion of a report of release 0.1.0, which embeds no document, to the document format.

The blocks are read back from the HTML, and the charts from the ``specs`` constant of its script.
"""

import base64
import html
import json
from collections.abc import Collection
from html.parser import HTMLParser
from typing import Any, override
from xml.etree.ElementTree import Element, TreeBuilder

import numpy as np

from calibrant.report.page.document import SAMPLE_ID_COLUMN, JsonObject


def parse_legacy_report_sections(page: str, sample_ids: Collection[str]) -> list[JsonObject]:
    """Return the sections of the HTML ``page``. Points labeled with ``sample_ids`` get their ID.

    Raises ``ValueError`` if the page has no chart data.
    """
    # The template escapes all text, so these markers occur only where it wrote them.
    body, _, scripts = page.partition("<main>")[2].partition("</main>")
    figures = json.JSONDecoder().raw_decode(scripts.rpartition("\nconst specs = ")[2])[0]
    for figure in figures:
        for trace in figure["data"]:
            _add_sample_ids(trace, sample_ids)
            _add_unscaled_axis_values(trace, figure["layout"])
    parser = _TreeParser()
    parser.feed(f"<main>{body}</main>")
    return [_parse_block(section, figures) for section in parser.builder.close().findall("section")]


class _TreeParser(HTMLParser):
    """Builds an element tree from HTML in which every element has an end tag."""

    def __init__(self) -> None:
        super().__init__()
        self.builder = TreeBuilder()

    @override
    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.builder.start(tag, {name: value or "" for name, value in attrs})

    @override
    def handle_endtag(self, tag: str) -> None:
        self.builder.end(tag)

    @override
    def handle_data(self, data: str) -> None:
        self.builder.data(data)


def _parse_block(element: Element, figures: list[JsonObject]) -> JsonObject:
    """Return the block for ``element``. ``figures`` has the data and layout of each chart."""
    title = element.findtext("p[@class='title']") or element.findtext("summary", "")
    match element.tag, *element.get("class", "").split():
        case ("section",):
            heading, *children = element
            blocks = [_parse_block(child, figures) for child in children]
            return {"type": "section", "title": heading.text or "", "blocks": blocks}
        case "p", *classes:
            return {"type": "text", "text": element.text or "", "is_note": "note" in classes}
        case "div", "bullets":
            return {"type": "bullets", "title": title, "items": _find_texts(element, "ul/li")}
        case "div", "callout", tone:
            headline, *lines = _find_texts(element, "p")
            return {"type": "callout", "tone": tone, "title": headline, "lines": lines}
        case "div", "tiles":
            return {"type": "tiles", "tiles": [_find_texts(tile, "*") for tile in element]}
        case ("dl",):
            return {"type": "definitions", "entries": _parse_definition_list(element)}
        case "div", "signatures":
            roles = _find_texts(element, "table/tbody/tr/td[1]")
            return {
                "type": "signatures",
                "entries": _parse_definition_list(element),
                "roles": roles,
            }
        case ("details",) if (text := element.findtext("pre")) is not None:
            return {"type": "code", "title": title, "text": text}
        case "figure", *classes:
            plot = element.findall("div")[0].attrib
            return figures[int(plot["id"].removeprefix("plot-"))] | {
                "type": "chart",
                "title": plot["aria-label"],
                "caption": element.findtext("figcaption", ""),
                "wide": "wide" in classes,
            }
    return _parse_table(element, title)


def _find_texts(element: Element, path: str) -> list[str]:
    return ["".join(match.itertext()) for match in element.iterfind(path)]


def _parse_definition_list(element: Element) -> list[tuple[str, str]]:
    return list(zip(_find_texts(element, ".//dt"), _find_texts(element, ".//dd"), strict=True))


def _parse_table(element: Element, title: str) -> JsonObject:
    """Return the table block for ``element``."""
    rows = element.findall(".//tbody/tr")
    columns = []
    for index, header in enumerate(element.iter("th")):
        cells = [row[index] for row in rows]
        tones = [cell[0].attrib["class"].split()[-1] if len(cell) else None for cell in cells]
        columns.append(
            {
                "name": header.text or "",
                "style": header.get("class"),
                "cells": ["".join(cell.itertext()) for cell in cells],
                "tones": [tone or "neutral" for tone in tones] if any(tones) else None,
                "is_sample_id": index == 0 and header.text == SAMPLE_ID_COLUMN,
            }
        )
    return {
        "type": "table",
        "title": title,
        "note": element.findtext("p[@class='note']", ""),
        "collapsed": element.tag == "details",
        "bold_rows": [index for index, row in enumerate(rows) if row.get("class") == "strong"],
        "columns": columns,
    }


def _add_sample_ids(trace: JsonObject, sample_ids: Collection[str]) -> None:
    """Set the sample IDs of ``trace`` from its labels, which are "ID" or "ID (class)"."""

    def find_sample_id(escaped_label: str) -> str | None:
        label = html.unescape(escaped_label)
        while label and label not in sample_ids:
            label = label.rpartition(" (")[0]
        return label or None

    if isinstance(labels := trace.get("text"), str):
        trace["meta"] = {"sample_id": find_sample_id(labels)}
    elif labels:
        trace["customdata"] = list(map(find_sample_id, labels))


def _add_unscaled_axis_values(trace: JsonObject, layout: JsonObject) -> None:
    """Set the true values of ``trace`` on the axes that have custom tick labels."""
    for key in ("x", "y"):
        axis = layout[trace.get(f"{key}axis", key).replace(key, f"{key}axis")]
        if "ticktext" not in axis:
            continue
        coordinates, values = _decode_array(trace[key]), None
        if axis["title"]["text"].endswith("(limit = 1)"):  # drawn at log2(1 + sqrt(distance))
            values = (2**coordinates - 1) ** 2
        elif key == "x" or trace.get("mode") != "lines":  # A line's offset in its row is its data.
            values = [html.unescape(axis["ticktext"][round(value)]) for value in coordinates]
        if values is not None:
            trace.setdefault("meta", {})[key] = values


def _decode_array(array: Any) -> np.ndarray:
    if isinstance(array, dict):
        return np.frombuffer(base64.b64decode(array["bdata"]), "<f4").astype(float)
    return np.asarray(array, float)
