"""Custom predictor classes, and model files that are from a newer version or were edited."""

import copy
import json
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calibrant
from calibrant import CalibrantError, Calibration, load
from calibrant.model import ModelVerdict, fit_outlier_detector, register_predictor
from calibrant.model.serialization.archive import DOCUMENT_NAME
from calibrant.ops import Linear, Operation
from tests.assertions import raises_code
from tests.model.helpers import fit_calibration, make_mixtures
from tests.model.test_file import get_linear_step, rewrite_archive


@register_predictor
@dataclass(frozen=True)
class TwoClasses:
    kind = "two classes"
    saved = {"score": Operation, "labels": tuple[str, ...]}  # noqa: RUF012

    name: str
    description: str
    guard: object
    score: Operation
    labels: tuple

    def assess(self, X):
        probability = 1 / (1 + np.exp(-self.score.apply(X)))
        status, reason = self.guard.assess_distances(self.guard.compute_distances(X))
        predicted = np.where(probability > 0.5, *self.labels)
        columns = {"predicted": predicted, "lower": np.nan, "upper": np.nan, "status": status}
        return pd.DataFrame(columns | {"reason": reason, "probability": probability})

    def describe(self):
        return [f"Classes: {', '.join(self.labels)}"]


@pytest.fixture
def saved_model_path(tmp_path):
    fit_calibration(make_mixtures()).save(tmp_path / "model.calibrant")
    return tmp_path / "model.calibrant"


def test_registered_predictor_round_trips_beside_regression_model(model, new_scans, tmp_path):
    detector = fit_outlier_detector(make_mixtures().X, np.arange(60)).detector
    score = Linear(np.ones(60), -np.median(new_scans.X.sum(axis=1)))
    classes = TwoClasses("grade", "a threshold", detector, score, ("rich", "lean"))
    calibration = Calibration(
        model.axis, None, {"grade": classes, "analyte": model.target("analyte")}
    )
    calibration.save(tmp_path / "both")
    loaded = load(tmp_path / "both")
    table = loaded.predict(new_scans)
    pd.testing.assert_frame_equal(table, calibration.predict(new_scans))
    assert list(table)[6:] == ["reason", "probability"]
    assert set(table["predicted"][::2]) == {"rich", "lean"}
    assert "Classes: rich, lean" in loaded.describe()
    with raises_code("not_a_quantity", name="grade"):
        calibrant.export(loaded, "grade")


def test_verdict_round_trips(model, tmp_path):
    verdict = ModelVerdict("rough", {"R²": 0.6}, {"samples": 60})
    assessed = replace(model.target("analyte"), verdict=verdict)
    replace(model, targets={"analyte": assessed}).save(tmp_path / "m")
    assert load(tmp_path / "m").target().verdict == verdict


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        lambda content: content.update(parent="x"),
        lambda content: content["targets"][0].update(kind="shape"),
        lambda content: content["targets"][0].update(unit="%"),
        lambda content: content["targets"][0]["interval"].update(skew=1),
        lambda content: get_linear_step({"content": content})["fields"].update(weights=1),
    ],
)
def test_unknown_key_or_kind_raises_upgrade_error(saved_model_path, change):
    rewrite_archive(saved_model_path, lambda document, _: change(document["content"]))
    with raises_code("upgrade") as caught:
        load(saved_model_path)
    assert "damaged" not in str(caught.value)


def iter_key_paths(node, key_path=()):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield (*key_path, key)
        if isinstance(child, dict | list) and "$array" not in child:
            yield from iter_key_paths(child, (*key_path, key))


@pytest.mark.slow
@pytest.mark.parametrize("format_version", [1, 2])
def test_edited_file_raises_only_calibrant_error(format_version, saved_model_path):
    if format_version == 1:
        saved_model_path.write_bytes(
            (Path(__file__).parent / "fixtures/0.1.0-linear.calibrant").read_bytes()
        )
    original_bytes, axis = saved_model_path.read_bytes(), load(saved_model_path).axis
    data = replace(calibrant.data.synthetic.simulate_mixtures(6, len(axis), seed=1), axis=axis)
    with zipfile.ZipFile(saved_model_path) as archive:
        original = json.loads(archive.read(DOCUMENT_NAME))
        arrays = [{"$array": name.removesuffix(".npy")} for name in archive.namelist()[1:]]
    values, rng = ["text", None, -1, 0, [], {}, 10**400, [[1, 2]]], np.random.default_rng(0)
    for *key_path, last in iter_key_paths(original):
        for value in (values[rng.integers(len(values))], arrays[rng.integers(len(arrays))]):

            def edit(node, _, key_path=key_path, last=last, value=value):
                for key in key_path:
                    node = node[key]
                node[last] = copy.deepcopy(value)

            saved_model_path.write_bytes(original_bytes)
            rewrite_archive(saved_model_path, edit)
            try:
                model = load(saved_model_path)
                model.predict(data)
                calibrant.validate(model, data).to_summary()
            except CalibrantError:
                pass


@pytest.mark.slow
@pytest.mark.parametrize("depth", [60, 200])
def test_load_rejects_deep_nesting(saved_model_path, depth):
    def add_nesting(document, _):
        target = document["content"]["targets"][0]
        for _ in range(depth):
            steps = {"steps": {"$tuple": [target["operation"]]}}
            target["operation"] = {"$operation": "chain", "fields": steps}

    rewrite_archive(saved_model_path, add_nesting)
    with raises_code("corrupt_model") as caught:
        load(saved_model_path)
    assert "nested too deeply" in caught.value.message.values["error"]
