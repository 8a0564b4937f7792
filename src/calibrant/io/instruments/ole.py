"""OLE containers, the format of old Excel workbooks and of Shimadzu and JASCO spectra."""

from io import SEEK_END
from typing import IO, Any

import olefile

from calibrant.io.errors import NoSpectraError, make_corrupt_file_error, translate_library_errors
from calibrant.io.instruments.binary import unpack

CONTAINER_DESCRIPTION = "Shimadzu, JASCO or Excel file"


def detect_container_format(stream: IO[bytes]) -> str:
    """Return "workbook", "jasco" or "shimadzu", according to the streams in the container."""
    with translate_library_errors(CONTAINER_DESCRIPTION), open_container(stream) as container:
        if any(map(container.exists, ("Workbook", "Book", "EncryptedPackage"))):
            return "workbook"
        if container.exists("Y-Data"):
            return "jasco"
        if any(names[-1] == "Y Data.1" and names[3:] for names in container.listdir()):
            return "shimadzu"
    raise NoSpectraError(
        "it has no Shimadzu UVProbe spectrum, JASCO spectrum or Excel sheet. Export it as text.",
        code="no_spectra",
    )


def open_container(stream: IO[bytes]) -> Any:
    """Open an OLE container, after checking its declared sizes against the file size.

    olefile follows a corrupt sector chain for as long as the declared size allows.
    """
    size = stream.seek(0, SEEK_END)
    stream.seek(0)
    shift, mini_shift, *sectors = unpack("<30xHH10xI16xI4xI", stream.read(512), 0)
    if shift not in (9, 12) or mini_shift != 6 or max(sectors) << shift > size:
        raise make_corrupt_file_error("its header declares more sectors than it has")
    container = olefile.OleFileIO(stream)
    has_invalid_sector = any(
        container.nb_sect <= sector < olefile.MAXREGSECT for sector in container.fat
    )
    if has_invalid_sector or any(entry and entry.size > size for entry in container.direntries):
        container.close()
        raise make_corrupt_file_error("a part of it lies beyond its end")
    return container


def read_stream(container: Any, *names: str) -> bytes:
    """Return the bytes of the stream at the path ``names``, or empty bytes if it is absent."""
    return container.openstream(list(names)).read() if container.exists(list(names)) else b""
