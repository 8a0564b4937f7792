"""Time the tuning of PLS-DA and DD-SIMCA by 10-fold cross-validation, against peer libraries.

    python benchmarks/class_tuning.py [--shapes 120x351 655x650]

Requires ikpls and ddsimca. Every search evaluates each component count on the same folds, selects
by the same criterion and refits. The peers fit once per fold and reuse that fit for every count.
"""

import argparse

import numpy as np
import pandas as pd
from ddsimca import ddsimca
from harness import measure_call, print_header, print_row, simulate_spectra
from ikpls.numpy import PLS
from scipy.special import softmax
from scipy.stats import binom, chi2
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from calibrant.classify import DDSIMCA, PLSDA
from calibrant.classify.scoring import CONFIDENCE_GRID, INDICATOR_LOG_ODDS, compute_balanced_weights
from calibrant.split import make_splits

MAX_PLS_COMPONENTS, MAX_PCA_COMPONENTS = 20, 15


def make_ikpls_fitter(algorithm):
    """Return a function that fits ikpls and returns (X mean, X rotations, Y loadings)."""

    def fit(X, Y, component_count):
        model = PLS(algorithm=algorithm, scale_X=False, scale_Y=False)
        model.fit(X, Y, component_count)
        return model.X_mean, model.R, model.Q

    return fit


def fit_sklearn_pls(X, Y, component_count):
    model = PLSRegression(component_count, scale=False).fit(X, Y)
    return X.mean(axis=0), model.x_rotations_, model.y_loadings_


def tune_peer_plsda(fit, rule, X, codes, splits):
    """Return the component count with the lowest class-balanced Brier score, using ``fit``."""
    Y = np.eye(3)[codes]
    log_odds = np.empty((MAX_PLS_COMPONENTS, *Y.shape))
    lda = LinearDiscriminantAnalysis(priors=np.ones(3) / 3, solver="lsqr")
    for train, validation in splits:
        mean, rotations, loadings = fit(X[train], Y[train], MAX_PLS_COMPONENTS)
        scores = (X - mean) @ rotations
        for component_count in range(1, MAX_PLS_COMPONENTS + 1):
            if rule == "lda":
                lda.fit(scores[train, :component_count], codes[train])
                log_odds[component_count - 1, validation] = lda.decision_function(
                    scores[validation, :component_count]
                )
            else:
                indicators = (
                    Y[train].mean(axis=0)
                    + scores[validation, :component_count] @ loadings[:, :component_count].T
                )
                log_odds[component_count - 1, validation] = INDICATOR_LOG_ODDS * indicators
    errors = [
        ((softmax(confidence * log_odds, axis=2) - Y) ** 2).sum(axis=2)
        for confidence in CONFIDENCE_GRID
    ]
    component_count = 1 + int(
        (np.array(errors) @ compute_balanced_weights(codes)).min(axis=0).argmin()
    )
    fit(X, Y, component_count)
    return component_count


def tune_peer_ddsimca(X, splits):
    """Return the largest component count whose rejection rate is consistent with 5%."""
    frame = pd.DataFrame(X)
    frame.insert(0, "class", "genuine")
    model = ddsimca(frame, MAX_PCA_COMPONENTS)
    (h0, h_degrees), (q0, q_degrees) = model.hParams["classic"], model.qParams["classic"]
    rejected_counts = 0
    for train, validation in splits:
        result = ddsimca(frame.iloc[train], MAX_PCA_COMPONENTS).predict(frame.iloc[validation])
        full_distances = result.H / h0 * h_degrees + result.Q / q0 * q_degrees
        rejected_counts += (full_distances > chi2.ppf(0.95, h_degrees + q_degrees)).sum(axis=0)
    return 1 + int(
        np.flatnonzero(binom.sf(rejected_counts - 1, len(X), 0.05) > 0.05).max(initial=0)
    )


def print_comparison(title, shape, tune, peers):
    """Print the time of ``tune`` and that of the fastest function in ``peers``."""
    seconds, component_count = measure_call(tune, repeats=7)
    results = {name: measure_call(peer) for name, peer in peers.items()}
    name, (peer_seconds, peer_component_count) = min(results.items(), key=lambda item: item[1][0])
    times = (
        f"{1e3 * seconds:.1f}",
        name,
        f"{1e3 * peer_seconds:.1f}",
        f"{peer_seconds / seconds:.1f}",
    )
    print_row(title, shape, *times, f"{component_count}, {peer_component_count}")


def compare_tuning_times(shape):
    X, y = simulate_spectra(*map(int, shape.split("x")))
    codes, rows = np.digitize(y, np.quantile(y, [1 / 3, 2 / 3])), np.arange(len(y))
    splits = make_splits(10, codes)
    fitters = {
        "ikpls 1": make_ikpls_fitter(1),
        "ikpls 2": make_ikpls_fitter(2),
        "scikit-learn": fit_sklearn_pls,
    }
    for rule in ("lda", "largest"):
        model = PLSDA(rule=rule, cv=splits)
        print_comparison(
            f"PLS-DA, {rule}",
            shape,
            lambda model=model: model.fit(X, codes, groups=rows).n_components_,
            {
                name: lambda fit=fit, rule=rule: tune_peer_plsda(fit, rule, X, codes, splits)
                for name, fit in fitters.items()
            },
        )
    print_comparison(
        "DD-SIMCA",
        shape,
        lambda: DDSIMCA(rule="rigorous", cv=splits).fit(X, groups=rows).n_components_,
        {"ddsimca": lambda: tune_peer_ddsimca(X, splits)},
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shapes", nargs="+", default=["60x700", "220x650", "655x650"])
    print_header(
        "Search", "Spectra", "ms", "Fastest peer", "Its ms", "Times as fast", "Counts chosen"
    )
    for shape in parser.parse_args().shapes:
        compare_tuning_times(shape)
