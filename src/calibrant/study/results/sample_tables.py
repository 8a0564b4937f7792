"""The tables that describe the samples of one target."""

import numpy as np
import pandas as pd

from calibrant.ops import Chain
from calibrant.study.design.inputs import CAL, TEST
from calibrant.study.results.assemble import StudyFits

_MAX_PLOTTED_SPECTRA = 100


def build_sample_table(study_fits: StudyFits) -> pd.DataFrame:
    """Return a row for each calibration and test scan. See ``TargetResult.samples``."""
    target_data = study_fits.target_data
    target_type = study_fits.target_data.target_type
    final = study_fits.final
    n_test, linear = len(target_data.test_set.y), None
    if predictions := study_fits.predictions.get("linear"):
        linear = np.concatenate([predictions.cv[0], predictions.refitted[target_data.test]])
    columns = {
        "sample": target_data.index.ids,
        "role": [CAL] * target_data.n_cal + [TEST] * n_test,
        "group": target_data.index.group,
        "fold": pd.array([*final.fit.folds, *[None] * n_test], "Int64"),
        "reference": target_type.decode_references(target_data.y),
    }
    results = target_type.finalizer.build_sample_columns(
        final.predictor_fit, final.fit, target_data.test_set, linear
    )
    screened = np.pad(study_fits.screened_mask, (0, n_test))
    table = pd.concat([pd.DataFrame(columns), results], axis=1).assign(screened=screened)
    return table.assign(scan=target_data.input.filters.scan_numbers[target_data.rows])


def find_outlier_candidates(study_fits: StudyFits, samples: pd.DataFrame) -> pd.DataFrame:
    """Return the sample, row and reason of each calibration scan that should be checked."""
    cal = samples[samples["role"] == CAL]
    reasons = study_fits.target_data.target_type.finalizer.find_outlier_candidates(cal)
    table = pd.DataFrame({"sample": cal["sample"], "row": cal.index, "reason": reasons})
    return table[reasons != ""].reset_index(drop=True)


def build_left_out_table(study_fits: StudyFits) -> pd.DataFrame:
    """Return the sample, reason and cause of the rows that were left out or screened out."""
    target_data, tables = study_fits.target_data, [study_fits.target_data.left_out]
    ids = target_data.calibration.index.ids[
        target_data.target_type.get_training_mask(target_data.calibration.y)
    ]
    for screen in study_fits.screens.values():
        reasons = [f"screened out: {reason}" for reason in screen.reasons[screen.flagged]]
        columns = {"sample": ids[screen.flagged], "reason": reasons, "cause": reasons}
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables).drop_duplicates(ignore_index=True)


def build_pretreated_spectra_table(study_fits: StudyFits) -> pd.DataFrame:
    """Return spectra across the range of references, after the best candidate's pretreatment."""
    target_data = study_fits.target_data
    branch_index = study_fits.space.candidates[study_fits.best_candidate_index].branch_index
    order = np.argsort(target_data.calibration.y, kind="stable")
    rows = order[np.unique(np.linspace(0, len(order) - 1, _MAX_PLOTTED_SPECTRA).astype(int))]
    step_count = len(study_fits.space.branches[branch_index].pretreatment)
    X = Chain(study_fits.final.fit.members[0].operation.steps[:step_count]).apply(
        target_data.X[rows]
    )
    return pd.DataFrame(X, pd.Index(rows, name="row"), study_fits.branches[branch_index].positions)
