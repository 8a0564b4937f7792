"""The cell texts that stand for a missing value."""

_MISSING_VALUE_TEXTS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "-", "?"})


def is_missing(cell: str) -> bool:
    """Return whether the stripped text ``cell`` holds no value, in a column of any type."""
    return cell.lower() in _MISSING_VALUE_TEXTS


def is_missing_number(cell: str) -> bool:
    """Return whether the stripped text ``cell`` holds no value, in a numeric column.

    ``none`` is missing only here. As a label it is a class: the adulterant of a pure sample.
    """
    return is_missing(cell) or cell.lower() == "none"
