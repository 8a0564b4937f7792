"""The optimistic test error of a published protocol that uses the test set for selection."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from calibrant.data import Floats
from calibrant.study.results.assemble import StudyFits
from calibrant.study.results.metrics import compute_metrics
from calibrant.targets.types import Metrics

_PRACTICE_DESCRIPTIONS = {
    "tune_on_test": "was tuned and chosen on the test set",
    "best_on_test": "is the candidate or run with the least error on the test set",
    "rank_on_test": "was chosen by SRD over the cross-validated and the test samples together",
}


@dataclass(frozen=True, eq=False)
class PublishedProtocolResult:
    """The metrics under the paper's protocol, and each candidate's error under both protocols."""

    description: str
    metrics: Metrics
    candidates: pd.DataFrame


def evaluate_published_protocol(study_fits: StudyFits) -> PublishedProtocolResult | None:
    """Select a candidate as the paper does. Return None unless the study follows a paper."""
    target_data = study_fits.target_data
    target_type = study_fits.target_data.target_type
    paper = study_fits.study.paper
    if not paper.follow:
        return None
    test = target_data.test_set
    names = study_fits.space.names
    independent = study_fits.refitted[target_data.test]
    published = independent if study_fits.tuned_on_test is None else study_fits.tuned_on_test

    def compute_errors(predictions: Floats) -> list[float]:
        """Return each candidate's test error, or NaN if it cannot predict every row."""
        return [
            compute_metrics(target_type, test, predicted)[target_type.scoring.error_metric]
            if np.isfinite(predicted).all()
            else np.nan
            for predicted in np.moveaxis(predictions, -1, 0)
        ]

    table = pd.DataFrame(
        {
            "candidate": names,
            "rmsep": compute_errors(independent),
            "paper_rmsep": compute_errors(published),
        }
    )
    table = table[[candidate.is_eligible for candidate in study_fits.space.candidates]].dropna()
    if table.empty:
        return None
    best = table["paper_rmsep"].idxmin()
    if paper.practice == "rank_on_test":
        pooled = np.concatenate([study_fits.cv_predictions.predictions[0], independent])[
            ..., table.index
        ]
        weights = target_type.scoring.fit_weights("srd", pooled, target_data.y, target_data.index)
        best = table.index[weights.argmax()]
    practice = _PRACTICE_DESCRIPTIONS[paper.practice]
    description = f"{names[best]} {practice}, so its test error is not independent."
    return PublishedProtocolResult(
        description,
        compute_metrics(target_type, test, published[..., best]),
        table.reset_index(drop=True),
    )
