"""The base class and shared helpers of the pretreatments."""

import warnings
from typing import Any

import numpy as np

from calibrant.base import Transformer
from calibrant.base.estimator import Spectra
from calibrant.base.parameters import make_parameter_error
from calibrant.data import Axis, CalibrantError, CalibrantWarning, Floats
from calibrant.data.messages import SampleIds, Text, make_warning


class Pretreatment(Transformer):
    """A transformer that reports the spectra for which its operation returns NaN."""

    takes_weights = True  # Most do not depend on the training rows, so weights have no effect.

    def _transform_validated(self, X: Floats, raw_input: Any) -> Spectra:
        result = super()._transform_validated(X, raw_input)
        failed = np.flatnonzero(np.isnan(np.asarray(result)[:, 0]))
        if failed.size:
            ids = raw_input.index[failed] if hasattr(raw_input, "iloc") else failed + 1
            self._report_failed_spectra(SampleIds(ids))
        return result

    def _report_failed_spectra(self, spectra: SampleIds) -> None:
        method = type(self).__name__
        message = make_warning(
            "flat_spectra",
            t"{method} cannot scale a flat spectrum, and gives NaN for: {spectra}. "
            t"Measure these again or leave them out.",
        )
        warnings.warn(CalibrantWarning(message), stacklevel=2)

    def _make_parameter_error(self, name: str, hint: Text, *, code: str) -> CalibrantError:
        return make_parameter_error(type(self), name, getattr(self, name), hint, code=code)


def make_polynomial_basis(axis: Axis, degree: int) -> Floats:
    """Return orthonormal polynomials of the axis position, shape (degree + 1, n_variables)."""
    positions = 2 * (axis.values - axis.values.min()) / (np.ptp(axis.values) or 1) - 1
    legendre = np.polynomial.legendre.legvander(positions, min(degree, len(axis) - 1))
    return np.ascontiguousarray(np.linalg.qr(legendre)[0].T)
