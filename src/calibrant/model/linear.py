"""Diagnostics of a linear model: leverage, and sensitivity to spectral noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from calibrant.data import Floats, Ints
from calibrant.data.compact_repr import CompactRepr
from calibrant.model.summary import LimitExceedance
from calibrant.ops import Chain, Exp, Linear, Operation
from calibrant.split import compute_group_means
lazy from calibrant.engine import fit_latent

_MAX_EQUIVALENT_COMPONENTS = 25


def flatten_steps(operation: Operation) -> list[Operation]:
    """Return the steps of ``operation`` in execution order, with nested chains expanded."""
    if isinstance(operation, Chain):
        return [inner for step in operation.steps for inner in flatten_steps(step)]
    return [operation]


def split_linear_operation(operation: Operation) -> tuple[Chain, Linear, Exp | None] | None:
    """Return the pretreatment, equation and back-transform, or None for a nonlinear model."""
    steps = flatten_steps(operation)
    exp = steps[-1] if isinstance(steps[-1], Exp) else None
    *pretreatment, equation = steps[:-1] if exp else steps
    return (Chain(tuple(pretreatment)), equation, exp) if isinstance(equation, Linear) else None


@dataclass(frozen=True, eq=False)
class LinearModelStatistics(CompactRepr):
    """The statistics of a linear model that the standards' checks and detection limits need.

    ``technique`` is PLS, PCR or MLR. For any other linear model it is None, and ``n_components`` is
    that of the smallest PLS model that fits equally well.

    Leverage counts samples, not scans, and omits the term 1/n for the mean. ``nearest_blank`` and
    ``farthest_blank``, the lowest and highest leverage of a blank, include that term. ``mean`` and
    ``rotation`` are stored only where ASTM E1655 needs them. ``noise_sd`` is the standard deviation
    of a prediction under white noise as large as the spectral residuals.
    """

    technique: str | None
    n_components: int
    mean: Floats | None
    rotation: Floats | None
    noise_sd: float
    calibration_leverage: LimitExceedance
    nearest_blank: float | None
    farthest_blank: float | None


def summarise_leverage(
    leverage: Floats, fitted: Floats, sample_codes: Ints, n_components: int
) -> dict[str, Any]:
    """Return the leverage fields of ``LinearModelStatistics``.

    Blanks follow Allegrini and Olivieri (2014).
    """
    fitted, nearest, farthest = compute_group_means(fitted, sample_codes), None, None
    if np.ptp(fitted):
        squares = (fitted - fitted.mean()) ** 2
        nearest = float(fitted.mean() ** 2 / squares.sum() + 1 / len(fitted))
        farthest = nearest + max(
            (compute_group_means(leverage, sample_codes) - squares / squares.sum()).max(), 0
        )
    exceedance = LimitExceedance.from_values(leverage, 3 * n_components / len(fitted), sample_codes)
    return {
        "calibration_leverage": exceedance,
        "nearest_blank": nearest,
        "farthest_blank": farthest,
    }


def compute_linear_statistics(
    parts: tuple[Chain, Linear, Exp | None],
    X: Floats,
    y: Floats,
    fitted: Floats,
    sample_codes: Ints,
    technique: str | None,
    n_components: int | None,
    scale: bool,
) -> tuple[LinearModelStatistics, Floats]:
    """Return the statistics of a linear model, and the leverage of each row of ``X``."""
    pretreatment, equation, exp = parts
    Z = pretreatment.apply(X)
    y = np.log(y + exp.offset) if exp else y
    if technique == "MLR":
        n_components = Z.shape[1]
    method = "pcr" if technique in ("PCR", "MLR") else "pls"
    latent = fit_latent(Z, y, n_components or _MAX_EQUIVALENT_COMPONENTS, method, scale)
    component_count = len(latent.intercepts)
    if n_components is None:
        squares = ((Z @ latent.coefficients.T + latent.intercepts - y[:, None]) ** 2).sum(axis=0)
        fits_worse = squares > (1 + 1e-6) * ((equation.apply(Z) - y) ** 2).sum()
        component_count = min(component_count, int(fits_worse.sum()) + 1)

    mean = Z.mean(axis=0)
    centred = Z - mean
    weights = (latent.weights[:component_count] / latent.scale).T
    basis, triangle = np.linalg.qr(centred @ weights)
    sample_count = int(sample_codes.max()) + 1
    scans_per_sample = len(y) / sample_count
    rotation = weights @ np.linalg.pinv(triangle) * np.sqrt(scans_per_sample)
    centred -= basis @ (basis.T @ centred)
    degrees_of_freedom = max((len(y) - component_count - 1) * (Z.shape[1] - component_count), 1)
    noise_sd = (
        np.linalg.norm(centred)
        / np.sqrt(degrees_of_freedom)
        * np.linalg.norm(equation.coefficients)
    )
    leverage = (basis**2).sum(axis=1) * scans_per_sample
    # Components that span the samples would disclose their spectra, so they are not stored.
    stored_mean, stored_rotation = (
        (mean, rotation) if technique and component_count < sample_count - 1 else (None, None)
    )
    leverage_fields = summarise_leverage(leverage, fitted, sample_codes, component_count)
    return LinearModelStatistics(
        technique, component_count, stored_mean, stored_rotation, float(noise_sd), **leverage_fields
    ), leverage
