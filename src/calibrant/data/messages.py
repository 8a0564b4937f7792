"""Errors, warnings, notes and verdict sentences as records that each front end formats."""

import ast
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain, count
from numbers import Integral, Real
from pathlib import PurePath
from string import Formatter
from string.templatelib import Interpolation, Template, convert
from typing import Any, Literal, Self

from calibrant.data.formatting import format_list, get_natural_key

type Severity = Literal["info", "warning", "error"]
type Text = str | Template
type Value = str | int | float | PurePath | Option | SampleIds
type Part = str | PurePath | Option | SampleIds

# These keyword arguments are plural, but their flags are singular and given once for each item.
_REPEATED_FLAGS = {"ranges": "range", "inputs": "input"}


@dataclass(frozen=True)
class Option:
    """A keyword argument that a message names, with the value that it recommends, if any.

    ``True`` is a switch. A tuple is an option given once for each item.
    """

    name: str
    value: str | float | bool | tuple[str, ...] | None = None

    def format_for_python(self) -> str:
        """Return the keyword argument: ``unit='nm'``, or its name in backticks without a value."""
        value = list(self.value) if isinstance(self.value, tuple) else self.value
        return f"`{self.name}`" if value is None else f"{self.name}={value!r}"

    def format_for_cli(self) -> str:
        """Return the command-line option: ``--unit nm``, or ``--align`` for a switch."""
        flag = "--" + _REPEATED_FLAGS.get(self.name, self.name).replace("_", "-")
        if self.value is None or self.value is True:
            return flag
        if isinstance(self.value, tuple):
            return " ".join(f'{flag} "{item}"' for item in self.value)
        has_space = isinstance(self.value, str) and " " in self.value
        return f'{flag} "{self.value}"' if has_space else f"{flag} {self.value}"


@dataclass(frozen=True, init=False)
class SampleIds:
    """The samples that a message names. The text lists the first ``limit`` and counts the rest."""

    ids: tuple[str, ...]
    limit: int

    def __init__(self, ids: Iterable[object], limit: int = 8) -> None:
        object.__setattr__(self, "ids", tuple(map(str, ids)))
        object.__setattr__(self, "limit", limit)

    @classmethod
    def from_scans(cls, ids: Iterable[object]) -> Self:
        """Return the distinct values of ``ids`` in natural order."""
        names = sorted(set(map(str, ids)), key=get_natural_key)
        return cls(names)

    def __str__(self) -> str:
        return format_list(self.ids, self.limit)


class Message(str):
    """A sentence for the user, with the record that it was formatted from.

    As a string it is the sentence with options spelled as Python keyword arguments. String
    operations return a plain ``str``, so combine messages with a t-string or ``join_messages``.

    Parameters
    ----------
    code : str
        The kind of message. Programs test this, because the wording may change.
    severity : {"info", "warning", "error"}
    template : str
        A ``str.format`` template with one named field for each entry of ``values``.
    values : mapping
        Text, numbers, paths, options, sample IDs and nested messages.
    source : str, optional
        The file that the message is about.
    option : str, optional
        The keyword argument that resolves the problem. A front end may offer a control for it.
    choices : iterable of str
        The valid values of ``option``, if known.
    """

    code: str
    severity: Severity
    template: str
    values: dict[str, Value]
    source: str | None
    option: str | None
    choices: tuple[str, ...]

    def __new__(
        cls,
        code: str,
        severity: Severity,
        template: str,
        values: Mapping[str, Value],
        source: str | None = None,
        option: str | None = None,
        choices: Iterable[str] = (),
    ) -> Self:
        text = _join_parts(_iter_parts(template, values), Option.format_for_python)
        self = super().__new__(cls, text)
        self.code, self.severity = code, severity
        self.template, self.values = template, dict(values)
        self.source, self.option, self.choices = source, option, tuple(choices)
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        record = self.code, self.severity, self.template, self.values
        return type(self), (*record, self.source, self.option, self.choices)

    def replace_fields(self, **changes: Any) -> Message:
        """Return a copy with other values of the constructor's parameters."""
        return Message(**vars(self) | changes)

    def add_source(self, source: object) -> Message:
        """Return the message with the file name ``source`` and a colon before it."""
        name = _make_unique_name("source", self.values)
        values = self.values | {name: _normalize_value(source, "")[0]}
        template = f"{{{name}}}: {self.template}"
        return self.replace_fields(template=template, values=values, source=str(source))

    def iter_parts(self) -> Iterator[Part]:
        """Yield the sentence as text, paths, options and sample IDs, without nested messages."""
        return _iter_parts(self.template, self.values)

    def format_for_cli(self) -> str:
        """Return the sentence with options spelled as command-line flags."""
        return _join_parts(self.iter_parts(), Option.format_for_cli)

    def to_json(self) -> dict[str, Any]:
        """Return the record as JSON data that ``from_json`` reads."""
        values = {name: _encode_value(value) for name, value in self.values.items()}
        record = vars(self) | {"values": values, "choices": list(self.choices)}
        return {key: value for key, value in record.items() if value not in (None, [])}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        """Return the message that ``to_json`` stored."""
        values = {name: _decode_value(value) for name, value in record["values"].items()}
        return cls(**{**record, "values": values})


def make_message(
    code: str,
    severity: Severity,
    text: Text,
    *,
    source: str | None = None,
    option: str | None = None,
    choices: Iterable[str] = (),
) -> Message:
    """Return a message whose template and values are those of the t-string ``text``.

    A value is named after the variable, attribute or key in its expression, in lower case:
    ``{count}``, ``{self.count}``, ``{cv["count"]}`` and ``{format_number(count)}`` all give
    ``values["count"]``. A repeated name is numbered, as in ``count_2``.
    """
    return Message(code, severity, *_compile_template(text), source, option, choices)


def make_info(
    code: str, text: Text, *, source: str | None = None, option: str | None = None
) -> Message:
    """Return a message that states a fact or a result. See ``make_message``."""
    return make_message(code, "info", text, source=source, option=option)


def make_warning(
    code: str, text: Text, *, source: str | None = None, option: str | None = None
) -> Message:
    """Return a message about something that the user should check. See ``make_message``."""
    return make_message(code, "warning", text, source=source, option=option)


def to_message(text: str | BaseException, severity: Severity = "warning") -> Message:
    """Return the record behind a message, error or warning, or wrap other text in a new one."""
    record = getattr(text, "message", text)
    return record if isinstance(record, Message) else make_message("text", severity, str(text))


def join_messages(texts: Iterable[Text], separator: str = " ") -> Template:
    """Join messages, t-strings and plain text like ``str.join``, keeping their values."""
    joined = t""
    for index, part in enumerate(texts):
        joined += Template(separator if index else "") + t"{part}"
    return joined


def _compile_template(text: Text) -> tuple[str, dict[str, Value]]:
    """Return the ``str.format`` template and the values of a t-string, a message or plain text."""
    if isinstance(text, Message):
        return text.template, text.values
    pieces: list[str] = []
    values: dict[str, Value] = {}
    for item in _flatten_template(text) if isinstance(text, Template) else [text]:
        if isinstance(item, str):
            pieces.append(item.replace("{", "{{").replace("}", "}}"))
            continue
        value, format_spec = _normalize_value(
            convert(item.value, item.conversion), item.format_spec
        )
        stem = (
            f"{value.name}_option"
            if isinstance(value, Option)
            else _derive_placeholder_name(item.expression)
        )
        name = _make_unique_name(stem, values)
        values[name] = value
        pieces.append(f"{{{name}:{format_spec}}}" if format_spec else f"{{{name}}}")
    return "".join(pieces), values


@cache
def _derive_placeholder_name(expression: str) -> str:
    """Return the name of the value of an interpolated ``expression``."""
    return _get_node_name(ast.parse(f"({expression})", mode="eval").body).lstrip("_").lower()


def _get_node_name(node: ast.expr) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Subscript(slice=ast.Constant(value=str(key))) if key.isidentifier():
            return key
        # These two results differ in meaning from their first argument.
        case ast.Call(func=ast.Name(id="len"), args=[argument]):
            return f"{_get_node_name(argument)}_count"
        case ast.Call(func=ast.Name(id="format_suggestion")):
            return "suggestion"
        case (
            ast.Call(args=[inner, *_])
            | ast.Call(func=ast.Attribute(value=inner))
            | ast.Subscript(value=inner)
            | ast.List(elts=[inner])
            | ast.IfExp(body=inner)
            | ast.BinOp(left=inner, op=ast.Add(), right=ast.Constant(value=1))
            | ast.BoolOp(values=[inner, *_])
        ):
            return _get_node_name(inner)
    return "value"


def _make_unique_name(stem: str, values: Mapping[str, Value]) -> str:
    names = chain([stem], (f"{stem}_{number}" for number in count(2)))
    return next(name for name in names if name not in values)


def _flatten_template(template: Template) -> Iterator[str | Interpolation]:
    """Yield the text and the interpolations of ``template`` and of the t-strings inside it."""
    for item in template:
        if isinstance(item, Interpolation) and isinstance(item.value, Template):
            yield from _flatten_template(item.value)
        else:
            yield item


def _normalize_value(value: object, format_spec: str) -> tuple[Value, str]:
    """Return a value that JSON and pickle can store, and the format spec still to be applied."""
    match value:
        case Message() | Option() | SampleIds() | PurePath():
            return value, ""
        case BaseException():
            return to_message(value, "error"), ""
        case Integral() if not isinstance(value, bool):
            return int(value), format_spec
        case Real() if (isinstance(value, float) or format_spec) and math.isfinite(value):
            return float(value), format_spec
    return format(value, format_spec), ""


def _iter_parts(template: str, values: Mapping[str, Value]) -> Iterator[Part]:
    for literal, name, format_spec, _ in Formatter().parse(template):
        if literal:
            yield literal
        if name is None:
            continue
        match value := values[name]:
            case Message():
                yield from value.iter_parts()
            case Option() | SampleIds() | PurePath():
                yield value
            case _:
                yield format(value, format_spec or "")


def _join_parts(parts: Iterable[Part], format_option: Callable[[Option], str]) -> str:
    return "".join(format_option(part) if isinstance(part, Option) else str(part) for part in parts)


def _encode_value(value: Value) -> Any:
    match value:
        case Message():
            return {"message": value.to_json()}
        case Option(name, setting):
            return {"option": name, "value": list(setting) if type(setting) is tuple else setting}
        case SampleIds():
            return {"samples": list(value.ids), "limit": value.limit}
        case PurePath():
            return {"path": str(value)}
    return value


def _decode_value(stored: Any) -> Value:
    match stored:
        case {"message": record}:
            return Message.from_json(record)
        case {"option": name, "value": setting}:
            return Option(name, tuple(setting) if isinstance(setting, list) else setting)
        case {"samples": ids, "limit": limit}:
            return SampleIds(ids, limit)
        case {"path": path}:
            return PurePath(path)
    return stored
