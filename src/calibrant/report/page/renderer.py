"""Rendering of sections as one self-contained HTML page."""

import posixpath
import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from itertools import count

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from plotly.offline import get_plotlyjs

from calibrant.data.messages import Message
from calibrant.report.page.blocks import Section
from calibrant.report.page.document import JsonObject, build_document, encode_json
from calibrant.version import __version__

_IMPORT_PATTERN = re.compile(r'^import \{[^}]*\} from "([^"]+)";\n', re.MULTILINE)


def render_page(
    title: str,
    subtitle: str,
    sections: Iterable[Section],
    script: str = "page.js",
    payload: JsonObject | None = None,
) -> str:
    """Return an HTML page that loads no other file and prints on A4 or Letter paper.

    ``script`` is the page's module in ``templates``, and ``payload`` is embedded for it to read.
    """
    sections = list(sections)
    document = build_document(sections)
    has_charts = any(Section(title, sections).iter_charts())
    return _load_template().render(
        title=title,
        subtitle=subtitle,
        sections=document["sections"],
        chart_indices=count(),
        document_json=encode_json(document),
        payload_json=payload and encode_json(payload),
        plotly=get_plotlyjs() if has_charts else "",
        script=bundle_module(f"templates/{script}"),
        version=__version__,
    )


@cache
def _load_template() -> Template:
    environment = Environment(
        loader=PackageLoader("calibrant.report.page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"format_text": _format_text, "next": next}
    return environment.get_template("page.html")


def _format_text(text: str | JsonObject) -> str:
    return text if isinstance(text, str) else Message.from_json(text).format_for_cli()


@cache
def bundle_module(entry_path: str) -> str:
    """Concatenate a JavaScript module after all that it imports, without the import statements.

    An inline script cannot import files, so the modules share one scope. Their top-level names
    must be distinct, and an import must not rename.
    """
    sources: dict[str, str] = {}

    def add_module(path: str) -> None:
        if path in sources:
            return
        source = (files("calibrant.report.page") / path).read_text("utf-8")
        for specifier in _IMPORT_PATTERN.findall(source):
            add_module(posixpath.normpath(posixpath.join(posixpath.dirname(path), specifier)))
        sources[path] = _IMPORT_PATTERN.sub("", source)

    add_module(entry_path)
    return "\n".join(sources.values())
