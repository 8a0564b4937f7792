"""A method and a target type that the package does not know pass through a whole study."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import calibrant
from calibrant.base import Model, Regressor, registry
from calibrant.data import Target
from calibrant.data.messages import make_info, make_warning
from calibrant.model import fit_outlier_detector, register_predictor
from calibrant.ops import Linear, Operation, Project
from calibrant.preprocess import SNV
from calibrant.regress import PLS
from calibrant.select.search import Choice, Search
from calibrant.select.selector import Selector
from calibrant.select.settings import parameters, within
from calibrant.split import RandomFolds
from calibrant.targets.base import TargetType
from calibrant.targets.finalizer import Finalizer
from calibrant.targets.registry import TARGET_TYPES
from calibrant.targets.scoring import Scoring
from calibrant.targets.types import CV, Verdict
from tests.assertions import raises_code
from tests.study.helpers import (
    assert_same_results,
    make_dataset,
    make_mixtures,
    make_study,
    warm_up_worker,
)

pytestmark = pytest.mark.slow

X, Y = make_mixtures(60)


@pytest.fixture(autouse=True)
def empty_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


@parameters
class EveryNth(Selector):
    max_step: int = within(8, 1)

    def _search(self, search: Search) -> Choice:
        masks = np.arange(search.n_variables) % np.arange(1, self.max_step + 1)[:, None] == 0
        return search.best(masks, search.score(masks))


class LeastSquares(Regressor):
    def _learn(self, data):
        solution = np.linalg.lstsq(np.column_stack([data.X, np.ones(len(data.X))]), data.y)[0]
        data.warn(make_warning("all_columns", "It fitted every column."))
        return Linear(solution[:-1], solution[-1])


def test_registered_methods_run_in_workers_and_their_model_is_saved(tmp_path):
    settings = make_study(["LeastSquares"], selections=[{"method": "everynth", "max_step": 5}])
    with pytest.raises(calibrant.CalibrantError, match="no selection 'everynth'"):
        calibrant.fit(X, Y, study=settings)
    calibrant.register(EveryNth)
    calibrant.register(LeastSquares)
    warm_up_worker()
    result = calibrant.fit(X, Y, study=settings, jobs=2, out=tmp_path)
    assert result.target().best_candidate == "EveryNth(max_step=5) + LeastSquares"
    assert "It fitted every column." in result.describe()
    predicted = calibrant.load(tmp_path / "model.calibrant").predict(X)["predicted"]
    assert predicted.to_numpy() == pytest.approx(Y, abs=0.25)
    assert_same_results(calibrant.fit(X, Y, study=tmp_path / "study.toml"), result)


def test_study_accepts_classes_and_instances(tmp_path):
    objects = make_study([PLS(max_components=4), LeastSquares], [[SNV]], [EveryNth(max_step=3)])
    from_objects = calibrant.fit(X, Y, study=objects, seed=1)
    calibrant.register(EveryNth)
    calibrant.register(LeastSquares)
    models = [{"method": "PLS", "max_components": 4}, "LeastSquares"]
    names = make_study(models, [["SNV"]], [{"method": "EveryNth", "max_step": 3}])
    assert_same_results(from_objects, calibrant.fit(X, Y, study=names, seed=1))
    custom_folds = calibrant.fit(X, Y, study=make_study([PLS(cv=RandomFolds(3))]), out=tmp_path)
    assert "RandomFolds" in custom_folds.target().best_candidate
    with pytest.raises(calibrant.CalibrantError, match="not one of calibrant's model classes"):
        calibrant.fit(X, Y, study=make_study([SNV]))


class TwoScores(Model):
    """A score for each of two classes, from a ridge regression on their difference."""

    target_kinds = ("pair",)

    def _learn(self, data):
        centred = data.X - data.X.mean(axis=0)
        gram = centred.T @ centred + 0.1 * np.eye(centred.shape[1])
        direction = np.linalg.solve(gram, centred.T @ (data.y - 0.5))
        return Project(data.X.mean(axis=0), np.column_stack([-direction, direction]))


@register_predictor
@dataclass
class PairModel:
    kind: ClassVar = "pair"
    saved: ClassVar = {"operation": Operation, "classes": tuple[str, ...]}

    name: str
    description: str
    guard: object
    operation: Operation
    classes: tuple[str, ...]

    def assess(self, X):
        status, reason = self.guard.assess_distances(self.guard.compute_distances(X))
        predicted = np.array(self.classes, object)[self.operation.apply(X).argmax(axis=1)]
        columns = {"predicted": predicted, "lower": np.nan, "upper": np.nan}
        return pd.DataFrame(columns | {"status": status, "reason": reason})

    def compute_losses(self, rows):
        return (rows["predicted"] != rows["reference"]).to_numpy(float)

    def describe(self):
        return [" or ".join(self.classes)]


@dataclass
class PairFit:
    model: PairModel


class PairScoring(Scoring):
    dummy_title = "A guess"
    dummy_key = "guess"
    error_metric = "wrong"
    primary_metric = "right"

    def predict_dummy(self, y):
        return np.bincount(y.astype(int)) / len(y)

    def compute_losses(self, y, predicted):
        return (predicted.argmax(axis=1) != y).astype(float)

    def compute_metrics(self, y, predicted, index):
        error_rate = self.compute_losses(y, predicted).mean()
        return {"n": index.n_samples, "wrong": error_rate, "right": 1 - error_rate}


class PairFinalizer(Finalizer):
    def build_predictor(self, fit, sibling=None):
        detector = fit_outlier_detector(fit.rows.X, fit.rows.index.group).detector
        operation, classes = fit.members[0].operation, self.target.classes
        return PairFit(PairModel(self.target.name, fit.description, detector, operation, classes))

    def build_sample_columns(self, model_fit, fit, test, linear):
        labels = np.array(self.target.classes, object)[fit.cv_predictions[0].argmax(axis=1)]
        calibration = pd.DataFrame({"predicted": labels, "status": "ok", "reason": ""})
        return pd.concat([calibration, model_fit.model.assess(test.X)], ignore_index=True)

    def assess_model(self, inputs):
        accuracy = inputs.scores[CV]["right"]
        return Verdict("good", make_info("pair_accuracy", t"{accuracy:.0%} are right."))


class PairTargetType(TargetType):
    name = "pair"
    baseline_method = "TwoScores"
    scoring_class = PairScoring
    finalizer_class = PairFinalizer

    @classmethod
    def read(cls, columns, name, options):
        codes, classes = pd.factorize(columns.labels(name), sort=True)
        reasons = np.full(len(codes), "", object)
        target = Target(name, cls.name, codes.astype(float), reasons, reasons, tuple(classes))
        return cls(target, options)

    def require_learnable(self, y, ids, source):
        assert set(y) == {0, 1}


def test_custom_target_type_is_fitted_saved_and_compared(tmp_path, monkeypatch):
    monkeypatch.setitem(TARGET_TYPES, "pair", PairTargetType)
    calibrant.register(TwoScores)
    clear = np.abs(Y - 3) > 0.4
    labels = np.where(Y[clear] > 3, "rich", "lean")
    data = make_dataset(X[clear], y=labels, set=np.where(np.arange(clear.sum()) % 4, "cal", "test"))
    settings = make_study(["PLS", "TwoScores"], [[], ["SNV"]], data={"kind": "pair"})
    target = calibrant.fit(data, "y", split="set", study=settings, out=tmp_path).target()
    assert set(target.candidates["candidate"]) == {"TwoScores", "SNV + TwoScores"}
    assert target.scores["cv"]["right"] > 0.9 > target.scores["guess_cv"]["right"]
    assert target.verdict.headline in (tmp_path / "report.html").read_text("utf-8")
    predicted = calibrant.load(tmp_path / "model.calibrant").predict(data)["predicted"]
    assert (predicted == labels).mean() > 0.9

    rerun = calibrant.fit(data, "y", split="set", study=settings, seed=1)
    errors = calibrant.compare(tmp_path, rerun).errors.query("on == 'cv'")["error"]
    expected = [result.scores["cv"]["wrong"] for result in (target, rerun.target())]
    assert errors.tolist() == pytest.approx(expected)
    with raises_code("validation_unsupported", kind="pair"):
        calibrant.validate(tmp_path / "model.calibrant", data)
