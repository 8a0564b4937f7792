"""Matching of scans to the keys of a reference table."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from calibrant.data.name_matching import normalize_name
from calibrant.data.replicate_suffix import strip_replicate_suffix

_EXTENSION = re.compile(
    r"\.(spa|spg|spc|sp|asd|j?dx|jcm|mat|dpt|wdf|j[wr]s|sed|sig|(?:rfl|trm|abs|raw|rwd)8|csv|tsv|txt|asc|dat|prn|xlsx?)$",
    re.I,
)
_ASD_COUNTER = re.compile(r"(.+)\d{5}\.asd", re.IGNORECASE)


def match_reference_keys(
    ids: Sequence[str], files: Sequence[str], keys: Iterable[str], strip_suffixes: bool = True
) -> list[str | None]:
    """Return the reference key of each scan, or None where no key matches unambiguously.

    A key matches a scan's ID or file name exactly, then in another letter case, and then, with
    ``strip_suffixes``, without its replicate suffix. ``files`` may hold empty strings.
    """
    exact_keys = set(keys) - {""}
    keys_by_normalized_id = defaultdict(set)
    for key in exact_keys:
        keys_by_normalized_id[_normalize_id(key)].add(key)
    matched_keys = exact_keys & {*ids, *files}
    # If the table lists A12_2 beside A12, then A12_1 is a sample too, not a replicate of A12.
    listed_stems = {stem for key in exact_keys for stem in iter_replicate_stems(_normalize_id(key))}

    def find_key(name: str, file: str) -> str | None:
        for identifier in name, file:
            if identifier in exact_keys:
                return identifier
        for identifier in name, file:
            if (
                len(candidates := keys_by_normalized_id.get(_normalize_id(identifier), set())) == 1
                and not candidates <= matched_keys
            ):
                return next(iter(candidates))
        if not strip_suffixes:
            return None
        asd_match = _ASD_COUNTER.fullmatch(file)
        for stem in [*iter_replicate_stems(name), *([asd_match[1]] if asd_match else [])]:
            candidates = (
                {stem}
                if stem in exact_keys
                else keys_by_normalized_id.get(_normalize_id(stem), set())
            )
            if candidates:
                is_unambiguous = len(candidates) == 1 and _normalize_id(stem) not in listed_stems
                return next(iter(candidates)) if is_unambiguous else None
        return None

    pairs = list(zip(ids, files, strict=True))
    key_by_pair = {pair: find_key(*pair) for pair in set(pairs)}
    return [key_by_pair[pair] for pair in pairs]


def get_sample_id(name: str, key: str) -> str:
    """Return the sample ID of a scan that matched ``key``: the key, unless it is a file name."""
    return name if _EXTENSION.search(key) else key


def _normalize_id(name: str) -> str:
    """Normalize letter case and spacing, and reduce a file path to its stem."""
    if _EXTENSION.search(name):
        name = _EXTENSION.sub("", re.split(r"[\\/]", name)[-1])
    return normalize_name(name)


def iter_replicate_stems(name: str) -> Iterator[str]:
    """Yield ``name`` without one replicate suffix, then without two, as in ``A12_1.0``."""
    for _ in range(2):
        if (stem := strip_replicate_suffix(name)) == name:
            return
        name = stem
        yield name
