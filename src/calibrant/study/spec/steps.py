"""A method with its settings, as a study file names it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from calibrant.base import Estimator
from calibrant.base.parameters import NONE_KEYWORD, parse_parameter
from calibrant.base.registry import Role, find_method, get_methods
from calibrant.data import CalibrantError, format_suggestion
from calibrant.data.name_matching import match_keyword

# The study supplies the data, and is the only level that runs in parallel.
_RESERVED_PARAMETERS = {"X", "y", "groups", "n_jobs", "progress"}
# The study fills these in unless the file does.
_SUPPLIED_PARAMETERS = {"cv", "random_state"}


@cache
def get_default_settings(factory: Callable[..., Any]) -> dict[str, Any]:
    """Return the settings that a study file may give ``factory``, with their defaults."""
    parameters = inspect.signature(factory).parameters
    return {
        name: parameter.default
        for name, parameter in parameters.items()
        if name not in _RESERVED_PARAMETERS
    }


@dataclass(frozen=True, eq=False)
class Step:
    """A method and its settings.

    ``settings`` holds only what differs from the defaults, so equal steps have equal identities.
    """

    method: str
    factory: Callable[..., Any]
    settings: dict[str, Any]
    label: str | None = None

    @classmethod
    def parse(cls, role: Role, entry: Any, *, allow_unknown: bool = False) -> Step:
        """Read ``"Name"``, ``{method = "Name", setting = value}``, an estimator or its class.

        With ``allow_unknown``, an unregistered name gives a step that cannot be built. It keeps
        all its settings, because its defaults are unknown.
        """
        if isinstance(entry, Step):
            return entry
        if isinstance(entry, Estimator):
            entry = {"method": type(entry), **_get_nondefault_settings(entry)}
        table = {"method": entry} if isinstance(entry, str | type) else entry
        if not isinstance(table, Mapping):
            raise CalibrantError(
                t'Give a {role} as "Name" or as {{method = "Name", ...}}.', code="invalid_step"
            )
        table = {
            match_keyword(key, ("method", "label")) or key: value for key, value in table.items()
        }
        method, label = table.pop("method", None), table.pop("label", None)
        label = str(label) if label else None
        if allow_unknown and isinstance(method, str) and find_method(role, method) is None:
            return cls(method, _reject_unknown_method, table, label)
        method, factory = _resolve_method(role, method)
        return cls(method, factory, _parse_nondefault_settings(method, factory, table), label)

    @cached_property
    def identity(self) -> str:
        """The method and its settings as text, from which seeds and task keys are derived."""
        settings = ", ".join(f"{name}={value}" for name, value in self.settings.items())
        return f"{self.method}({settings})" if settings else self.method

    def __str__(self) -> str:
        return self.label or self.identity

    @property
    def cost(self) -> float:
        return getattr(self.factory, "cost", 0)

    @property
    def takes_weights(self) -> bool:
        return getattr(self.factory, "takes_weights", False)

    def supports_target_type(self, type_name: str) -> bool:
        type_names = getattr(self.factory, "target_kinds", None)
        return type_names is None or type_name in type_names

    def has_parameter(self, name: str) -> bool:
        return name in get_default_settings(self.factory)

    def build(self, **supplied: Any) -> Any:
        """Instantiate the method with its settings and the ``supplied`` ones that it accepts."""
        accepted = {
            name: value
            for name, value in supplied.items()
            if self.has_parameter(name) and value is not None
        }
        return self.factory(**(accepted | self.settings))

    def to_table(self) -> dict[str, Any]:
        """Return the TOML table with all defaults written out, so no later release changes them."""
        pinned = {
            name: value
            for name, value in get_default_settings(self.factory).items()
            if name not in _SUPPLIED_PARAMETERS and value is not None
        }
        settings = {name: _to_toml_value(value) for name, value in (pinned | self.settings).items()}
        return {"method": self.method, **settings, **({"label": self.label} if self.label else {})}


def _resolve_method(role: Role, method: Any) -> tuple[str, Callable[..., Any]]:
    """Return the name and the factory of ``method``, which is a registered name or a class."""
    if isinstance(method, type):
        if not issubclass(method, Estimator) or method.role != role:
            raise CalibrantError(
                t"{method.__name__} is not one of calibrant's {role} classes.",
                code="wrong_method_role",
            )
        # A different class with a registered name must not share its seeds and checkpoints.
        registered = find_method(role, method.__name__)
        if registered is not None and registered[1] is not method:
            return f"{method.__module__}.{method.__name__}", method
        return method.__name__, method
    if not isinstance(method, str):
        raise CalibrantError(
            t'This {role} has no name. Add method = "Name".', code="method_name_missing"
        )
    if (registered := find_method(role, method)) is None:
        raise CalibrantError(
            t"There is no {role} '{method}'. {format_suggestion(method, get_methods(role))}",
            code="unknown_method",
        )
    return registered


def _reject_unknown_method() -> None:
    raise CalibrantError("This method is not registered, so it cannot run.", code="unknown_method")


def _get_nondefault_settings(estimator: Estimator) -> dict[str, Any]:
    return {
        name: value
        for name, default in get_default_settings(type(estimator)).items()
        if repr(value := getattr(estimator, name)) != repr(default)
    }


def _to_toml_value(value: Any) -> Any:
    """Convert a setting to TOML. Other objects, such as splitters, become their ``repr``."""
    if isinstance(value, list | tuple):
        return list(map(_to_toml_value, value))
    if isinstance(value, str | int | float | Mapping):
        return value
    return NONE_KEYWORD if value is None else repr(value)


def _parse_nondefault_settings(
    method: str, factory: Callable[..., Any], table: Mapping[str, Any]
) -> dict[str, Any]:
    """Validate the settings in ``table``, and return those that differ from the defaults."""
    default_values = get_default_settings(factory)
    values = {}
    for key, value in table.items():
        if (name := match_keyword(key, default_values)) is None:
            raise CalibrantError(
                t"{method} has no setting '{key}'. {format_suggestion(key, default_values)}",
                code="unknown_setting",
            )
        values[name] = _normalize_value(parse_parameter(factory, name, value, method_name=method))
    for name, default in default_values.items():
        if default is inspect.Parameter.empty and name not in values:
            raise CalibrantError(
                t"{method} needs the setting '{name}'. Add it.", code="setting_missing"
            )
    return {
        name: values[name]
        for name, default in default_values.items()
        if name in values
        and (name in _SUPPLIED_PARAMETERS or _normalize_value(default) != values[name])
    }


def _normalize_value(value: Any) -> Any:
    """Return the canonical form of a setting: sequences as lists, and 7.0 as 7."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return int(value)
    return [_normalize_value(item) for item in value] if isinstance(value, list | tuple) else value
