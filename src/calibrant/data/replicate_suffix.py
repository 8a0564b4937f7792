"""The suffixes that number the replicate scans of one sample, as in ``A12_1`` and ``A12_2``.

A suffix alone never proves that two scans are of one sample. The reference join removes one only
where the reference table lists the stem, and group detection tests the stems against the data.
"""

import re

_CONVENTIONAL_SUFFIXES = (
    r"[._\- #]+(?:(?:rep(?:licate)?|scan|r)[._\- ]?)?\d{1,5}",  # A12.0, A12-2, A12_rep3
    r"[._\- ]+[a-f]",  # A12_b
    r" ?\(\d+\)",  # A12 (2)
)
# These are as likely to name different samples, such as two subsamples or a treatment.
_AMBIGUOUS_SUFFIXES = (
    r"[\s_./#-]+(?:rep|scan|run|r|s)?[\s_-]*(?:\d{1,3}|[a-z])",  # A12/2, A12_run2, A12_x
    r"\s*\((?:\d{1,3}|[a-z])\)",  # A12 (b)
    r"(?<=\d)(?:[a-z]|(?:rep|scan|r)\d{1,2})",  # A12b, A12r2
)
_CONVENTIONAL = re.compile(rf"(.+?)(?:{'|'.join(_CONVENTIONAL_SUFFIXES)})", re.IGNORECASE)
_CONVENTIONAL_OR_AMBIGUOUS = re.compile(
    rf"(.+?)(?:{'|'.join(_CONVENTIONAL_SUFFIXES)}|(?<=\w)(?:{'|'.join(_AMBIGUOUS_SUFFIXES)}))",
    re.IGNORECASE,
)
_MAX_ID_LENGTH = 255  # Bounds the backtracking of the patterns.


def strip_replicate_suffix(sample_id: str, *, include_ambiguous: bool = False) -> str:
    """Return ``sample_id`` without its last replicate suffix, or unchanged if it has none.

    ``include_ambiguous`` also removes suffixes such as the ``b`` of ``A12b``. Use it only to keep
    scans in one fold, never to give them one ID or one reference value.
    """
    pattern = _CONVENTIONAL_OR_AMBIGUOUS if include_ambiguous else _CONVENTIONAL
    match = pattern.fullmatch(sample_id) if len(sample_id) <= _MAX_ID_LENGTH else None
    return match[1] if match else sample_id
