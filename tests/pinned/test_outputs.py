"""The pinned studies give their stored tables, metrics and sentences."""

import json
from io import StringIO

import pandas as pd
import pytest

from tests.pinned.studies import EXPECTED_DIRECTORY, FIT_OPTIONS, run_study

# Another processor or BLAS rounds differently, and iterative fits amplify that.
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-4, 1e-6


def assert_json_contains(actual, expected, path):
    """Compare recursively. ``actual`` may have further keys, since adding one breaks no reader."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys(), path
        for key, value in expected.items():
            assert_json_contains(actual[key], value, f"{path}/{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_json_contains(*pair, f"{path}/{index}")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE), path
    else:
        assert actual == expected, path


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::calibrant.data.CalibrantWarning")
@pytest.mark.parametrize("name", FIT_OPTIONS)
def test_outputs_match_the_pinned_files(name, tmp_path):
    outputs, directory = run_study(name, tmp_path), EXPECTED_DIRECTORY / name
    assert outputs.keys() == {p.relative_to(directory).as_posix() for p in directory.glob("*/*")}
    for file_name, text in outputs.items():
        expected = (directory / file_name).read_text("utf-8")
        if file_name.endswith(".json"):
            assert_json_contains(json.loads(text), json.loads(expected), file_name)
        else:
            pd.testing.assert_frame_equal(
                pd.read_csv(StringIO(text)),
                pd.read_csv(StringIO(expected)),
                rtol=RELATIVE_TOLERANCE,
                atol=ABSOLUTE_TOLERANCE,
                obj=file_name,
            )
