"""Serialisation of operations and built-in types as JSON plus arrays, without pickle."""

import hashlib
import math
import pkgutil
from collections.abc import Mapping
from dataclasses import fields
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.data import CalibrantError
from calibrant.ops.operation import Operation

# Much deeper than any real model, and shallow enough for recursive traversal.
_MAX_DEPTH = 100


@cache
def get_operation_classes() -> dict[str, type[Operation]]:
    """Map each ``kind`` that a model file may contain to its class in this package."""
    classes = {}
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        for member in vars(import_module(f"{__package__}.{module.name}")).values():
            if isinstance(member, type) and issubclass(member, Operation):
                classes[vars(member).get("kind", "")] = member
    del classes[""]
    return classes


def encode(tree: Any) -> tuple[Any, dict[str, NDArray[Any]]]:
    """Return ``tree`` as strict JSON data, and the arrays it names. Equal arrays share a name."""
    arrays: dict[str, NDArray[Any]] = {}
    return _encode(tree, arrays), arrays


def _encode(node: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    if isinstance(node, np.generic):
        node = node.item()
    match node:
        case float() if not math.isfinite(node):
            return {"$float": repr(node)}
        case None | bool() | int() | float() | str():
            return node
        case list():
            return [_encode(item, arrays) for item in node]
        case tuple():
            return {"$tuple": _encode(list(node), arrays)}
        case Mapping() if all(isinstance(key, str) and key[:1] != "$" for key in node):
            return {key: _encode(value, arrays) for key, value in node.items()}
        case Mapping():
            return {"$pairs": _encode([list(pair) for pair in node.items()], arrays)}
        case np.ndarray() if node.dtype == object:
            return {"$objects": _encode(node.tolist(), arrays)}
        case np.ndarray():
            digest = hashlib.sha256(f"{node.dtype.str}{node.shape}".encode() + node.tobytes())
            name = digest.hexdigest()[:20]
            arrays[name] = node
            return {"$array": name}
        case Operation() if get_operation_classes().get(node.kind) is type(node):
            operation: Any = node
            values = {item.name: getattr(node, item.name) for item in fields(operation)}
            return {"$operation": node.kind, "fields": _encode(values, arrays)}
    type_name = type(node).__name__
    if isinstance(node, Operation):
        raise CalibrantError(
            t"The step {type_name} cannot be saved: a model file holds no code, only the "
            t"operations in calibrant.ops. Build the method's result from those.",
            code="unsupported_operation",
        )
    raise CalibrantError(
        t"A value of type {type_name} cannot be saved in a model file.",
        code="unsupported_value_type",
    )


def decode(node: Any, arrays: Mapping[str, NDArray[Any]], depth: int = 0) -> Any:
    """Return the tree that ``encode`` converted to ``node`` and ``arrays``."""
    if depth > _MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    decode_child = partial(decode, arrays=arrays, depth=depth + 1)
    match node:
        case list():
            return [decode_child(item) for item in node]
        case {"$float": text}:
            return float(text)
        case {"$tuple": items}:
            return tuple(decode_child(items))
        case {"$pairs": pairs}:
            return dict(decode_child(pairs))
        case {"$objects": items}:
            return np.array(decode_child(items), dtype=object)
        case {"$array": name}:
            if name not in arrays:
                raise ValueError(f"array {name} is missing")
            return arrays[name]
        case {"$operation": kind, "fields": values}:
            cls: Any = get_operation_classes().get(kind)
            if cls is None or values.keys() - {item.name for item in fields(cls)}:
                description = (
                    t"a newer form of the step '{kind}'"
                    if cls
                    else t"a step of unknown kind '{kind}'"
                )
                raise CalibrantError(
                    t"it holds {description}. Upgrade calibrant to the version that wrote it.",
                    code="upgrade",
                )
            return cls(**decode_child(values))
        case dict():
            return {key: decode_child(value) for key, value in node.items()}
    return node
