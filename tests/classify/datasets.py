"""Test data: the demo's meats in three fat classes, other programs' results, and simulations."""

import json
from pathlib import Path

import numpy as np

from calibrant import demo_data
from calibrant.preprocess import SNV

EXPECTED = json.loads((Path(__file__).parent / "class_values.json").read_text(encoding="utf-8"))
_DATA = demo_data()
_X = SNV().fit_transform(_DATA.X)
_LABELS = np.array(list("lmr"))[np.digitize(_DATA.reference("fat"), [10, 25])]
X, LABELS, X_TEST, TEST_LABELS = _X[:172], _LABELS[:172], _X[172:], _LABELS[172:]
LEAN = X[LABELS == "l"]


def list_accepted_samples(model):
    """Return the 1-based numbers of the test samples that a one-class model accepts."""
    return (173 + np.flatnonzero(model.predict(X_TEST) == 1)).tolist()


def format_prediction_sets(sets):
    """Format each row of the mask ``sets`` as its class letters, or "-" if it has none."""
    return " ".join("".join(np.array(list("lmr"))[row]) or "-" for row in sets)


def make_materials(class_count, samples_per_class, channel_count=60, seed=0):
    """Return smooth spectra and class codes. ``seed`` varies the lots but not the class means."""
    class_rng, rng = np.random.default_rng(1234), np.random.default_rng(seed)
    bands = np.exp(
        -0.5 * ((np.arange(channel_count) - np.linspace(0, channel_count, 15)[:, None]) / 3) ** 2
    )
    lot_directions, means = (
        class_rng.normal(size=(3, 15)),
        class_rng.uniform(0.2, 1, (class_count, 15)),
    )
    codes = np.repeat(np.arange(class_count), samples_per_class)
    heights = means[codes] + 0.02 * rng.normal(size=(len(codes), 3)) @ lot_directions
    return heights @ bands + 0.003 * rng.normal(size=(len(codes), channel_count)), codes
