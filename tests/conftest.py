import os
from pathlib import Path

import pytest
from hypothesis import settings

# Parallel test workers that each start a BLAS thread for every core slow one another down.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.browser)
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def shared():
    """The directory of third-party data sets and instrument files, which is not distributed."""
    directory = Path(os.environ.get("CALIBRANT_SHARED", Path(__file__).parents[2] / "shared"))
    if not (directory / "data").is_dir():
        pytest.skip("needs third-party data: set CALIBRANT_SHARED to its directory")
    return directory
