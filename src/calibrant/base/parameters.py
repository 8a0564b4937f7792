"""Declaration and validation of the constructor parameters of estimators."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from math import inf
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import (
    Any,
    Literal,
    NamedTuple,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np
lazy from pydantic import TypeAdapter, ValidationError

from calibrant.base.requirements import format_must_be_phrase
from calibrant.data import CalibrantError, require_choice
from calibrant.data.messages import Text

# The spelling of None in a study file, since TOML has no null.
NONE_KEYWORD = "auto"


class _Range(NamedTuple):
    low: float
    high: float
    exclusive: bool

    def contains(self, number: Any) -> bool:
        return self.low < number < self.high if self.exclusive else self.low <= number <= self.high

    def describe(self) -> str:
        if self.high == inf:
            return f"above {self.low}" if self.exclusive else f"of at least {self.low}"
        if self.exclusive:
            return f"above {self.low} and below {self.high}"
        return f"from {self.low} to {self.high}"


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(cls: type | None = None, *, kw_only: bool = True) -> Callable[..., Any]:
    """Generate an estimator's constructor from its annotated attributes and those of its bases.

    Parameters
    ----------
    cls : type, optional
        The class, when the decorator is used without parentheses.
    kw_only : bool
        If False, the attributes declared before ``_: KW_ONLY`` may be passed by position.

    Returns
    -------
    type or decorator
        The class with its constructor or, without ``cls``, a decorator that adds it.

    Examples
    --------
    >>> @parameters
    ... class Thinning:
    ...     max_step: int = within(8, 1)
    >>> Thinning(max_step=4).max_step
    4
    """
    decorator = dataclass(kw_only=kw_only, eq=False, repr=False)
    return decorator if cls is None else decorator(cls)


def within(default: Any, low: float, high: float = inf, *, exclusive: bool = False) -> Any:
    """Declare the default and the valid range of a parameter, which is checked at each fit.

    Parameters
    ----------
    default : number, list of numbers or None
        The default value.
    low, high : float
        The limits of the value, or of each value if the parameter is a list.
    exclusive : bool
        Whether the limits themselves are invalid.

    Returns
    -------
    dataclasses.Field
        The value to assign to the attribute. See ``parameters`` for an example.
    """
    return field(default=default, metadata={"range": _Range(low, high, exclusive)})


def make_parameter_error(
    cls: type, name: str, value: object, hint: Text, *, code: str = "invalid_parameter"
) -> CalibrantError:
    """Return the error for the invalid ``value`` of parameter ``name``. ``hint`` is the remedy."""
    method = cls.__name__
    return CalibrantError(t"{method} cannot use {name}={value!r}. {hint}", code=code)


def check_parameters(cls: Any, arguments: Mapping[str, Any]) -> None:
    """Raise if an argument is outside the range or the choices that ``cls`` declares for it."""
    for name, (types, valid_range) in _get_declarations(cls).items():
        if name not in arguments or (arguments[name] is None and NoneType in types):
            continue
        value_types = [value_type for value_type in types if value_type is not NoneType]
        if value_types and all(get_origin(value_type) is Literal for value_type in value_types):
            choices = [choice for literal in value_types for choice in get_args(literal)]
            require_choice(name, arguments[name], choices, subject=f"{cls.__name__}'s {name}")
        elif valid_range is not None:
            _check_range(cls, name, arguments[name], value_types, valid_range)


def parse_parameter(factory: Callable[..., Any], name: str, value: Any, *, method_name: str) -> Any:
    """Convert a study file's ``value`` to the annotated type of a parameter, and validate it.

    Text is tried as it is, then in lower case, and then as None if it is ``NONE_KEYWORD``.
    ``method_name`` names ``factory`` in the error.
    """
    candidates = [value]
    if isinstance(value, str):
        candidates.append(value.lower())
        if value.lower() == NONE_KEYWORD:
            candidates.append(None)
    failures = []
    for candidate in candidates:
        try:
            parsed = _get_type_adapter(factory, name).validate_python(candidate)
        except ValidationError as error:
            failures.append(error.errors())
        else:
            check_parameters(factory, {name: parsed})
            return parsed
    # The location of an invalid list item has its index. It is more specific than other errors.
    item_errors = [item for item in failures[0] if int in map(type, item["loc"])]
    subject = t"Each entry in {name}" if item_errors else t"{name}"
    requirement = format_must_be_phrase(item_errors or failures[0])
    raise CalibrantError(
        t"{subject} of {method_name} must be {requirement}, got {value!r}.",
        code="invalid_parameter_type",
    )


@cache
def _get_type_adapter(factory: Callable[..., Any], name: str) -> TypeAdapter[Any]:
    hints = get_type_hints(factory.__init__ if isinstance(factory, type) else factory)  # type: ignore[misc]
    return TypeAdapter(hints.get(name, Any), config={"arbitrary_types_allowed": True})


@cache
def _get_declarations(cls: Any) -> dict[str, tuple[tuple[Any, ...], _Range | None]]:
    """Map each declared parameter of ``cls`` to its allowed types and its range, if any."""
    declarations = {}
    for parameter in fields(cls) if is_dataclass(cls) else ():
        hint = parameter.type
        hint = get_type_hints(cls)[parameter.name] if isinstance(hint, str) else hint
        types = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
        declarations[parameter.name] = types, parameter.metadata.get("range")
    return declarations


def _check_range(cls: type, name: str, value: Any, types: list[Any], valid_range: _Range) -> None:
    """Raise unless ``value`` is a number or a non-empty list, as ``types`` allow, in the range."""
    item_types = [get_args(hint)[0] for hint in types if get_origin(hint) in (list, Sequence)]
    allows_scalar = len(types) > len(item_types)
    needs_integer = int in types + item_types and float not in types + item_types

    def is_valid_number(number: Any) -> bool:
        is_number = isinstance(number, Integral if needs_integer else Real)
        return is_number and valid_range.contains(number)

    if isinstance(value, Sequence) or (isinstance(value, np.ndarray) and value.ndim == 1):
        is_valid = bool(item_types) and len(value) > 0 and all(map(is_valid_number, value))
    else:
        is_valid = allows_scalar and is_valid_number(value)
    if is_valid:
        return
    noun = "whole number" if needs_integer else "number"
    if not allows_scalar:
        expected = f"a list of {noun}s {valid_range.describe()}"
    elif item_types:
        expected = f"a {noun} {valid_range.describe()}, or a list"
    else:
        expected = f"a {noun} {valid_range.describe()}"
    raise make_parameter_error(cls, name, value, t"Give {expected}.", code="parameter_out_of_range")
