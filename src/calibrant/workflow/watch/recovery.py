"""Matching of scans to the rows of a prediction file, to rebuild a deleted journal."""

import math
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

import pandas as pd

from calibrant.io.csv_escaping import unescape_formula
from calibrant.model.prediction_output import PredictionOptions


class _RecordedPrediction(NamedTuple):
    model: str
    predicted: str


class RecordedResults:
    """The rows of a prediction file. Each row matches at most one scan."""

    def __init__(self, table: pd.DataFrame, prediction_options: PredictionOptions) -> None:
        self._prediction_options = prediction_options
        self._results: defaultdict[tuple[str, str], list[_RecordedPrediction]] = defaultdict(list)
        for key, result in self._iterate_scans(
            table.map(unescape_formula).rename(columns=unescape_formula)
        ):
            self._results[key].append(result)
        self.file_names = {file_name for file_name, _ in self._results}

    def match_scans(self, table: pd.DataFrame) -> list[bool]:
        """Return for each scan of the new results ``table`` whether an unmatched row records it."""
        is_recorded = []
        for key, new in self._iterate_scans(self._prediction_options.format_numbers(table)):
            candidates = self._results[key]
            match = next((old for old in candidates if _is_same_scan(old, new)), None)
            if match:
                candidates.remove(match)
            is_recorded.append(match is not None)
        return is_recorded

    def _iterate_scans(
        self, table: pd.DataFrame
    ) -> Iterator[tuple[tuple[str, str], _RecordedPrediction]]:
        """Yield the file name and sample ID of each scan, with its result for the first target."""
        target = next(iter(self._prediction_options.model.targets))
        rows = table if self._prediction_options.wide else table[table["target"] == target]
        for row in rows.to_dict("records"):
            value = row[target if self._prediction_options.wide else "predicted"]
            # The directory in an ID depends on which other files were present.
            key = row["file"], row["sample"].rpartition("/")[2]
            yield (
                key,
                _RecordedPrediction(row.get("model", ""), "" if pd.isna(value) else str(value)),
            )


def _is_same_scan(old: _RecordedPrediction, new: _RecordedPrediction) -> bool:
    """Return whether two predictions with one file name and sample ID are of the same scan.

    A rescan has the same name and ID, so the values are compared to their last printed digit.
    Predictions of different models cannot be compared, and count as the same scan.
    """
    if old.predicted == new.predicted:
        return True
    if not (old.predicted and new.predicted):
        return False
    if old.model != new.model:
        return True
    try:
        exponent = max(int(Decimal(row.predicted).as_tuple().exponent) for row in (old, new))
    except InvalidOperation, ValueError:  # Class labels.
        return False
    return math.isclose(float(old.predicted), float(new.predicted), abs_tol=0.51 * 10.0**exponent)
