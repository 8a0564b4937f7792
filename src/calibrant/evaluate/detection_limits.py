"""The limits of detection and quantification of a linear model."""

from dataclasses import dataclass

import numpy as np

_LOD_FACTOR, _LOQ_FACTOR = 3.3, 10.0


@dataclass(frozen=True)
class DetectionLimits:
    """The limits for the most and the least favourable blank, after Allegrini and Olivieri (2014).

    They include spectral noise and the uncertainty of the coefficients. ``lod_practical`` is 3.3
    times the RMSECV, so it also includes the variation between samples.
    """

    lod_min: float
    lod_max: float
    loq_min: float
    loq_max: float
    lod_practical: float
    noise_sd: float
    reference_sd: float


def compute_detection_limits(
    blank_leverages: tuple[float, float],
    noise_sd: float,
    rmsecv: float,
    reference_sd: float | None = None,
) -> DetectionLimits:
    """Return the limits of detection and quantification.

    ``blank_leverages`` holds the leverage, including 1/n, of the most and the least favourable
    blank. ``noise_sd`` is the effect of spectral noise on a prediction. Without ``reference_sd``,
    all of ``rmsecv`` that noise does not explain is attributed to the references.
    """
    if reference_sd is None:
        reference_sd = float(np.sqrt(max(rmsecv**2 - noise_sd**2, 0)))
    leverage = np.array(blank_leverages)
    low, high = np.sqrt((1 + leverage) * noise_sd**2 + leverage * reference_sd**2).tolist()
    return DetectionLimits(
        lod_min=_LOD_FACTOR * low,
        lod_max=_LOD_FACTOR * high,
        loq_min=_LOQ_FACTOR * low,
        loq_max=_LOQ_FACTOR * high,
        lod_practical=_LOD_FACTOR * rmsecv,
        noise_sd=noise_sd,
        reference_sd=reference_sd,
    )
