"""Detection of a file's format from its first bytes, because vendors share file extensions."""

import re
from typing import IO

from calibrant.io.errors import (
    NoSpectraError,
    make_empty_file_error,
    make_unsupported_format_error,
)
lazy from calibrant.io.instruments.ole import detect_container_format

_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_SIGNATURES = {
    b"\n\n\xfe\xfe": "opus",
    b"Spectral Data File": "omnic",
    b"PEPE2D": "perkinelmer",
    b"MATLAB 5": "matlab",
    b"MATLAB 7": "matlab",
    b"NIRCAL Project File": "nircal",
    b"WDF1": "renishaw",
    b"L~S ": "jasco",
    b"PK\x03\x04": "workbook",
}
_JCAMP_SIGNATURE = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s*\$\$[^\r\n]*[\r\n])*\s*## ?(?:TITLE|JCAMP)[^=\n]*=", re.I
)
_UNSUPPORTED_SIGNATURES = {
    b"Spectral Exte File": "an OMNIC series. Split it into .spa files in OMNIC",
    b"PEPE": "a PerkinElmer image or map. Export its spectra as .sp files",
    b"\x1f\x8b": "a gzip archive. Unpack it first",
    b"%PDF": "a PDF document. Export the spectra as JCAMP-DX or CSV",
}

# The file type, a segment count from 1 to 20 at byte 160, and the spacing mode at byte 202.
_FOSS_SIGNATURE = re.compile(rb"[\x01\x02]\0.{158}[\x01-\x14]\0.{40}[\0-\x03]\0", re.DOTALL)
_UNSUPPORTED_PATTERNS = {
    re.compile(rb"\0\0(\x70|\x8c)\x42"): ("a file of Avantes AvaSoft 6 or 7", "ASCII in AvaSoft"),
    re.compile(rb"STR\d\d"): ("an Avantes Store-to-RAM series", "ASCII in AvaSoft"),
}
_UNSUPPORTED_SUFFIXES = {
    **dict.fromkeys((".nir", ".cal", ".da"), ("a kind of FOSS or Büchi file", "JCAMP-DX or text")),
    **dict.fromkeys((".jws", ".jrs"), ("a kind of JASCO file", "CSV or JCAMP-DX")),
    **dict.fromkeys((".l6s", ".l6m", ".ngs", ".ngc"), ("a Horiba LabSpec file", "text or SPC")),
    **dict.fromkeys((".dsw", ".bsw"), ("an Agilent Cary file", "CSV")),
    ".wxd": ("a file of Renishaw WiRE 3", "text or SPC"),
}


def detect_format(stream: IO[bytes], suffix: str) -> str:
    """Return "workbook", "text", or the name of a module of ``instruments``.

    Raise for an empty file and for a format that is recognized but not supported.
    """
    header = stream.read(512)
    if not header:
        raise make_empty_file_error()
    if suffix.lower() == ".procspec" and header.startswith(b"PK"):
        raise make_unsupported_format_error(
            "an Ocean Optics ProcSpec file", "tab-delimited text or JCAMP-DX"
        )
    for signature, file_format in _SIGNATURES.items():
        if header.startswith(signature):
            return file_format
    for signature, explanation in _UNSUPPORTED_SIGNATURES.items():
        if header.startswith(signature):
            raise NoSpectraError(t"this is {explanation}.", code="unsupported_file_type")
    if header.startswith(_OLE_SIGNATURE):
        return detect_container_format(stream)
    if _JCAMP_SIGNATURE.match(header):
        return "jcamp"
    if b"\0\0" in header:
        if re.match(rb"ASD|as[d1-9]", header):
            return "asd"
        if re.match(rb"AVS\d\d[\x01-\x1f]", header):
            return "avantes"
        if _FOSS_SIGNATURE.match(header):
            return "foss"
        for pattern, (description, export_format) in _UNSUPPORTED_PATTERNS.items():
            if pattern.match(header):
                raise make_unsupported_format_error(description, export_format)
        if header[1:2] in (b"K", b"L", b"M") and re.search(rb"[\0-\x08]", header[:32]):
            return "spc"
        if suffix.lower() == ".mat":  # version 4 has no signature
            return "matlab"
        if suffix.lower() in _UNSUPPORTED_SUFFIXES:
            raise make_unsupported_format_error(*_UNSUPPORTED_SUFFIXES[suffix.lower()])
    return "text"
