"""Small fitted calibrations, built without running a study, and a search for their kernels."""

from dataclasses import replace

import numpy as np

from calibrant.data.synthetic import simulate_mixtures
from calibrant.engine import fit_latent
from calibrant.io.write import write_csv
from calibrant.model import Calibration, build_target_model
from calibrant.model.provenance import build_provenance
from calibrant.ops import Chain, Exp, KernelSum, Linear
from calibrant.split import encode_groups
from calibrant.split.samples import index_groups


def make_mixtures(n=60, seed=0, **settings):
    return simulate_mixtures(n, 60, seed=seed, **({"scatter": 0.0, "noise": 3e-3} | settings))


def fit_calibration(data, *arguments, **settings):
    fits = fit_pls_per_target(data, *arguments, **settings)
    models = {name: calibrated.model for name, calibrated in fits.items()}
    return Calibration(data.axis, data.quantity, models, build_provenance(data))


def fit_pls_per_target(
    data,
    targets=("analyte",),
    steps=(),
    components=4,
    log=False,
    technique="PLS",
    channel_mask=None,
):
    """Fit PLS after ``steps``, with five-fold predictions that keep each ID in one fold."""
    Z, groups = Chain(tuple(steps)).apply(data.X), encode_groups(data.ids)
    models = {}
    for name in targets:
        y = data.reference(name)

        def fit_regression(rows, y=y):
            latent = fit_latent(Z[rows], np.log(y[rows]) if log else y[rows], components)
            linear = Linear(latent.coefficients[-1], latent.intercepts[-1])
            return Chain((linear, Exp()) if log else (linear,))

        cv_predictions = np.empty(len(y))
        for fold in range(5):
            test_mask = groups % 5 == fold
            cv_predictions[test_mask] = fit_regression(~test_mask).apply(Z[test_mask])
        operation = Chain((*steps, fit_regression(groups >= 0)))
        models[name] = build_target_model(
            name,
            operation,
            data.X,
            y,
            index_groups(groups, y, data.ids),
            cv_predictions,
            description="PLS",
            technique=technique,
            channel_mask=channel_mask,
            n_components=components if technique else None,
        )
    return models


def with_columns(data, **columns):
    return replace(data, columns=data.columns.assign(**columns))


def simulate_second_instrument(data, seed=0):
    """Apply another gain, a curved offset, a wavelength shift and new noise to ``data``."""
    ramp = np.linspace(0, 1, data.X.shape[1])
    shifted = 0.75 * data.X + 0.25 * np.pad(data.X, ((0, 0), (1, 0)), "edge")[:, :-1]
    noise = np.random.default_rng(seed).normal(0, 1e-3, data.X.shape)
    return replace(data, X=shifted * (0.9 + 0.1 * ramp) + 0.05 * ramp**2 + noise)


def write_dataset(data, path):
    write_csv(data.spectra.reset_index().join(data.columns), path, overwrite=True)
    return str(path)


def find_kernels(operation, X):
    """Yield each kernel in ``operation`` with the rows that it receives for the spectra ``X``."""
    if isinstance(operation, KernelSum):
        yield operation, X
    elif isinstance(operation, Chain):
        for step in operation.steps:
            yield from find_kernels(step, X)
            X = step.apply(X)
    else:
        for member in getattr(operation, "members", ()):
            yield from find_kernels(member, X)
