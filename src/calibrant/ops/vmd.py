"""Variational mode decomposition (Dragomiretskiy and Zosso, 2014)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.fft import dct, idct

from calibrant.data import CalibrantError, Floats
from calibrant.ops.operation import Operation
lazy from calibrant.engine.vmd import update_modes


def vmd(
    X: ArrayLike,
    n_modes: int = 5,
    alpha: float = 2000,
    tol: float = 1e-7,
    max_sweeps: int = 499,
    return_centres: bool = False,
) -> Any:
    """Decompose each spectrum into band-limited modes by variational mode decomposition.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_variables)
        The spectra. They must be finite.
    n_modes : int
        The number of modes.
    alpha : float
        The bandwidth penalty. A larger value gives narrower bands.
    tol : float
        The convergence tolerance, relative to a spectrum's sum of squares and so independent of
        its units. 0 runs exactly ``max_sweeps`` sweeps.
    max_sweeps : int
        The maximum number of iterations.
    return_centres : bool
        Whether to return the centre frequencies too.

    Returns
    -------
    modes : ndarray of shape (n_rows, n_modes, n_variables)
        The modes, in order of increasing centre frequency.
    centres : ndarray of shape (n_rows, n_modes)
        The centre frequencies in cycles per point, if ``return_centres`` is set.

    Examples
    --------
    >>> vmd(np.cos(np.arange(50.0)), n_modes=2).shape
    (1, 2, 50)
    """
    X = np.atleast_2d(np.ascontiguousarray(X, dtype=np.float64))
    if X.ndim != 2 or not X.shape[1] or not np.isfinite(X).all():
        raise CalibrantError(
            "VMD needs rows of finite values. Remove spectra with NaN or infinity.",
            code="non_finite_values",
        )
    if n_modes < 1 or max_sweeps < 1 or not (alpha >= 0 and tol >= 0):
        raise CalibrantError(
            t"VMD needs n_modes and max_sweeps of at least 1, and alpha and tol of at least 0, got "
            t"n_modes={n_modes}, max_sweeps={max_sweeps}, alpha={alpha} and tol={tol}.",
            code="parameter_out_of_range",
        )
    n_rows, n_points = X.shape
    # The method mirrors the signal, which makes its Fourier transform a cosine transform, and
    # each mode is the signal times a real gain: no complex arithmetic is needed.
    modes = np.zeros((n_rows, n_modes, n_points))
    centres = np.tile(np.arange(n_modes) / (2 * n_modes), (n_rows, 1))
    tolerances = tol * 2 * n_points * (X * X).sum(axis=1) if tol else np.full(n_rows, -1.0)
    frequencies = np.arange(n_points) / (2 * n_points)
    update_modes(dct(X), frequencies, float(alpha), tolerances, int(max_sweeps), modes, centres)
    order = np.arange(n_rows)[:, None], np.argsort(centres, axis=1, kind="stable")
    modes = modes[order]
    # Copy the last bin into the Nyquist bin, as the published implementations do.
    half = n_points // 2
    phase = np.cos(np.pi * (n_points - 1) * (1 - 2 * half) / (2 * n_points))
    nyquist = modes[:, :, -1:] * (phase * (-1.0) ** (half + np.arange(n_points)) / (2 * n_points))
    modes = idct(modes, overwrite_x=True)
    modes += nyquist
    return (modes, centres[order]) if return_centres else modes


@dataclass(frozen=True, eq=False)
class VariationalModes(Operation):
    """Concatenate the ``vmd`` modes of each spectrum, giving n_modes * n_variables columns."""

    kind = "variational_modes"
    n_modes: int
    alpha: float = 2000
    tol: float = 1e-7
    max_sweeps: int = 499

    def apply(self, X: Floats) -> Floats:
        finite = np.isfinite(X).all(axis=1)
        out = np.full((len(X), self.n_modes, X.shape[1]), np.nan)
        if finite.any():
            out[finite] = vmd(X[finite], self.n_modes, self.alpha, self.tol, self.max_sweeps)
        return out.reshape(len(X), self.n_modes * X.shape[1])

    def describe(self) -> str:
        return f"split into {self.n_modes} variational modes (alpha {self.alpha:g})"
