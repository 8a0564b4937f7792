"""Small synthetic datasets and studies for tests."""

import numpy as np
import pandas as pd

from calibrant import Axis, Dataset
from calibrant.data import Monitor
from calibrant.io.write import write_csv
from calibrant.study.execute import workers
from calibrant.targets.regression.target_type import Regression
from calibrant.targets.types import TargetOptions

PLS = {"method": "PLS", "max_components": 5}


def make_dataset(X, ids=None, **columns):
    ids = [f"s{row}" for row in range(len(X))] if ids is None else ids
    axis = Axis(1000.0 + 2 * np.arange(X.shape[1]), "nm")
    return Dataset(X, axis, ids, pd.DataFrame(columns).astype(object), source="made.csv")


def make_regression_target(y):
    return Regression.read(make_dataset(np.zeros((len(y), 1)), y=y).table, "y", TargetOptions())


class ProgressCallbackMonitor(Monitor):
    """Calls ``callback`` with the fraction done whenever the fitting stage reports progress."""

    def __init__(self, act):
        self.callback = act

    def progress(self, stage, done, total, seconds_left=None):
        if stage == "fitting":
            self.callback(done / total)


def make_mixtures(n=40, p=30, seed=0):
    """Return spectra of three bands on a slope, and the noisy height of the first band."""
    rng = np.random.default_rng(seed)
    position = np.linspace(0, 1, p)
    bands = np.exp(-(((position - np.array([[0.3], [0.45], [0.8]])) / 0.1) ** 2))
    heights = rng.uniform(1, 5, (n, 3))
    X = heights @ bands + position + rng.normal(0, 0.02, (n, p))
    return X, heights[:, 0] + rng.normal(0, 0.05, n)


def make_study(models=(PLS,), pretreatments=((),), selections=("all",), folds=4, **tables):
    block = {"pretreatments": pretreatments, "selections": selections, "models": models}
    validation = {"max_folds": folds, **tables.pop("validation", {})}
    return {"search": [block], "validation": validation, **tables}


def save_dataset(data, path):
    spectra = data.spectra.reset_index()
    write_csv(pd.concat([spectra.iloc[:, :1], data.columns, spectra.iloc[:, 1:]], axis=1), path)
    return str(path)


def assert_same_results(actual, expected):
    for actual_target, expected_target in zip(actual.targets, expected.targets, strict=True):
        for table in ("candidates", "predictions", "samples"):
            pd.testing.assert_frame_equal(
                getattr(actual_target, table), getattr(expected_target, table), check_exact=True
            )


def warm_up_worker():
    """Start a worker, since a short study would otherwise finish before it has started."""
    with workers.acquire_pool(1) as pool:
        pool.warm_up()[0].result()
