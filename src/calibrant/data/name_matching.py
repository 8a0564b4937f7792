"""Matching of names regardless of letter case, spacing and Unicode form."""

import unicodedata
from collections.abc import Iterable

from calibrant.data.errors import CalibrantError, format_list, format_suggestion


def normalize_name(text: str) -> str:
    """Return ``text`` case-folded, in Unicode form NFKC and with single spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def find_matching_names(requested: str, names: Iterable[str]) -> list[str]:
    """Return the exact match in ``names``, or else all that equal ``requested`` once normalised."""
    names = list(names)
    return (
        [requested]
        if requested in names
        else [name for name in names if normalize_name(name) == normalize_name(requested)]
    )


def require_name(requested: str, names: Iterable[str], owner: str, noun: str) -> str:
    """Return the single entry of ``names`` that matches ``requested``, or raise an error.

    ``owner`` and ``noun`` word the error, as in "lab.csv has no column 'fat'".
    """
    names = list(names)
    matches = find_matching_names(requested, names)
    if len(matches) > 1:
        raise CalibrantError(
            t"{owner}: '{requested}' could mean {format_list(matches)}. Spell it exactly.",
            code="ambiguous_name",
        )
    if not matches:
        raise CalibrantError(
            t"{owner} has no {noun} '{requested}'. {format_suggestion(requested, names)}",
            code="unknown_name",
        )
    return matches[0]


def match_keyword(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice that equals ``word`` apart from letter case and punctuation, or None."""
    return next(
        (choice for choice in choices if _normalize_keyword(choice) == _normalize_keyword(word)),
        None,
    )


def _normalize_keyword(word: str) -> str:
    return "".join(filter(str.isalnum, normalize_name(word)))
