import pytest

from calibrant.data.assignments import parse_target_assignments
from tests.assertions import raises_code

TARGETS = ["fat", "pH=7 buffer"]


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        (None, []),
        (0, [(None, "0")]),
        (" g/kg ", [(None, "g/kg")]),
        ("FAT = 2", [("fat", "2")]),
        ("pH=7 buffer=1:2", [("pH=7 buffer", "1:2")]),
        ({"Fat": (1, None)}, [("fat", (1, None))]),
        (["auto", "fat=1", {"fat": 3}], [(None, "auto"), ("fat", "1"), ("fat", 3)]),
    ],
)
def test_entries_are_returned_in_order_with_resolved_targets(argument, expected):
    assert parse_target_assignments(argument, TARGETS, "decimals") == expected


def test_unknown_target_error_records_the_option():
    with raises_code("unknown_name") as caught:
        parse_target_assignments("water=2", TARGETS, "decimals")
    assert caught.value.option == "decimals"
