"""A file to read, whether it is on disk or an open stream such as an upload."""

import io
import os
from pathlib import Path
from typing import IO, Any

from calibrant.data import CalibrantError
from calibrant.io.paths import expand_home

type Readable = str | os.PathLike[str] | IO[bytes]


def is_path_or_stream(value: object) -> bool:
    """Return whether ``value`` is a path or a stream."""
    return isinstance(value, str | os.PathLike) or hasattr(type(value), "read")


class InputFile:
    """A path or a named binary stream. For a stream, ``path`` is only a name."""

    def __init__(self, source: Any) -> None:
        self.stream: IO[bytes] | None = None
        if not isinstance(source, str | os.PathLike):
            has_name = is_path_or_stream(source) and isinstance(
                getattr(source, "name", 0), str | os.PathLike
            )
            if not has_name or isinstance(source, io.TextIOBase):
                type_name = type(source).__name__
                raise CalibrantError(
                    t"Expected the path of a file or folder, or a binary stream with a name, got "
                    t"{type_name}.",
                    code="invalid_input_type",
                )
            self.stream = source if source.seekable() else io.BytesIO(source.read())
        path = source if isinstance(source, Path) else Path(source.name if self.stream else source)
        self.path = expand_home(path)
        self.is_on_disk = self.stream is None or isinstance(source, io.BufferedReader | io.FileIO)

    def __str__(self) -> str:
        return str(self.path)

    def open(self) -> IO[bytes]:
        """Return a new binary stream of the content. The caller's own stream stays open."""
        if self.stream:
            self.stream.seek(0)
            return io.BytesIO(self.stream.read())
        if not self.path.is_file() and self.path.exists():
            raise CalibrantError(
                "this is not an ordinary file. Save the data to a file first.",
                code="not_a_regular_file",
            )
        return self.path.open("rb")
