"""The errors that readers share.

A reader's message gives the location within the file, and starts in lower case because
``attach_source_to_errors`` puts the file name before it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from calibrant.data import CalibrantError
from calibrant.data.messages import Message, Option, Text
from calibrant.io.input_file import InputFile

EXPORT_AGAIN_HINT = "Copy or export the file again."


class NoSpectraError(CalibrantError):
    """The file is intact or of an unknown format, and holds something other than spectra."""


class BackgroundError(CalibrantError):
    """The file holds a background measurement instead of a sample spectrum."""


def make_corrupt_file_error(detail: Text) -> CalibrantError:
    return CalibrantError(
        t"the file is cut short or damaged ({detail}). {EXPORT_AGAIN_HINT}", code="corrupt_file"
    )


def make_empty_file_error() -> NoSpectraError:
    return NoSpectraError(t"it is empty. {EXPORT_AGAIN_HINT}", code="empty_file")


def make_background_error() -> BackgroundError:
    return BackgroundError("this is a background. Give the files of samples.", code="background")


def make_header_only_error() -> CalibrantError:
    return CalibrantError(
        "it has headings but no spectra below them. Export it again.", code="header_only"
    )


def make_axis_only_error() -> CalibrantError:
    return CalibrantError(
        "it has positions but no values beside them. Export it again.", code="axis_only"
    )


def make_unsupported_format_error(description: str, export_format: str) -> CalibrantError:
    return CalibrantError(
        t"this is {description}, which is not read. Export it as {export_format}.",
        code="unread_format",
    )


def make_interferogram_error() -> CalibrantError:
    return CalibrantError(
        "this is an interferogram, not a spectrum. "
        "Process it to a spectrum in the instrument's software.",
        code="interferogram",
    )


def make_unknown_format_error() -> NoSpectraError:
    return NoSpectraError(
        t"this is not a known instrument format, or text in a known encoding. Export it as "
        t"JCAMP-DX or CSV; if it is text, save it as UTF-8 or name its encoding with "
        t"{Option('encoding')}.",
        code="unknown_format",
        option="encoding",
    )


@contextmanager
def attach_source_to_errors(source: InputFile | str) -> Iterator[None]:
    """Prefix errors with the file name, and convert decoding, OS and memory errors."""
    name = source.path if isinstance(source, InputFile) else source
    try:
        yield
    except CalibrantError as error:
        raise error.add_source(name) from None
    except UnicodeError:
        raise make_unknown_format_error().add_source(name) from None
    except OSError as error:
        reason = error.strerror or str(error)
        raise CalibrantError(
            t"{reason}. Check the path, and close any program that has the file open.",
            code="file_unreadable",
        ).add_source(name) from None
    except MemoryError:
        raise CalibrantError(
            "it does not fit in memory. Split it.", code="out_of_memory"
        ).add_source(name) from None


def strip_file_name_prefix(message: Message) -> Message:
    """Return ``message`` without the file name that ``attach_source_to_errors`` put before it."""
    source_field, _, template = message.template.partition(": ")
    values = {
        name: value for name, value in message.values.items() if f"{{{name}}}" != source_field
    }
    return message.replace_fields(template=template, values=values, source=None)


@contextmanager
def translate_library_errors(format_name: str) -> Iterator[None]:
    """Report any exception of a third-party parser as a corrupt file."""
    try:
        yield
    except CalibrantError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # A Rust panic does not derive from Exception.
        raise make_corrupt_file_error(t"not a valid {format_name}: {str(error)[:80]}") from None
