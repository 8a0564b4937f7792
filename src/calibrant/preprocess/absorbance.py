"""Conversion of transmittance or reflectance to absorbance."""

from string.templatelib import Template

import numpy as np

from calibrant.base import Training
from calibrant.base.parameters import parameters
from calibrant.data import CalibrantError, SampleIds
from calibrant.ops import Operation
from calibrant.ops.scaling import NegativeLog
from calibrant.preprocess.pretreatment import Pretreatment


@parameters(kw_only=False)
class Absorbance(Pretreatment):
    """Convert transmittance or reflectance to absorbance, -log10(value).

    Absorbance is roughly proportional to concentration, so apply this before scatter correction
    and derivatives. All values must be above zero: crop opaque ranges first.

    Parameters
    ----------
    percent : bool or None
        Whether the values are percentages rather than fractions. None assumes percentages if most
        training spectra have a maximum above 2.

    Examples
    --------
    >>> Absorbance(percent=True).fit_transform([[100, 10, 1]])
    array([[0., 1., 2.]])
    """

    percent: bool | None = None

    def _learn(self, data: Training) -> Operation:
        if data.X.min() <= 0:
            row, column = np.argwhere(data.X <= 0)[0]
            position = data.axis.labels[column]
            self._report_failed_spectra(t"{row + 1} (at {position})")
        peaks = data.X[:: len(data.X) // 32 + 1].max(axis=1)
        percent = np.mean(peaks > 2) > 0.5 if self.percent is None else self.percent
        return NegativeLog(100.0 if percent else 1.0)

    def _report_failed_spectra(self, spectra: SampleIds | Template) -> None:
        raise CalibrantError(
            t"Absorbance needs values above zero, but found zero or less in spectrum {spectra}. "
            t"Crop the opaque range first, or drop this step if the data are absorbances already.",
            code="non_positive_values",
        )
