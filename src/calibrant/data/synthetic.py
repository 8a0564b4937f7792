"""Synthetic spectra of mixtures, for tests and for sizes beyond the real data sets."""

import numpy as np
import pandas as pd

from calibrant.data.arrays import Floats
from calibrant.data.axis import Axis
from calibrant.data.dataset import Dataset
from calibrant.data.errors import CalibrantError
from calibrant.data.messages import make_info

_FIRST_NM, _LAST_NM = 1100.0, 2500.0
_BANDS_PER_CONSTITUENT = 6


def simulate_mixtures(
    n_samples: int = 200,
    n_variables: int = 200,
    *,
    n_constituents: int = 5,
    n_scans: int = 1,
    noise: float = 1e-3,
    scatter: float = 0.05,
    nonlinearity: float = 0.0,
    seed: int = 0,
) -> Dataset:
    """Simulate Beer-Lambert spectra of mixtures from 1100 to 2500 nm.

    Parameters
    ----------
    n_samples, n_variables : int
        The numbers of mixtures and of wavelengths.
    n_constituents : int
        The number of pure components, at least 2.
    n_scans : int
        The number of replicate scans of each sample.
    noise : float
        The standard deviation of white noise, in absorbance units.
    scatter : float
        The standard deviation of each scan's log path length, offset and tilt.
    nonlinearity : float
        The fraction of stray light, which flattens strong bands.
    seed : int
        Seeds the samples but not the pure spectra, so two seeds give two sets of one product.

    Returns
    -------
    Dataset
        Its references are ``analyte``, ``interferent_1``, ``interferent_2``, ..., in per cent.

    Examples
    --------
    >>> simulate_mixtures(20, 50, n_scans=2).X.shape
    (40, 50)
    """
    for name, value, minimum in (
        ("n_samples", n_samples, 1),
        ("n_variables", n_variables, 1),
        ("n_scans", n_scans, 1),
        ("n_constituents", n_constituents, 2),
        ("noise", noise, 0),
        ("scatter", scatter, 0),
        ("nonlinearity", nonlinearity, 0),
    ):
        if value < minimum:
            raise CalibrantError(
                t"{name} must be at least {minimum}, got {value}.", code="value_too_small"
            )
    rng = np.random.default_rng(seed)
    positions = np.linspace(_FIRST_NM, _LAST_NM, n_variables)
    fractions = rng.dirichlet(np.full(n_constituents, 4.0), n_samples).repeat(n_scans, axis=0)
    X = fractions @ _make_pure_spectra(positions, n_constituents)
    path, offset, tilt = scatter * rng.standard_normal((3, len(X), 1))
    X *= np.exp(path)
    X += offset
    X += tilt * np.linspace(-0.5, 0.5, n_variables)
    if nonlinearity:
        X = -np.log10((10.0**-X + nonlinearity) / (1 + nonlinearity))
    X += rng.normal(0.0, noise, X.shape)
    names = ["analyte", *(f"interferent_{number}" for number in range(1, n_constituents))]
    return Dataset(
        X,
        Axis(positions.round(6), "nm"),
        np.repeat([f"synthetic-{seed}-{number + 1}" for number in range(n_samples)], n_scans),
        pd.DataFrame(100 * fractions, columns=names).astype(str),
        quantity="absorbance",
        source="synthetic mixtures",
        notes=(make_info("synthetic_data", "These spectra are synthetic."),),
    )


def _make_pure_spectra(positions: Floats, constituent_count: int) -> Floats:
    """Return one spectrum per constituent: overlapping Gaussian bands on a sloping background."""
    uniform_values = np.random.default_rng(1852).random(
        (constituent_count, 3, _BANDS_PER_CONSTITUENT, 1)
    )
    centres = _FIRST_NM + (_LAST_NM - _FIRST_NM) * uniform_values[:, 0]
    widths, heights = 15 + 60 * uniform_values[:, 1], 0.2 + uniform_values[:, 2]
    bands = heights * np.exp(-0.5 * ((positions - centres) / widths) ** 2)
    return bands.sum(axis=1) + 0.3 * positions / _LAST_NM
