"""Models saved by earlier releases must load and predict as they did. Never regenerate them."""

import json
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from calibrant import CalibrantError, Dataset, export, load, transfer, validate
from calibrant.data.synthetic import simulate_mixtures
from calibrant.model.serialization.archive import DOCUMENT_NAME
from calibrant.ops.codec import get_operation_classes

MODELS = sorted(Path(__file__).with_name("fixtures").glob("*.calibrant"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_saved_model_reproduces_recorded_predictions(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    model, X = load(path), np.array(expected["spectra"])
    table = model.predict(Dataset(X, model.axis, np.arange(len(X))))
    for column in expected.keys() & {"predicted", "lower", "upper", "probability", "distance"}:
        if isinstance(expected[column][0], str):
            assert table[column].tolist() == expected[column]
        else:
            values = np.array(expected[column], float)
            rtol = 1e-7 if "distance" in expected else 1e-10
            np.testing.assert_allclose(table[column], values, rtol=rtol)
    assert table["status"].tolist() == expected["status"]
    assert "reason" not in expected or table["reason"].tolist() == expected["reason"]


def test_every_operation_kind_has_a_fixture():
    documents = "".join(zipfile.Path(path, DOCUMENT_NAME).read_text() for path in MODELS)
    assert set(re.findall(r'"\$operation": "(\w+)"', documents)) == set(get_operation_classes())


def test_format_1_model_validates_exports_and_transfers():
    model = load(MODELS[0].with_name("0.1.0-linear.calibrant"))
    new_scans = simulate_mixtures(30, len(model.axis), seed=9)
    assert validate(model, new_scans).targets["analyte"].metrics["n"] == 30
    assert "coefficient" in export(model, "analyte")["term"].tolist()
    assert len(transfer(model, new_scans).predict(new_scans)) == 30 * len(model.targets)


def test_format_1_model_recognises_calibration_spectra_under_new_ids():
    data = simulate_mixtures(60, 24, seed=3, nonlinearity=0.3)
    with pytest.raises(CalibrantError, match="was in the calibration"):
        validate(MODELS[0].with_name("0.1.0-dissent.calibrant"), replace(data, ids=range(60)))
