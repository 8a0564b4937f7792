"""Parsing of options that take a value for each target, such as ``fat=0.5``."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from calibrant.data.errors import CalibrantError
from calibrant.data.name_matching import require_name


def parse_target_assignments(
    argument: object, targets: Collection[str], option: str, owner: str = "The model"
) -> list[tuple[str | None, Any]]:
    """Return a ``(target, value)`` pair for each entry of ``argument``, in order.

    Parameters
    ----------
    argument : object
        None, a scalar, ``"VALUE"``, ``"TARGET=VALUE"``, a mapping by target, or a list of these.
        Text is split at its last ``=``, because a column name may contain one.
    targets : collection of str
        The valid target names. They are matched without regard to letter case and spacing.
    option : str
        The keyword that received ``argument``, recorded in the error for an unknown target.
    owner : str
        The subject of that error's sentence.

    Returns
    -------
    list of (str or None, object)
        The target is None where the entry names none. A value is stripped text, except that the
        values of a mapping are returned unchanged.
    """
    if argument is None:
        return []
    if isinstance(argument, str | Mapping) or not isinstance(argument, Iterable):
        argument = [argument]
    pairs: list[tuple[str, Any]] = []
    for entry in argument:
        if isinstance(entry, Mapping):
            pairs += [(str(name), value) for name, value in entry.items()]
        else:
            name, _, text = str(entry).rpartition("=")
            pairs.append((name, text.strip()))
    try:
        return [
            (require_name(name, targets, owner, "target") if name else None, value)
            for name, value in pairs
        ]
    except CalibrantError as error:
        raise CalibrantError(error.message, option=option) from None
