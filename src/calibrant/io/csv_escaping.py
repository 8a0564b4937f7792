"""Escaping of CSV cells, so that a spreadsheet does not evaluate user text as a formula."""

import re

# A spreadsheet set to another separator also starts a cell after a semicolon, tab or line break.
# Apostrophes already there are escaped too, so that reading back is exact.
_FORMULA = r"(?='*\"*[=+\-@])"
_UNESCAPED = re.compile(rf"(^\s*|[;\t\r\n]){_FORMULA}")
_ESCAPED = re.compile(rf"(^\s*|[;\t\r\n])'{_FORMULA}")
_NEGATIVE_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def escape_formula(text: str) -> str:
    """Put an apostrophe before anything that a spreadsheet would evaluate."""
    return text if _NEGATIVE_NUMBER.fullmatch(text) else _UNESCAPED.sub(r"\1'", text)


def unescape_formula(text: str) -> str:
    """Return the original text of the output of ``escape_formula``."""
    return _ESCAPED.sub(r"\1", text) if "'" in text else text
