"""Measure how often the significance tests report an improvement over the mean or over PLS.

python benchmarks/false_wins.py
"""

import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import calibrant
from calibrant.data.synthetic import simulate_mixtures
from calibrant.evaluate.significance import compare_cv_predictions

PLS_STUDY = {"search": [{"models": ["PLS"]}]}


def measure_false_positives_vs_mean():
    """Print the fraction of 200 PLS fits that are reported as better than predicting the mean."""
    for sample_count, scan_count, noise in [
        (60, 1, 1.05),
        *((sample_count, repeats, None) for sample_count in (10, 20, 60) for repeats in (1, 4)),
    ]:
        is_better, r2_values = [], []
        for seed in range(200):
            data, rng = (
                simulate_mixtures(sample_count, 50, n_scans=scan_count, seed=seed),
                np.random.default_rng(seed),
            )
            y = data.reference("analyte")[::scan_count]
            y = y + rng.normal(0, noise * y.std(), sample_count) if noise else rng.permutation(y)
            result = calibrant.fit(data, y.repeat(scan_count), study=PLS_STUDY, jobs=1).target()
            is_better.append(result.comparisons.query("against == 'mean'")["better"].any())
            r2_values.append(result.scores["cv"]["r2"])
        print(
            f"{sample_count} samples x {scan_count} scans, R2 {np.mean(r2_values):.2f}: "
            f"{np.mean(is_better):.1%}",
            flush=True,
        )


def measure_false_positives_vs_pls():
    """Print the false-positive rate between equivalent models, with skewed errors.

    The same method, ridge or PLS, is fitted on two sensors that differ only in their noise.
    """
    for sample_count, model in [
        (sample_count, estimator)
        for sample_count in (20, 60, 150)
        for estimator in (RidgeCV(), PLSRegression(2))
    ]:
        folds, is_better = np.arange(sample_count) % 5, []
        for seed in range(400):
            rng = np.random.default_rng(seed)
            sources, loadings = rng.lognormal(0, 0.5, (sample_count, 4)), rng.normal(size=(4, 30))
            y = sources[:, 0] + 0.1 * sources[:, 0] * rng.standard_t(4, sample_count)
            spectra = (sources @ loadings + rng.normal(size=(sample_count, 30)) for _ in range(2))
            predictions = (
                cross_val_predict(model, X, y, cv=PredefinedSplit(folds)) for X in spectra
            )
            is_better.append(compare_cv_predictions(y, *predictions, folds).outcome == "better")
        print(
            f"{sample_count} samples, {type(model).__name__}: {np.mean(is_better):.1%}", flush=True
        )


if __name__ == "__main__":
    for measure in (measure_false_positives_vs_mean, measure_false_positives_vs_pls):
        print(f"\n{measure.__doc__}")
        measure()
