"""Time complete selectors against peer libraries, on one thread.

    python benchmarks/selector_speed.py [--sherpa-python PATH] [--only peers others large]

Requires benchmarks/requirements.txt. The data is corn (60 x 700), with 10 components and 5 folds.
spectra-sherpa pins an old NumPy, so it runs under the interpreter at PATH. The selections of both
libraries are scored by the same PLS on the same folds.
"""

import argparse
import json
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
from harness import load_corn, measure_call, print_header, print_row, simulate_spectra
from pls4all.sklearn import GASelector, IRIVSelector, VISSASelector
from scorer import PEERS

from calibrant import select
from calibrant.engine import SubsetScorer
from calibrant.split import ContiguousFolds, make_splits


def compute_rmsecv(X, y, mask, cv):
    subset_scorer = SubsetScorer(X, y, make_splits(cv, y, np.arange(len(y))), 10)
    return subset_scorer.find_min_rmsecv_and_components(mask)[0][0]


def measure_fit_seconds(selector, X, y, repeats=3):
    """Return the minimum time of ``selector.fit``, after a warm-up on 30 columns."""
    type(selector)(**selector.get_params()).fit(X[:, :30], y)
    return measure_call(lambda: selector.fit(X, y), repeats, warm_up=repeats > 1)[0]


def print_comparison(
    name, selector, X, y, peer_seconds, peer_mask, peer_subset_count, resample_count=0
):
    seconds = measure_fit_seconds(selector, X, y)
    errors = [
        f"{compute_rmsecv(X, y, np.array(mask), selector.cv):.4f}"
        for mask in (selector.support_, peer_mask)
    ]
    times = f"{seconds:.3f}", f"{peer_seconds:.2f}", f"{peer_seconds / seconds:.0f}"
    print_row(name, *times, selector.n_scored_ + resample_count, peer_subset_count, *errors)


def compare_with_peers(sherpa_python):
    """Print time and RMSECV of the selectors that spectra-sherpa or pls4all also implement."""
    X, y = load_corn()
    print_header(
        *("Selector", "Ours, s", "Peer, s", "Ratio"),
        *("Our subsets", "Peer's subsets", "Our RMSECV", "Peer's RMSECV"),
    )
    for name, selector in {
        "iPLS": select.IntervalPLS(mode="single"),
        "CARS": select.CARS(),
        "MC-UVE": select.MCUVE(n_components=10, n_resamples=500, n_variables=50),
        "SPA": select.SPA(max_variables=20, eliminate=False),
    }.items():
        if not sherpa_python:
            break
        command = [sherpa_python, Path(__file__).with_name("sherpa_runner.py"), name]
        data = json.dumps([X.tolist(), y.tolist()])
        process = subprocess.run(command, input=data, capture_output=True, text=True, check=True)
        peer = json.loads(process.stdout.splitlines()[-1])
        print_comparison(
            name, selector, X, y, *peer, resample_count=getattr(selector, "n_resamples", 0)
        )

    cv, peer_settings = ContiguousFolds(5), {"n_components": 10, "n_folds": 5}
    vissa = select.VISSA(cv=cv, n_submodels=1000, best_share=0.1, max_iterations=10, max_rounds=1)
    for name, selector, peer, spectra, peer_subset_count in [
        (
            "IRIV, 100 variables",
            select.IRIV(cv=cv, backward=False, max_rounds=5),
            IRIVSelector(max_rounds=5, **peer_settings),
            np.ascontiguousarray(X[:, ::7]),
            "not reported",
        ),
        (
            "VISSA",
            vissa,
            VISSASelector(n_iterations=10, n_submodels=1000, **peer_settings),
            X,
            10_000,
        ),
        (
            "GA",
            select.GeneticAlgorithm(cv=cv, scale=False, convergence=1),
            GASelector(n_generations=100, population_size=64, mutation_rate=0.005, **peer_settings),
            X,
            "up to 6400",
        ),
    ]:
        seconds = measure_call(lambda peer=peer, X=spectra: peer.fit(X, y), 1, warm_up=False)[0]
        print_comparison(name, selector, spectra, y, seconds, peer.get_support(), peer_subset_count)


def estimate_peer_seconds_by_width(X, y):
    """Return the fastest peer's time per subset, indexed by width and interpolated from five."""
    import scorer

    scorer.COMPONENT_COUNT = 10
    widths, folds = np.array([11, 50, 150, 440, 680]), np.arange(len(y)) % 5
    mask_batches = [np.tile(np.arange(X.shape[1]) < width, (20, 1)) for width in widths]
    min_seconds = [
        min(measure_call(partial(score, X, y, folds, masks), 1)[0] for score in PEERS.values())
        for masks in mask_batches
    ]
    return np.interp(np.arange(X.shape[1] + 1), [0, *widths], [0, *min_seconds]) / 20


def compare_with_estimates():
    """Print each selector's time, and the estimated time of a peer for the same subsets."""
    X, y = load_corn()
    seconds_by_width, widths, score = estimate_peer_seconds_by_width(X, y), [], SubsetScorer.score

    def record_and_score(scorer, masks):
        widths.append(np.atleast_2d(masks).sum(axis=1))
        return score(scorer, masks)

    print_header("Selector", "Ours, s", "Subsets", "Baseline, s", "Ratio")
    for selector in [
        select.BOSS(),
        select.VCPA(),
        select.VISSA(),
        select.RandomFrog(),
        select.SCMWIPLS(),
        select.MovingWindowPLS(),
        select.CorrelationRanking(),
        select.SPA(regression="pls"),
        select.IntervalPLS(mode="backward"),
        select.IntervalPLS(mode="synergy", n_selected=3),
        select.IntervalPCR(),
        select.UVE(),
        select.Martens(),
        select.VIP(),
        select.SelectivityRatio(),
        select.SMC(),
    ]:
        widths.clear()
        SubsetScorer.score = record_and_score
        selector.fit(X, y)
        SubsetScorer.score = score
        seconds = measure_call(lambda selector=selector: selector.fit(X, y), 1, warm_up=False)[0]
        baseline = seconds_by_width[np.concatenate(widths)].sum()
        cells = f"{seconds:.3f}", selector.n_scored_, f"{baseline:.3f}", f"{baseline / seconds:.1f}"
        print_row(f"`{selector}`", *cells)


def measure_thread_scaling():
    """Print the time of two long selections on one thread and on two."""
    print_header(
        "Selector", "One thread, s", "Two threads, s", "Speed-up", "Same selection", "Subsets"
    )
    for name, method, (X, y), repeats in [
        ("IRIV, corn 60 x 700", select.IRIV, load_corn(), 1),
        ("BOSS, synthetic 60 x 1,557", select.BOSS, simulate_spectra(60, 1557), 3),
    ]:
        serial, parallel = method(n_jobs=1), method(n_jobs=2)
        times = (
            measure_fit_seconds(serial, X, y, repeats),
            measure_fit_seconds(parallel, X, y, repeats),
        )
        is_same_selection = np.array_equal(serial.support_, parallel.support_)
        print_row(
            name,
            *(f"{value:.2f}" for value in (*times, times[0] / times[1])),
            is_same_selection,
            serial.n_scored_,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sherpa-python")
    parser.add_argument("--only", nargs="+", default=["peers", "others", "large"])
    options = parser.parse_args()
    parts = {
        "peers": lambda: compare_with_peers(options.sherpa_python),
        "others": compare_with_estimates,
    }
    for part in options.only:
        (parts | {"large": measure_thread_scaling})[part]()
