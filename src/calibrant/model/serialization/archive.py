"""The container of a model file: a zip of one JSON document and ``.npy`` arrays, with no code."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from calibrant.data import CalibrantError
from calibrant.io.write import write_atomically
from calibrant.ops.codec import decode, encode

DOCUMENT_NAME = "calibrant.json"
# Members are written uncompressed, so only a re-zipped file expands, and far less than this.
_MAX_EXPANSION = 20
_ALWAYS_ALLOWED_BYTES = 8_000_000
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RuntimeError,
    MemoryError,
)


def write_archive(path: str | PathLike[str], tree: Any, format_version: int) -> None:
    """Write ``tree`` to ``path`` atomically. Equal trees give identical bytes."""
    content, arrays = encode(tree)
    document = json.dumps({"format": format_version, "content": content}, indent=1, allow_nan=False)
    with write_atomically(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT_NAME), document)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_archive(path: str | PathLike[str], max_format_version: int) -> tuple[int, Any]:
    """Return the format version and the decoded tree of the archive at ``path``.

    The arrays are read-only, because equal arrays are stored once and shared.
    """
    with open(path, "rb") as file, wrap_load_errors(path), zipfile.ZipFile(file) as archive:
        _check_uncompressed_size(archive, Path(path).stat().st_size)
        document = json.loads(archive.read(DOCUMENT_NAME))
        format_version = document["format"]
        if format_version > max_format_version:
            raise CalibrantError(
                t"it has format {format_version}, and this version of calibrant reads "
                t"formats up to {max_format_version}. Upgrade calibrant.",
                code="upgrade",
            )
        if format_version not in range(1, max_format_version + 1):
            raise ValueError(f"'format' must be a positive integer, got {format_version!r:.40}")
        arrays = {}
        for name in {name for name in archive.namelist() if name.endswith(".npy")}:
            with archive.open(name) as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
                # zipfile verifies the CRC only when a member has been read to its end.
                member.read()
            array.flags.writeable = False
            arrays[name.removesuffix(".npy")] = array
        return int(format_version), decode(document["content"], arrays)


def is_model_file(path: str | PathLike[str]) -> bool:
    """Return whether ``path`` has the extension or the contents of a model file, valid or not."""
    if Path(path).suffix.lower() == ".calibrant":
        return True
    return zipfile.is_zipfile(path) and zipfile.Path(Path(path), DOCUMENT_NAME).exists()


@contextmanager
def wrap_load_errors(path: str | PathLike[str]) -> Iterator[None]:
    """Convert any error from reading a corrupt file into a ``CalibrantError`` naming ``path``."""
    try:
        yield
    except CalibrantError as error:
        raise CalibrantError(
            t"{Path(path)} cannot be used: {error}", code=error.code, source=str(path)
        ) from error
    except _CORRUPTION_ERRORS as error:
        raise CalibrantError(
            t"{Path(path)} is damaged or is not a calibrant model ({error}). "
            t"Give the .calibrant file that `calibrant fit` wrote, or restore it from a backup.",
            code="corrupt_model",
        ) from error


def _check_uncompressed_size(archive: zipfile.ZipFile, file_size: int) -> None:
    """Raise if the members would expand far beyond ``file_size`` bytes, as in a zip bomb."""
    members = archive.infolist()
    # zipfile cannot limit other compression methods to their declared uncompressed size.
    supported_methods = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED
    if any(member.compress_type not in supported_methods for member in members):
        raise ValueError("unsupported compression")
    uncompressed_size = sum(member.file_size for member in members)
    if uncompressed_size > max(_ALWAYS_ALLOWED_BYTES, _MAX_EXPANSION * file_size):
        raise CalibrantError(
            t"its {file_size:,} bytes would unpack to {uncompressed_size:,}, which indicates a "
            t"zip bomb. Get the file again from whoever fitted the model.",
            code="zip_bomb",
        )
