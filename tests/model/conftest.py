import pytest

from tests.model.helpers import fit_calibration, make_mixtures


@pytest.fixture(scope="package")
def model():
    return fit_calibration(make_mixtures(), ["analyte", "interferent_1"])


@pytest.fixture
def new_scans():
    return make_mixtures(12, seed=1)
