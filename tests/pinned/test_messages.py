"""Every message in the source is a record, and has its pinned wording."""

import ast
import re

import pytest
import typer

from calibrant.cli.app import COMMAND_NAMES, app, build_command
from calibrant.data import Option
from tests.pinned.messages import (
    SNAPSHOT_PATH,
    build_snapshot,
    get_code_and_text,
    list_source_calls,
)

pytestmark = pytest.mark.slow


def iter_calls(name):
    for path, node in list_source_calls():
        if getattr(node.func, "id", None) == name:
            yield f"{path}:{node.lineno}", node


def test_wording_matches_the_snapshot():
    assert build_snapshot() == SNAPSHOT_PATH.read_text("utf-8")


def test_error_with_literal_text_has_a_code():
    literal_types = ast.Constant | ast.TemplateStr | ast.JoinedStr
    calls = iter_calls("CalibrantError")
    uncoded = [
        location
        for location, call in calls
        if isinstance(call.args[0], literal_types) and not get_code_and_text(call)
    ]
    assert uncoded == []


def test_no_message_is_an_f_string():
    messages = ((path, get_code_and_text(node)) for path, node in list_source_calls())
    assert [path for path, found in messages if found and isinstance(found[1], ast.JoinedStr)] == []


def test_no_message_outside_the_command_line_spells_a_flag():
    wording = (
        (path, ast.unparse(message[1]))
        for path, node in list_source_calls()
        if path.parts[0] != "cli" and (message := get_code_and_text(node))
    )
    assert [path for path, text in wording if re.search(r"--[a-z]", text)] == []


def test_every_named_option_is_a_flag_of_some_command():
    commands = [typer.main.get_command(app), *map(build_command, COMMAND_NAMES)]
    flags = {flag for command in commands for option in command.params for flag in option.opts}
    names = {
        call.args[0].value
        for _, call in iter_calls("Option")
        if isinstance(call.args[0], ast.Constant)
    }
    assert {name for name in names if Option(name).format_for_cli() not in flags} == set()
