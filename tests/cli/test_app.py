import numpy as np
import pytest
from typer.testing import CliRunner

import calibrant
from calibrant.cli.app import COMMAND_NAMES, app, build_command
from calibrant.data import Monitor
from tests.assertions import get_codes
from tests.model.helpers import make_mixtures, write_dataset


@pytest.mark.parametrize("name", COMMAND_NAMES)
def test_every_command_has_a_public_function(name):
    assert callable(getattr(calibrant, name))
    # ``import *`` must not shadow the built-in ``open``.
    assert (name in calibrant.__all__) == (name != "open")


def test_methods_command_prints_what_the_function_returns():
    output = CliRunner().invoke(app, ["methods", "pls"]).stdout
    assert output == calibrant.methods("PLS") + "\n" and "max_components" in output


def test_command_reports_to_the_monitor_in_its_context(tmp_path, capsys):
    class RecordingMonitor(Monitor):
        def note(self, note):
            notes.append(note)

    notes, data = [], make_mixtures(30)
    data.X[3] = np.mean(data.X[3])
    argv = [str(write_dataset(data, tmp_path / "scans.csv")), "--count", "3"]
    build_command("choose").main(argv, standalone_mode=False, obj=RecordingMonitor())
    assert get_codes(notes) == ["skipped"]
    assert capsys.readouterr().err == ""
