"""Time model tuning against the same search written with scikit-learn, on one thread.

    python benchmarks/search_speed.py [--rows 80] [--columns 700] [--skip-boss]

The first row is LS-SVR on its default grid. The other rows are one fit each of some candidates of
the standard preset. BandRidge and GaussianProcess have no exact equivalent, so they are compared
with ARDRegression and GaussianProcessRegressor. The spectra are synthetic.
"""

import argparse
import time
import warnings
from functools import partial

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, DotProduct, Matern, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import ARDRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from calibrant.data.synthetic import simulate_mixtures
from calibrant.regress import LSSVR, PLS, BandRidge, GaussianProcess
from calibrant.regress.lssvr import SEARCH_GRIDS
from calibrant.select import BOSS
from calibrant.split import make_splits

BOSS_SAMPLE_SIZE = 20


def measure_min_seconds(function, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def run_grid_search(model, grid, X, y, folds, refit=True):
    search = GridSearchCV(model, grid, cv=folds, scoring="neg_mean_squared_error", refit=refit)
    return search.fit(X, y)


def tune_peer_lssvr(X, y, folds):
    constants, widths = SEARCH_GRIDS["grid"]
    gammas = 1 / (2 * widths * np.median(pdist(X, "sqeuclidean")))
    grid = {"alpha": 1 / constants, "gamma": gammas}
    run_grid_search(KernelRidge(kernel="rbf"), grid, X, y - y.mean(), folds)


def tune_peer_pls(X, y, folds, max_components=20, refit=True):
    grid = {"n_components": range(1, min(max_components, X.shape[1]) + 1)}
    run_grid_search(PLSRegression(scale=False), grid, X, y, folds, refit)


def fit_peer_gaussian_process(X, y):
    """Fit one length scale per PCA score, scikit-learn's closest analogue of band weights."""
    component_count = min(len(y) // 3, int(2 * np.sqrt(len(y))))
    nonlinear_kernel = ConstantKernel() * Matern(np.full(component_count, 10.0), nu=2.5)
    kernel = ConstantKernel() * DotProduct() + nonlinear_kernel + WhiteKernel(0.01)
    model = GaussianProcessRegressor(kernel, normalize_y=True)
    make_pipeline(PCA(component_count, whiten=True), model).fit(X, y)


def estimate_peer_boss_seconds(X, y, folds):
    """Extrapolate from BOSS_SAMPLE_SIZE subsets, since scoring all of them would take hours."""
    selector = BOSS().fit(X, y)
    sizes = selector.history_["iterations"]["n_variables"]
    rng = np.random.default_rng(0)
    subsets = [rng.permutation(X.shape[1])[:size] for size in rng.choice(sizes, BOSS_SAMPLE_SIZE)]
    sample_seconds = measure_min_seconds(
        lambda: [tune_peer_pls(X[:, columns], y, folds, 10, False) for columns in subsets]
    )
    return sample_seconds / BOSS_SAMPLE_SIZE * selector.n_scored_


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=80)
    parser.add_argument("--columns", type=int, default=700)
    parser.add_argument("--skip-boss", action="store_true")
    options = parser.parse_args()
    data = simulate_mixtures(options.rows, options.columns, nonlinearity=0.1)
    X, y, groups = data.X, data.reference("analyte"), np.arange(options.rows)
    folds = make_splits(5, y, groups)
    cases = {
        "LSSVR": (
            LSSVR(cv=folds),
            partial(measure_min_seconds, partial(tune_peer_lssvr, X, y, folds)),
        ),
        "PLS": (PLS(cv=folds), partial(measure_min_seconds, partial(tune_peer_pls, X, y, folds))),
        "BandRidge": (
            BandRidge(),
            partial(measure_min_seconds, partial(ARDRegression().fit, X, y)),
        ),
        "GaussianProcess": (
            GaussianProcess(),
            partial(measure_min_seconds, partial(fit_peer_gaussian_process, X, y)),
        ),
    }
    if not options.skip_boss:
        cases["BOSS (peer estimated)"] = BOSS(), partial(estimate_peer_boss_seconds, X, y, folds)

    print("| Candidate | calibrant, s | scikit-learn, s | Ratio |\n|---|---:|---:|---:|")
    totals = np.zeros(2)
    for name, (model, time_peer) in cases.items():
        # The minimum of two runs excludes compilation.
        seconds, peer_seconds = (
            measure_min_seconds(partial(model.fit, X, y, groups), 2),
            time_peer(),
        )
        totals += seconds, peer_seconds
        print(
            f"| {name} | {seconds:.3f} | {peer_seconds:.3f} | {peer_seconds / seconds:.1f} |",
            flush=True,
        )
    print(f"| **Sum** | {totals[0]:.3f} | {totals[1]:.3f} | {totals[1] / totals[0]:.1f} |")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn")
    with threadpool_limits(1):
        main()
