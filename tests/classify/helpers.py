"""Tables of simulated materials, and a study small enough to run many times."""

import numpy as np
import pandas as pd

import calibrant
from tests.classify.datasets import make_materials

MATERIAL_NAMES = np.array(["lactose", "starch", "talc", "sucrose", "cellulose"])
SMALL_STUDY = {
    "validation": {"folds": 4},
    "search": [{"pretreatments": [[], ["SNV"]], "models": ["ShrinkageLDA", "DDSIMCA", "PLS"]}],
}


def make_material_table(class_count=3, samples_per_class=12, seed=0, **columns):
    X, codes = make_materials(class_count, samples_per_class, 40, seed)
    frame = pd.DataFrame(X, columns=np.arange(1000, 1400, 10).astype(str))
    frame.insert(0, "material", MATERIAL_NAMES[codes])
    frame.insert(0, "sample", [f"S{seed}x{row:03}" for row in range(len(X))])
    return frame.assign(**columns)


def fit_small_study(frame, target="material", **options):
    return calibrant.fit(frame, target, **{"study": SMALL_STUDY, "jobs": 1} | options)
