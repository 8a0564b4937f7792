"""Decoding of text files, with detection of their encoding."""

import re
from io import TextIOWrapper
from itertools import filterfalse
from typing import IO, TextIO

lazy from chardet import detect

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]
_NON_ASCII = re.compile(rb"[\x80-\xff]")
_PADDING = re.compile(rb"\0{8,}")  # NUL padding of instrument header fields.


def open_text(stream: IO[bytes], encoding: str | None) -> TextIO:
    """Return ``stream`` as text in ``encoding``, which is detected if None."""
    stream.seek(0)
    # Detect from the first non-ASCII block: a large table may have a single "µ" near its end.
    blocks = iter(lambda: stream.read(1 << 20) + stream.readline(1 << 20), b"")
    if not encoding and (block := next(filterfalse(bytes.isascii, blocks), None)):
        start = _NON_ASCII.search(block).start()  # type: ignore[union-attr]
        sample = _PADDING.sub(b"", block[start if start > 3 else 0 :][:4096])
        encoding = detect(sample, max_bytes=512, include_encodings=_ENCODINGS, compat_names=False)[
            "encoding"
        ]
    stream.seek(0)
    return TextIOWrapper(stream, encoding or "utf-8")
