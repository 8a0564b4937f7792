"""The manual as offline pages, rendered from the Markdown that the documentation site uses."""

import inspect
import re
from html import escape
from pathlib import Path, PurePosixPath
from pkgutil import resolve_name

lazy from markdown_it import MarkdownIt
lazy from mdit_py_plugins.anchors import anchors_plugin

_PACKAGE_DIRECTORY = Path(__file__).parents[2]
# A wheel holds a copy of docs/, and an editable installation uses the checkout's own.
_WHEEL_DIRECTORY = _PACKAGE_DIRECTORY / "workbench" / "manual"
MANUAL_DIRECTORY = (
    _WHEEL_DIRECTORY if _WHEEL_DIRECTORY.is_dir() else _PACKAGE_DIRECTORY.parents[1] / "docs"
)
MANUAL_URL = "/manual/"

_API_DIRECTIVE = re.compile(r"^::: (\S+)$", re.MULTILINE)
_INDEX_LINK = re.compile(r"^## (.+)$|^[|-] \[([^\]]+)\]\(([^)#]+\.md)\)", re.MULTILINE)
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · calibrant</title>
<link rel="icon" href="/workbench/static/icon.svg">
<link rel="stylesheet" href="/report/page/templates/page.css">
<link rel="stylesheet" href="/workbench/static/manual.css">
<nav aria-label="Manual"><a class="brand" href="{manual_url}">calibrant manual</a>{links}</nav>
<main>{body}</main>
</html>
"""


def list_manual_files() -> dict[str, Path]:
    """Return each page and image by its URL. URLs mirror the files, so relative links work."""
    files = {
        MANUAL_URL + path.relative_to(MANUAL_DIRECTORY).as_posix(): path
        for path in MANUAL_DIRECTORY.rglob("*")
        if path.suffix in (".md", ".png")
    }
    return files | {MANUAL_URL: MANUAL_DIRECTORY / "index.md"}


def render_manual_page(path: Path) -> str:
    """Return the Markdown file ``path`` as an HTML page, with the manual's contents beside it."""
    markdown = _API_DIRECTIVE.sub(
        lambda match: _format_api_reference(match[1]), path.read_text("utf-8")
    )
    parser = MarkdownIt(options_update={"html": False}).enable("table")
    return _PAGE.format(
        title=escape(markdown.partition("\n")[0].lstrip("# ")),
        manual_url=MANUAL_URL,
        links=_render_table_of_contents(
            PurePosixPath(path.relative_to(MANUAL_DIRECTORY).as_posix())
        ),
        body=parser.use(anchors_plugin, max_level=4).render(markdown),
    )


def _render_table_of_contents(current_page: PurePosixPath) -> str:
    """Return the sections of ``index.md``, and the links that start its rows or list items."""
    items = []
    index = (MANUAL_DIRECTORY / "index.md").read_text("utf-8")
    for section, title, page in _INDEX_LINK.findall(index):
        if section:
            items.append(f"<p>{escape(section)}</p>")
        else:
            current = ' aria-current="page"' if PurePosixPath(page) == current_page else ""
            items.append(f'<a class="minor" href="{MANUAL_URL}{page}"{current}>{escape(title)}</a>')
    return "".join(items)


def _format_api_reference(name: str) -> str:
    """Return Markdown with the docstring of the object ``name``, or of each that it exports."""
    member = resolve_name(name)
    if inspect.ismodule(member):
        documented = [item for item in member.__all__ if callable(getattr(member, item))]
        return "\n".join(_format_api_reference(f"{name}.{item}") for item in documented)
    return f"## {name}\n\n```text\n{inspect.getdoc(member)}\n```\n"
