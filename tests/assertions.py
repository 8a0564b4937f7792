"""Assertions on messages by their code and values, so that a test survives rewording."""

from contextlib import contextmanager

import pytest

from calibrant.data import CalibrantError, CalibrantWarning


@contextmanager
def raises_code(code, /, **expected_values):
    """Assert that the block raises a ``CalibrantError`` with this code and these values."""
    with pytest.raises(CalibrantError) as caught:
        yield caught
    message = caught.value.message
    assert message.code == code, f"expected code {code}, got {message.code}: {message}"
    actual_values = {name: message.values.get(name) for name in expected_values}
    assert actual_values == expected_values, f"values are {message.values}"


@contextmanager
def warns_code(code, /, **expected_values):
    """Assert that the block issues a ``CalibrantWarning`` with this code and these values."""
    with pytest.warns(CalibrantWarning) as caught:
        yield caught
    messages = [record.message.message for record in caught if record.category is CalibrantWarning]
    assert any(
        message.code == code and expected_values.items() <= message.values.items()
        for message in messages
    ), f"got {[(message.code, message.values) for message in messages]}"


def get_codes(messages):
    return [message.code for message in messages]
