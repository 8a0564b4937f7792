"""A ``repr`` of one or two lines for dataclasses that hold large arrays."""

from dataclasses import fields, is_dataclass
from textwrap import shorten
from typing import Any

_WIDTH, _FIELD_WIDTH = 500, 60


class CompactRepr:
    """Base class for dataclasses whose ``repr`` gives arrays by shape and large fields by type."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # ``dataclass`` generates ``__repr__`` unless the class itself defines one.
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    def __repr__(self) -> str:
        names: list[str] = [field.name for field in fields(self)] if is_dataclass(self) else []
        parts = ", ".join(f"{name}={_format_compact(getattr(self, name))}" for name in names)
        return f"{type(self).__name__}({shorten(parts, _WIDTH, placeholder=' ...')})"


def _format_compact(value: Any) -> str:
    if shape := getattr(value, "shape", ()):
        return f"<{' × '.join(map(str, shape))} values>"
    if len(text := repr(value)) <= _FIELD_WIDTH:
        return text
    if isinstance(value, str):
        return repr(shorten(value, _FIELD_WIDTH, placeholder=" ..."))
    if isinstance(value, dict | list | tuple):
        return f"<{type(value).__name__} of {len(value)}>"
    return f"<{type(value).__name__}>"
