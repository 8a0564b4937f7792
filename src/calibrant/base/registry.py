"""The registry of the methods that a study can name: built-in, registered and plug-in."""

import inspect
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, get_args

from calibrant.base.estimator import Estimator, Role
from calibrant.data import CalibrantError, Monitor
from calibrant.data.messages import make_warning
from calibrant.data.name_matching import match_keyword

__all__ = ["ROLES", "Role", "find_method", "get_methods", "register"]

type MethodTable = dict[str, Callable[..., Any]]

ROLES: tuple[Role, ...] = get_args(Role.__value__)
# "package" stands for all that it exports, and "module:NAME" for one table. Each is imported on
# first use.
_BUILTIN_SOURCES: dict[Role, tuple[str, ...]] = {
    "pretreatment": ("preprocess",),
    "selection": ("select",),
    "model": ("regress", "classify"),
    "fold scheme": ("split:FOLD_SCHEMES",),
    "splitter": ("split:SPLITTERS",),
    "screen": ("evaluate.screens:SCREENS",),
}
_registered: dict[str, type[Estimator]] = {}


def register[Class: type](cls: Class) -> Class:
    """Register a pretreatment, selector or model, so that studies can refer to it by name.

    A class replaces a registered class of the same name, so a notebook cell can run twice.

    Parameters
    ----------
    cls : type
        A subclass of ``calibrant.base.Transformer`` or ``Regressor`` that implements ``_learn``, or
        of ``calibrant.select.selector.Selector`` that implements ``_search``.

    Returns
    -------
    type
        ``cls`` itself, so that this function can be used as a decorator.

    Examples
    --------
    >>> import numpy as np
    >>> from calibrant.base import Regressor
    >>> from calibrant.ops import Linear
    >>> @register
    ... class TrainingMean(Regressor):
    ...     def _learn(self, data):
    ...         return Linear(np.zeros(data.X.shape[1]), data.y.mean())  # doctest: +SKIP
    """
    method = _require_method_class(cls)
    _registered.pop(match_keyword(method.__name__, _registered) or "", None)
    _registered[method.__name__] = method
    return cls


def get_methods(role: Role) -> MethodTable:
    """Return all methods of ``role`` by name. Built-in names take precedence."""
    combined: MethodTable = {}
    for table in _iter_method_tables(role):
        combined |= {name: method for name, method in table.items() if name not in combined}
    return combined


def find_method(role: Role, name: str) -> tuple[str, Callable[..., Any]] | None:
    """Return the canonical name and the method that ``name`` matches, or None.

    Later method tables are not loaded once there is a match.
    """
    for table in _iter_method_tables(role):
        if (canonical_name := match_keyword(name, table)) is not None:
            return canonical_name, table[canonical_name]
    return None


def _iter_method_tables(role: Role) -> Iterator[MethodTable]:
    """Yield the built-in, the registered and the plug-in methods of ``role``, lazily."""
    yield from map(_load_builtin_methods, _BUILTIN_SOURCES[role])
    yield {name: cls for name, cls in _registered.items() if cls.role == role}
    yield {cls.__name__: cls for cls in _load_plugin_methods() if cls.role == role}


@cache
def _load_builtin_methods(source: str) -> MethodTable:
    """Import an entry of ``_BUILTIN_SOURCES`` and return its methods."""
    module_name, _, table_name = source.partition(":")
    module = import_module(f"calibrant.{module_name}")
    if table_name:
        return dict(getattr(module, table_name))
    return {name: getattr(module, name) for name in module.__all__}


@cache
def _load_plugin_methods() -> list[type[Estimator]]:
    """Return the classes of the entry-point group ``calibrant.methods``."""
    classes = []
    for entry in entry_points(group="calibrant.methods"):
        try:
            classes.append(_require_method_class(entry.load()))
        except Exception as error:  # One broken package must not hide the other methods.
            text = t"The installed method {entry.value} cannot be used: {error}"
            Monitor().note(make_warning("plugin_load_failed", text))
    return classes


def _require_method_class(cls: Any) -> type[Estimator]:
    """Return ``cls``, or raise if it is not a concrete estimator or has a built-in name."""
    is_estimator = isinstance(cls, type) and issubclass(cls, Estimator)
    if not is_estimator or inspect.isabstract(cls) or getattr(cls, "role", None) not in ROLES:
        raise CalibrantError(
            t"{cls!r} is not a method. Give a subclass of calibrant's Transformer or Regressor "
            t"that implements _learn, or of its Selector that implements _search.",
            code="not_a_method",
        )
    names = (
        name
        for sources in _BUILTIN_SOURCES.values()
        for source in sources
        for name in _load_builtin_methods(source)
    )
    if builtin_name := match_keyword(cls.__name__, names):
        raise CalibrantError(
            t"calibrant has a built-in method '{builtin_name}'. Rename your class.",
            code="method_name_conflict",
        )
    return cls
