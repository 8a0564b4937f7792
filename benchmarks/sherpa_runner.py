"""Time one spectra-sherpa selector. selector_speed.py runs this in that package's environment.

    python benchmarks/sherpa_runner.py iPLS|CARS|MC-UVE|SPA

Reads [X, y] as JSON from stdin, and prints [seconds, selection mask, subset count] as JSON.
"""

import json
import sys
import time

import numpy as np
from spectra_sherpa.app.services.dag.nodes.selection import (
    cars_node,
    ipls_node,
    mcuve_node,
    spa_node,
)
from threadpoolctl import threadpool_limits

CV_SETTINGS = {"cv_folds": 5, "cv_order": "sorted_target", "random_seed": 0}


def run_ipls(X, y):
    result = ipls_node._ipls_dispatch(X, y, n_intervals=20, max_components=10, **CV_SETTINGS)
    return result["feature_mask"], len(result["interval_rmsecv"]) + 1


def run_cars(X, y):
    mask, _, trace = cars_node._cars_run(X, y, 10, 5, 50, 0, calibration_fraction=0.8)
    return mask.tolist(), len(trace)


def run_mcuve(X, y):
    settings = {"n_resamples": 500, "calibration_fraction": 0.75, "n_variables": 50}
    result = mcuve_node._mcuve_dispatch(X, y, n_components=10, random_seed=0, **settings)
    return result["feature_mask"], result["model_fit_count"]


def run_spa(X, y):
    result = spa_node._spa_dispatch(X, y, min_variables=1, max_variables=20, **CV_SETTINGS)
    return result["feature_mask"], sum(map(len, result["projection_chains"]))


if __name__ == "__main__":
    run_selector = {"iPLS": run_ipls, "CARS": run_cars, "MC-UVE": run_mcuve, "SPA": run_spa}[
        sys.argv[1]
    ]
    X, y = map(np.array, json.load(sys.stdin))
    with threadpool_limits(1):
        run_selector(X[:, :60], y)
        start = time.perf_counter()
        mask, subset_count = run_selector(X, y)
    print(json.dumps([time.perf_counter() - start, mask, subset_count]))
