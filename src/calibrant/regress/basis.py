"""The spectral features on which the Bayesian regressors put their prior.

The features are linear in the spectrum, so a linear model of them is also one of the channels.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d

from calibrant.data import Floats, Ints
from calibrant.regress.marginal_likelihood import compute_top_eigenpairs

_COARSEST_POINTS = 12
# The standard deviation, in points, of the low-pass filter applied before downsampling by two.
_DOWNSAMPLING_SIGMA = 1.2
_NOISE_ROWS, _SIGNAL_COMPONENTS, _NOISE_SMOOTHING = 200, 8, 3.0


@dataclass(frozen=True, eq=False)
class PyramidBasis:
    """A Laplacian pyramid of the spectrum, with ``n_scales`` scales.

    The channels are multiplied by ``gains`` and downsampled by two ``dropped_levels`` times. Each
    scale then holds the detail that one more downsampling would remove.
    """

    gains: Floats
    dropped_levels: int
    n_scales: int

    @classmethod
    def from_spectra(
        cls, X: Floats, by_noise: bool, multiscale: bool, max_points: int | None
    ) -> PyramidBasis:
        channel_count = X.shape[1]
        gains = 1.0 / estimate_relative_channel_noise(X) if by_noise else np.ones(channel_count)
        dropped_levels = _count_halvings(channel_count, max_points or channel_count)
        extra_levels = (
            _count_halvings(channel_count, _COARSEST_POINTS) - dropped_levels if multiscale else 0
        )
        return cls(gains, dropped_levels, 1 + max(extra_levels, 0))

    @cached_property
    def _widths(self) -> list[int]:
        """The number of points at each level, starting from full resolution."""
        return [
            -(-len(self.gains) // 2**level) for level in range(self.dropped_levels + self.n_scales)
        ]

    @property
    def scales(self) -> Ints:
        """The scale of each feature, from 0 for the finest."""
        return np.repeat(np.arange(self.n_scales), self._widths[self.dropped_levels :])

    @property
    def positions(self) -> Floats:
        """The relative position of each feature along the spectrum, from 0 to 1."""
        return np.concatenate(
            [np.linspace(0, 1, width) for width in self._widths[self.dropped_levels :]]
        )

    def compute_features(self, X: Floats) -> Floats:
        """Return the features of the spectra ``X``, finest scale first."""
        coarse, details = X * self.gains, []
        for level in range(len(self._widths) - 1):
            smooth = _smooth_rows(coarse)
            if level >= self.dropped_levels:
                details.append(coarse - smooth)
            coarse = np.sqrt(2.0) * smooth[:, ::2]
        return np.hstack([*details, coarse]) if details else coarse

    def to_channel_coefficients(self, coefficients: Floats) -> Floats:
        """Convert coefficients of the features, along the last axis, to those of the channels."""
        *details, coarse = np.split(
            coefficients, np.cumsum(self._widths[self.dropped_levels : -1]), -1
        )
        for width in reversed(self._widths[:-1]):
            detail = details.pop() if details else 0.0
            upsampled = np.zeros((*coarse.shape[:-1], width))
            upsampled[..., ::2] = np.sqrt(2.0) * coarse
            coarse = detail + _smooth_rows(upsampled - detail)
        return coarse * self.gains


def estimate_relative_channel_noise(X: Floats) -> Floats:
    """Return each channel's noise relative to the median channel.

    Noise is estimated from the second differences, after removing their main principal components.
    """
    if X.shape[1] <= _COARSEST_POINTS:
        return np.ones(X.shape[1])
    second_differences = np.diff(X[:: -(-len(X) // _NOISE_ROWS)], 2)
    second_differences -= second_differences.mean(axis=0)
    # Noiseless spectra must not be weighted by their rounding errors.
    floor = 1e-6 * second_differences.std()
    if component_count := min(_SIGNAL_COMPONENTS, len(second_differences) // 4):
        scores = compute_top_eigenpairs(second_differences @ second_differences.T, component_count)[
            1
        ]
        second_differences -= scores @ (scores.T @ second_differences)
    noise = gaussian_filter1d(np.pad(second_differences.std(axis=0), 1, "edge"), _NOISE_SMOOTHING)
    if not (is_noisy := noise > floor).any():
        return np.ones(len(noise))
    # The offset bounds the weight of a saturated or padded range, which has low noise but no
    # signal.
    return noise / np.median(noise[is_noisy]) + 0.1


def _count_halvings(width: int, max_width: int) -> int:
    """Return how often ``width`` must be halved to be at most ``max_width``."""
    return (-(-width // max_width) - 1).bit_length()


def _smooth_rows(values: Floats) -> Floats:
    # With reflected ends the filter matrix is symmetric, which to_channel_coefficients relies on.
    return gaussian_filter1d(values, _DOWNSAMPLING_SIGMA, axis=-1, mode="reflect")
