"""Every object that is reachable from a result has a short repr."""

from dataclasses import replace

import numpy as np
import pytest

import calibrant
from calibrant.regress import PLS
from tests.study.helpers import make_dataset, make_mixtures, make_study


def iter_reachable_objects(value, seen):
    if id(value) in seen:
        return
    seen[id(value)] = value
    if type(value).__module__.startswith("calibrant"):
        yield value
        value = {
            name: member
            for name, member in getattr(value, "__dict__", {}).items()
            if name[0] != "_"
        }
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from iter_reachable_objects(part, seen)


@pytest.mark.slow
def test_reprs_are_short(tmp_path):
    X, y = make_mixtures(90, 60)
    all_data = make_dataset(X, y=y, level=np.where(y > 3, "high", "low"))
    data, validation_data = all_data.take(slice(60)), all_data.take(slice(60, None))
    settings = make_study(["PLS", "GaussianProcess", "PLSDA", "DDSIMCA"], [["MSC"]], folds=3)
    options = {"study": settings, "jobs": 1}
    fits = [
        calibrant.fit(data, ["y", "level"], out=tmp_path / "a", **options),
        calibrant.fit(replace(data, X=X[:60] + 1), "y", out=tmp_path / "b", **options),
        calibrant.fit(data, "level", genuine="low", **options),
    ]
    results = [
        *fits,
        *(calibrant.validate(result.model, validation_data) for result in fits),
        calibrant.compare(tmp_path / "a", tmp_path / "b"),
        calibrant.explain(fits[0].model, validation_data),
        calibrant.explore(data),
        calibrant.inspect(data),
        PLS().fit(X, y),
    ]
    objects = list(iter_reachable_objects(results, {}))
    assert len(set(map(type, objects))) > 40
    assert {type(result).__name__ for result in objects if len(repr(result)) > 2000} == set()
