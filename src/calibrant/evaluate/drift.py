"""Spectral distances over time, which reveal drift before any reference value exists."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from calibrant.data.formatting import format_count
from calibrant.model.outlier_detection import OutlierDetector
from calibrant.model.prediction_output import RATIO_COLUMNS

MEDIAN_WINDOW = 20
DISTANCE_LABELS = {"q": "Q", "t2": "T²"}


@dataclass(frozen=True, eq=False, repr=False)
class Drift:
    """The running medians of one target's T² and Q.

    ``points`` has sample, time, the two ratios, their running medians and ``drifting``.
    ``typical`` and ``limits`` apply to those medians, as multiples of the warning limits.
    """

    target: str
    points: pd.DataFrame
    typical: dict[str, float]
    limits: dict[str, float]
    order: str

    @property
    def drifting(self) -> bool:
        """Whether the latest scans have drifted."""
        return bool(self.points["drifting"].iloc[-1])

    @property
    def headline(self) -> str:
        drift_mask, scan_count = (
            self.points["drifting"].to_numpy(),
            format_count(len(self.points), "scan"),
        )
        if not drift_mask.any():
            has_medians = self.points["q_median"].notna().any()
            return (
                f"No drift in {scan_count}"
                if has_medians
                else f"Drift cannot be told from only {scan_count}"
            )
        if not self.drifting:
            last_row = np.flatnonzero(drift_mask)[-1]
            return f"The spectra drifted up to {self._format_scan(last_row)}, and are back"
        onset = np.flatnonzero(np.diff(drift_mask, prepend=False))[-1]
        return f"The spectra have drifted since {self._format_scan(onset)}"

    def __repr__(self) -> str:
        return f"<Drift: {self.headline}>"

    def _format_scan(self, row: int) -> str:
        sample, time = self.points[["sample", "time"]].iloc[row]
        return f"{sample} ({time:%Y-%m-%d %H:%M})" if isinstance(time, pd.Timestamp) else sample


def build_drift_chart(
    target: str, detector: OutlierDetector, scans: pd.DataFrame, order: str
) -> Drift:
    """Return the drift chart of ``scans``, which has sample, time, t2_ratio and q_ratio.

    ``order`` describes the time column. The running median ignores isolated outliers, and counts
    the replicates of a sample once.
    """
    points = scans.sort_values("time", kind="stable", ignore_index=True)
    runs = (points["sample"] != points["sample"].shift()).cumsum()
    # A check sample that is scanned every day counts once a day.
    if points["time"].dtype.kind == "M":
        runs += (points["time"].diff() > pd.Timedelta(hours=1)).cumsum()
    elif runs.iloc[-1] == 1:
        runs = pd.Series(points.index)
    typical = {key: detector.typical[key] / detector.warning[key] for key in RATIO_COLUMNS}
    # Three quarters of the way from the typical value to the warning limit, on a log scale.
    limits = {key: level**0.25 for key, level in typical.items()}
    drifting = np.zeros(len(points), dtype=bool)
    for key, ratio in RATIO_COLUMNS.items():
        medians = (
            points[ratio].groupby(runs).median().rolling(MEDIAN_WINDOW, MEDIAN_WINDOW // 2).median()
        )
        points[f"{key}_median"] = runs.map(medians)
        drifting |= (points[f"{key}_median"] > limits[key]).to_numpy()
    return Drift(target, points.assign(drifting=drifting), typical, limits, order)
