"""The presets, recipes, methods and settings that the forms offer."""

import inspect
from collections.abc import Callable
from functools import cache
from types import NoneType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel

from calibrant.base.docstrings import format_help_text
from calibrant.base.registry import ROLES, get_methods
from calibrant.study.spec import schema
from calibrant.study.spec.files import list_builtin_studies, load_study
from calibrant.study.spec.steps import get_default_settings

# The other study tables hold methods or have dedicated controls.
_SETTING_TABLES: dict[str, type[BaseModel]] = {
    "validation": schema.ValidationSettings,
    "final": schema.FinalSettings,
}
_DATA_SETTINGS = ("set_aside_blunders", "average_replicates", "transform", "log_offset")


@cache
def build_catalogue() -> dict[str, Any]:
    """Return the built-in studies, the methods by role and the settings by study table."""
    fields = {name: table.model_fields for name, table in _SETTING_TABLES.items()}
    fields["data"] = {name: schema.DataSettings.model_fields[name] for name in _DATA_SETTINGS}
    fields["paper"] = {"follow": schema.PaperSettings.model_fields["follow"]}
    return {
        "studies": [
            {"name": name, "recipe": directory == "recipes", "text": load_study(path).description}
            for directory in ("presets", "recipes")
            for name, path in list_builtin_studies(directory).items()
        ],
        "methods": {
            role: [_serialize_method(name, method) for name, method in get_methods(role).items()]
            for role in ROLES
        },
        "tables": {
            table: [
                _serialize_setting(name, field.default, field.annotation)
                for name, field in settings.items()
            ]
            for table, settings in fields.items()
        },
    }


def _serialize_method(name: str, factory: Callable[..., Any]) -> dict[str, Any]:
    hints = get_type_hints(factory.__init__ if isinstance(factory, type) else factory)  # type: ignore[misc]
    return {
        "name": name,
        "text": format_help_text(factory),
        "kinds": getattr(factory, "target_kinds", None),
        "settings": [
            _serialize_setting(setting, default, hints.get(setting))
            for setting, default in get_default_settings(factory).items()
        ],
    }


def _serialize_setting(name: str, default: Any, hint: Any) -> dict[str, Any]:
    """Return a setting's default, and its choices if the type ``hint`` allows only those."""
    literals = [member for member in (hint, *get_args(hint)) if get_origin(member) is Literal]
    has_only_literals = get_origin(hint) is Literal or len(literals) + 1 == len(get_args(hint)) > 1
    choices = (
        [choice for member in literals for choice in get_args(member)] if has_only_literals else []
    )
    if hint in (bool, bool | None):
        choices = [True, False]
    elif default is not None and default not in choices:
        choices = []
    is_required = default is inspect.Parameter.empty
    return {
        "name": name,
        "default": "needed" if is_required else default,
        "choices": choices,
        "is_numeric": _is_numeric_type(hint),
    }


def _is_numeric_type(hint: Any) -> bool:
    """Return whether the type ``hint`` allows nothing but numbers and None."""
    if get_origin(hint) is Annotated:
        return _is_numeric_type(get_args(hint)[0])
    if get_origin(hint) is Union:
        return all(map(_is_numeric_type, get_args(hint)))
    return hint in (int, float, NoneType)
