"""The package's exception and warning classes, and checks that raise them."""

import errno
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Self

from calibrant.data.formatting import format_list
from calibrant.data.messages import Message, Text, make_message, to_message


class CalibrantError(ValueError):
    """Invalid input. The message says what is wrong, where, and how to correct it.

    Parameters
    ----------
    message : str or t-string
        The sentence. A ``Message`` keeps its own code, source, option and choices.
    code : str, optional
        The kind of error. Programs test this, because the wording may change.
    source : str, optional
        The file that caused the error.
    option : str, optional
        The keyword argument that resolves the error.
    choices : iterable of str
        The valid values of ``option``, if known.

    Attributes
    ----------
    message : Message
        The record of the error, with the values that its sentence names.
    """

    def __init__(
        self,
        message: Text,
        *,
        code: str | None = None,
        source: str | None = None,
        option: str | None = None,
        choices: Iterable[str] = (),
    ) -> None:
        if isinstance(message, Message):
            code, source = code or message.code, source or message.source
            option, choices = option or message.option, tuple(choices) or message.choices
        self.message = make_message(
            code or "invalid_input", "error", message, source=source, option=option, choices=choices
        )
        super().__init__(str(self.message))
        self.code, self.source, self.option = self.message.code, source, option
        self.choices = self.message.choices

    def add_source(self, source: object) -> Self:
        """Return the same error with the file name ``source`` before its message."""
        return type(self)(self.message.add_source(source))


class Cancelled(Exception):
    """Raised by a job whose monitor requested cancellation."""


class CalibrantWarning(UserWarning):
    """A method could not follow its settings exactly. ``message`` says what it did instead."""

    def __init__(self, message: str) -> None:
        self.message = to_message(message)
        super().__init__(str(message))


def to_calibrant_error(error: OSError | MemoryError | CalibrantError) -> CalibrantError:
    """Convert an operating system or memory error to a ``CalibrantError`` with a hint."""
    if isinstance(error, CalibrantError):
        return error
    if isinstance(error, MemoryError):
        return CalibrantError(
            "There is not enough memory. Close other programs, or use fewer spectra.",
            code="out_of_memory",
        )
    if error.filename is None:
        return CalibrantError(str(error), code="os_error")
    hint = "Check the path."
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        hint = "Free some space on that disk, or write to another."
    elif isinstance(error, PermissionError):
        hint = "Close it in other programs, and check its permissions."
    path = error.filename2 or error.filename
    return CalibrantError(t"{path}: {error.strerror}. {hint}", code="os_error")


def format_suggestion(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the choice closest to ``word``, or else lists ``choices``."""
    choices_by_lowercase = {choice.lower(): choice for choice in choices}
    close_matches = get_close_matches(word.lower(), choices_by_lowercase, n=1)
    if close_matches:
        return f"Did you mean '{choices_by_lowercase[close_matches[0]]}'?"
    return (
        f"Choose from: {format_list(choices_by_lowercase.values(), 30)}."
        if choices_by_lowercase
        else "There are none."
    )


def require_choice(
    option: str, value: object, choices: Collection[str], *, subject: str | None = None
) -> str:
    """Return ``value`` if it is among ``choices``, or raise an error about the keyword ``option``.

    ``subject`` replaces ``option`` in the error's sentence.
    """
    if not isinstance(value, str) or value not in choices:
        name = subject or option
        raise CalibrantError(
            t"{name} cannot be {value!r}. {format_suggestion(str(value), choices)}",
            code="invalid_choice",
            option=option,
            choices=choices,
        )
    return value
