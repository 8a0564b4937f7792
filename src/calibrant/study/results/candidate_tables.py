"""The tables that compare the candidates of one target."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from calibrant.data import Floats, Rows, Tables
from calibrant.evaluate.srd import Ranking
from calibrant.study.design.target_dataset import TargetDataset
from calibrant.study.execute.task_results import BranchFit, ModelFit
from calibrant.study.results.assemble import StudyFits
from calibrant.study.results.metrics import compute_metrics
from calibrant.study.results.result import FINAL, FINAL_LINEAR, CandidateDetail
from calibrant.targets.base import Encoding
from calibrant.targets.types import CandidateScores

# Ranking sorts every column eight times, so a large study ranks only its best candidates.
_MAX_RANKED_CELLS, _MIN_RANKED_CANDIDATES = 100_000, 25


def build_candidate_table(study_fits: StudyFits) -> pd.DataFrame:
    """Return a row for each candidate, sorted by cross-validated error."""
    target_data = study_fits.target_data
    target_type = study_fits.target_data.target_type
    cv_predictions = study_fits.cv_predictions
    cal, test = target_data.calibration, target_data.test_set
    fits = [fit if isinstance(fit, ModelFit) else None for fit in study_fits.candidates]
    cv, refitted = (
        np.moveaxis(values, -1, 0) for values in (cv_predictions.predictions, study_fits.refitted)
    )
    errors = target_type.scoring.build_candidate_columns(
        CandidateScores(
            [compute_metrics(target_type, cal, predicted) for predicted in cv],
            [
                compute_metrics(target_type, cal, predicted[target_data.cal])
                for predicted in refitted
            ],
            [
                compute_metrics(target_type, test, predicted[target_data.test])
                for predicted in refitted
            ],
            [fit.inner_cv_error if fit else None for fit in fits],
            cv_predictions.predictions[0],
            cal,
        )
    )
    names = [
        {"candidate": candidate.name, **candidate.factors}
        for candidate in study_fits.space.candidates
    ]
    settings = [fit.settings if fit else {} for fit in fits]
    table = pd.concat([pd.DataFrame(names), errors], axis=1).assign(
        n_variables=pd.array([fit and fit.n_variables for fit in fits], "Int64"),
        n_components=pd.array([values.get("n_components") for values in settings], "Int64"),
        settings=list(map(_format_settings, settings)),
        linear=cv_predictions.linear_mask,
        weight=study_fits.final.ensemble.weights / study_fits.final.fit.weights.sum(),
        baseline=[
            index == 0 or not candidate.is_eligible
            for index, candidate in enumerate(study_fits.space.candidates)
        ],
        error=cv_predictions.errors.tolist(),
    )
    return table.sort_values(errors.columns[0], kind="stable", ignore_index=True)


def _format_settings(settings: Mapping[str, object]) -> str:
    return ", ".join(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in settings.items()
        if not isinstance(value, list)
    )


def build_prediction_table(study_fits: StudyFits) -> pd.DataFrame:
    """Return a row for each successful candidate, validation repeat and scan."""
    target_data = study_fits.target_data
    target_type = study_fits.target_data.target_type
    cv_predictions = study_fits.cv_predictions
    titles = {"final": FINAL, "naive": target_type.scoring.dummy_title, "linear": FINAL_LINEAR}
    columns = {
        study_fits.space.names[index]: (
            cv_predictions.predictions[..., index],
            study_fits.refitted[..., index],
        )
        for index in np.flatnonzero(cv_predictions.success_mask)
    } | {
        titles[model_role]: (predictions.cv, predictions.refitted)
        for model_role, predictions in study_fits.predictions.items()
        if model_role in titles
    }
    labels = cv_predictions.fold_set.labels
    repeats, cal = np.indices(labels.shape).reshape(2, -1)
    test = np.arange(target_data.n_cal, len(target_data.rows))
    rows = np.concatenate([cal, test])
    row_table = pd.DataFrame(
        {
            "row": rows,
            "sample": pd.Categorical(target_data.index.ids[rows]),
            "role": pd.Categorical(np.where(rows < target_data.n_cal, "cv", "test")),
            "repeat": np.concatenate([repeats, np.zeros_like(test)]),
            "fold": np.concatenate([labels.ravel(), np.full_like(test, -1)]),
            "reference": target_type.decode_references(target_data.y[rows]),
        }
    )
    if (censoring := target_type.target.censoring[target_data.rows[rows]]).any():
        row_table["censoring"] = censoring
    table = row_table.iloc[np.tile(np.arange(len(row_table)), len(columns))].reset_index(drop=True)
    codes = np.repeat(np.arange(len(columns)), len(row_table))
    table.insert(0, "candidate", pd.Categorical.from_codes(codes, list(columns)))
    parts = [part for cv, refitted in columns.values() for part in (*cv, refitted[test])]
    table["predicted"] = np.concatenate([target_type.decode_predictions(part) for part in parts])
    return table


def build_candidate_details(study_fits: StudyFits) -> dict[str, CandidateDetail]:
    """Return the selection and tuning history of each successful candidate, by name."""
    by_name = {}
    for index in np.flatnonzero(study_fits.cv_predictions.success_mask):
        candidate, fit = study_fits.space.candidates[index], study_fits.candidates[index]
        assert isinstance(fit, ModelFit)
        branch = study_fits.branches[candidate.branch_index]
        encoding = study_fits.space.branches[candidate.branch_index].encoding
        by_name[candidate.name] = CandidateDetail(
            candidate.method,
            branch.selected_positions,
            branch.history,
            _add_test_error(fit, study_fits.target_data, encoding),
            fit.settings,
            _compute_selection_frequency(
                branch, [fold[candidate.branch_index] for fold in study_fits.branches_by_fold]
            ),
            is_log_scale=bool(encoding.label),
        )
    return by_name


def _compute_selection_frequency(
    final: BranchFit, folds: list[BranchFit]
) -> dict[str, Floats] | None:
    """Return each position and the fraction of ``folds`` that selected it."""
    if final.selected_positions is None or final.positions is None:
        return None
    selected_masks = [
        np.isin(final.positions, np.asarray(fold.selected_positions)) for fold in folds
    ]
    return {"position": final.positions, "share": np.mean(selected_masks, axis=0)}


def _add_test_error(fit: ModelFit, target_data: TargetDataset, encoding: Encoding) -> Tables:
    """Return the model's history, with the test error on the scale that it was tuned on."""
    curve = fit.history.get("components")
    if not (target_data.has_test and fit.component_path is not None and curve):
        return fit.history
    errors = (
        fit.component_path[target_data.test] - encoding.encode(target_data.test_set.y)[0][:, None]
    )
    rmsep = np.sqrt(pd.DataFrame(errors[~target_data.test_set.censored] ** 2).mean().to_numpy())
    counts = np.clip(curve["n_components"], 1, len(rmsep))
    return fit.history | {"components": curve | {"rmsep": rmsep[counts - 1]}}


def rank_candidates(study_fits: StudyFits) -> dict[str, Ranking]:
    """Rank the candidates by SRD over the cross-validated rows, the test rows, and both."""
    target_data = study_fits.target_data
    target_type = study_fits.target_data.target_type
    cv_predictions = study_fits.cv_predictions
    values = np.concatenate([cv_predictions.predictions[0], study_fits.refitted[target_data.test]])
    successful = np.flatnonzero(cv_predictions.success_mask)
    # A censored row counts at the allowed value nearest to the candidates' median.
    all_rows = Rows(
        target_data.X,
        target_data.y,
        target_data.index,
        target_type.target.censoring[target_data.rows],
    )
    y = all_rows.impute_censored_references(np.median(values[:, 0, successful], axis=1))
    losses = [
        target_type.scoring.compute_losses(
            y[target_data.cal], values[target_data.cal, :, index]
        ).sum()
        for index in successful
    ]
    count = max(_MIN_RANKED_CANDIDATES, _MAX_RANKED_CELLS // len(values))
    best = np.sort(successful[np.argsort(losses, kind="stable")[:count]])
    values, names = values[..., best], [study_fits.space.names[index] for index in best]
    complete = np.flatnonzero(np.isfinite(values).all(axis=(1, 2)))
    sets = {"cv": complete[: target_data.n_cal]}
    if len(complete) > target_data.n_cal:
        sets |= {"test": complete[target_data.n_cal :], "both": complete}
    return {
        name: ranking
        for name, rows in sets.items()
        if (
            ranking := target_type.scoring.rank_candidates(
                names, values[rows], y[rows], target_data.index.take(rows)
            )
        )
    }
