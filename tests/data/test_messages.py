import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from calibrant.data import (
    CalibrantError,
    CalibrantWarning,
    Message,
    Monitor,
    Option,
    SampleIds,
    join_messages,
    make_info,
    make_warning,
    to_message,
)


def make_example_warning():
    count, fraction, path = np.int64(3), np.float64(0.256), Path("lab.csv")
    hint = make_info("hint", t"Use {Option('reference_sheet', 'Lab values')}.")
    samples = SampleIds(["A1", "A2", "A3"], limit=2)
    return make_warning("example", t"{path}: {count} rows ({fraction:.0%}): {samples}. {hint}")


def test_template_and_values_come_from_the_t_string():
    message = make_example_warning()
    assert message.template == "{path}: {count} rows ({fraction:.0%}): {samples}. {hint}"
    assert (message.values["count"], message.values["fraction"]) == (3, 0.256)
    assert message.values["samples"].ids == ("A1", "A2", "A3")


def test_each_front_end_formats_nested_options():
    message, start = make_example_warning(), "lab.csv: 3 rows (26%): A1, A2 and 1 more. Use "
    assert message == start + "reference_sheet='Lab values'."
    assert message.format_for_cli() == start + '--reference-sheet "Lab values".'
    assert Option("reference_sheet", "Lab values") in message.iter_parts()


@pytest.mark.parametrize(
    ("option", "python_text", "cli_text"),
    [
        (Option("by_row"), "`by_row`", "--by-row"),
        (Option("align", True), "align=True", "--align"),
        (Option("folds", 1), "folds=1", "--folds 1"),
        (Option("exclude", ("A", "B")), "exclude=['A', 'B']", '--exclude "A" --exclude "B"'),
    ],
)
def test_option_formats(option, python_text, cli_text):
    assert (option.format_for_python(), option.format_for_cli()) == (python_text, cli_text)


@pytest.mark.parametrize(
    "copy_message",
    [
        lambda message: pickle.loads(pickle.dumps(message)),
        lambda message: Message.from_json(json.loads(json.dumps(message.to_json()))),
    ],
)
def test_record_survives_serialization(copy_message):
    message = make_example_warning().add_source("scans")
    restored = copy_message(message)
    assert vars(restored) == vars(message)
    assert restored.format_for_cli() == message.format_for_cli()


def test_user_text_is_never_a_template():
    name = "{0.__class__} --out"
    assert make_info("name", t"{{x}} {name} {name}").format_for_cli() == f"{{x}} {name} {name}"
    assert to_message(name) == name


def test_non_finite_value_is_stored_as_strict_json():
    message = make_info("value", t"got {np.nan:.2f} and {np.inf}")
    assert message == "got nan and inf"
    assert json.loads(json.dumps(message.to_json(), allow_nan=False)) == message.to_json()


def test_error_keeps_its_record_through_prefix_and_pickle():
    count = 0
    error = CalibrantError(t"{Option('count')} got {count}.", code="range", option="count")
    restored = pickle.loads(pickle.dumps(error.add_source("a.csv")))
    assert str(restored) == "a.csv: `count` got 0."
    assert (restored.code, restored.source, restored.option) == ("range", "a.csv", "count")
    assert restored.message.format_for_cli() == "a.csv: --count got 0."


def test_joined_messages_keep_their_options():
    joined = join_messages(["a", t"{Option('align', True)}", make_info("b", "b")], "; ")
    assert make_info("joined", joined).format_for_cli() == "a; --align; b"


def test_default_monitor_warns_with_the_record():
    with pytest.warns(CalibrantWarning) as caught:
        Monitor().note(make_example_warning())
    assert to_message(caught[0].message).code == "example"
