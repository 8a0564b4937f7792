import json
from dataclasses import dataclass

import numpy as np

from calibrant.ops import Chain, Linear, Take
from calibrant.ops.codec import decode, encode
from tests.assertions import raises_code


def round_trip(tree):
    content, arrays = encode(tree)
    return decode(json.loads(json.dumps(content, allow_nan=False)), arrays)


def test_round_trip_preserves_builtin_types():
    tree = {"a": (1, [2.5, None, "x"]), 3: {"$array": True}, "top": np.inf, "n": np.int64(7)}
    assert round_trip(tree) == tree
    assert np.isnan(round_trip(np.nan))
    assert round_trip(np.array(["007", "é"], dtype=object)).tolist() == ["007", "é"]


def test_round_trip_preserves_nested_operations():
    chain = Chain((Take(np.array([2, 0])), Linear(np.array([2.0, 3.0]), 5.0)))
    assert round_trip(chain).apply(np.array([[1.0, 9.0, 4.0]])) == [16]


def test_arrays_are_deduplicated_by_values_shape_and_dtype():
    _, arrays = encode([np.zeros(4), np.zeros(4), np.zeros((2, 2)), np.zeros(4, dtype=int)])
    assert len(arrays) == 3


def test_encode_rejects_unknown_types_and_operations():
    @dataclass(frozen=True)
    class Custom(Take):
        pass

    with raises_code("unsupported_value_type", type_name="object"):
        encode(object())
    with raises_code("unsupported_operation", type_name="Custom"):
        encode(Custom(np.arange(2)))
