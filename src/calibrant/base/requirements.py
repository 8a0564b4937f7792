"""Plain wording for the requirements that pydantic reports as violated."""

from collections.abc import Iterable, Mapping
from typing import Any

# By pydantic's error type. The fields are those of the error's context.
_REQUIREMENTS = {
    **dict.fromkeys(["int_type", "int_parsing", "int_from_float"], "a whole number"),
    **dict.fromkeys(["float_type", "float_parsing"], "a number"),
    **dict.fromkeys(["bool_type", "bool_parsing"], "true or false"),
    **dict.fromkeys(["list_type", "tuple_type", "sequence_str"], "a list"),
    **dict.fromkeys(["dict_type", "model_type"], "a table"),
    "string_type": "text",
    "greater_than": "above {gt:g}",
    "greater_than_equal": "at least {ge:g}",
    "less_than": "below {lt:g}",
    "less_than_equal": "at most {le:g}",
    "too_short": "a list of length {min_length} or more",
    "too_long": "a list of length {max_length} or less",
}


def format_must_be_phrase(errors: Iterable[Mapping[str, Any]]) -> str:
    """Return the phrase that follows "must be", for the ``errors`` of one value.

    A union has an error for each member, so the requirements are alternatives.
    """
    return " or ".join(dict.fromkeys(map(_describe_requirement, errors)))


def _describe_requirement(error: Mapping[str, Any]) -> str:
    if requirement := _REQUIREMENTS.get(error["type"]):
        return requirement.format_map(error.get("ctx", {}))
    _, prefix, requirement = error["msg"].partition("Input should be ")
    return requirement if prefix else f"valid ({error['msg']})"
