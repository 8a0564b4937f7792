"""Every name, parameter and command option in the user docs of release 55fa546 still exists."""

import inspect
import json
from pathlib import Path
from pkgutil import resolve_name

import pytest

from calibrant.cli.app import build_command

NAMES = json.loads(Path(__file__).with_name("documented_names.json").read_text("utf-8"))


@pytest.mark.parametrize("path", NAMES["attributes"])
def test_attributes_exist(path):
    owner = resolve_name(path)
    annotated = {
        name for base in getattr(owner, "__mro__", ()) for name in inspect.get_annotations(base)
    }
    assert set(NAMES["attributes"][path].split()) - {*dir(owner), *annotated} == set()


@pytest.mark.parametrize("path", NAMES["parameters"])
def test_parameters_exist(path):
    actual = inspect.signature(resolve_name(path)).parameters
    assert set(NAMES["parameters"][path].split()) - actual.keys() == set()


@pytest.mark.parametrize("command", NAMES["options"])
def test_command_options_exist(command):
    actual = {flag for parameter in build_command(command).params for flag in parameter.opts}
    assert set(NAMES["options"][command].split()) - actual == set()
