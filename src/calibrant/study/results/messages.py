"""The verdict's messages about the protocol, the rows and the fitting, for any target type."""

from collections.abc import Iterator
from string.templatelib import Template

import numpy as np
import pandas as pd

from calibrant.data.formatting import format_count
from calibrant.data.messages import (
    Message,
    Option,
    SampleIds,
    join_messages,
    make_info,
    make_warning,
    to_message,
)
from calibrant.study.design.inputs import TEST
from calibrant.study.design.target_dataset import SET_ASIDE
from calibrant.study.design.temporal_holdout import find_ambiguous_date_columns
from calibrant.study.execute.task_results import ModelFit
from calibrant.study.results.assemble import StudyFits
from calibrant.study.results.auxiliary_metrics import AuxiliaryMetrics
from calibrant.study.results.metrics import UNGROUPED, WITH_EXCLUDED, WITH_GROSS_ERRORS
from calibrant.targets.types import CV, Scope, Scores

_RULE_DESCRIPTIONS = {
    "blend": "blend of candidates",
    "best": "choice of a winner",
    "srd": "choice by SRD",
}
_MAX_LISTED_SAMPLES = 25
_MAX_EXCLUDE_OPTIONS = 6


def describe_cv_protocol(study_fits: StudyFits) -> str:
    """Return how the cross-validated error was obtained, in two or three sentences."""
    study, labels = study_fits.study, study_fits.cv_predictions.fold_set.labels
    repeats = f", repeated {len(labels)} times" if len(labels) > 1 else ""
    procedure = (
        "was made afresh inside each fold, from a search that never saw it"
        if study.validation.nested
        else "was made for each fold from the other folds' rows"
    )
    index = study_fits.target_data.calibration.index
    samples = f"{index.n_samples} independent samples"
    if index.n_groups < index.n_samples:
        samples = f"{index.n_samples} samples, in {index.n_groups} independent groups,"
    text = (
        f"{samples} in {labels.max() + 1} folds "
        f"({study.validation.scheme.replace('_', ' ')}){repeats}. Every learned step was refitted "
        f"in each fold, and the {_RULE_DESCRIPTIONS[study.final.rule]} {procedure}."
    )
    if study.data.weight:
        text += f" Models weighed the rows by '{study.data.weight}'; the errors count each alike."
    return text


def collect_warnings(
    study_fits: StudyFits,
    scores: Scores,
    samples: pd.DataFrame,
    outlier_candidates: pd.DataFrame,
    left_out: pd.DataFrame,
) -> tuple[Message, ...]:
    """Return the warnings that the target type's assessment lists among its own."""
    warnings = (
        *_describe_test_set(study_fits, scores, samples[samples["role"] == TEST]),
        *_describe_left_out_and_outliers(study_fits, outlier_candidates, left_out),
        *_describe_method_warnings(study_fits),
    )
    return (*dict.fromkeys(warnings), *_describe_filters(study_fits, scores))


def describe_set_aside_rows_and_groups(study_fits: StudyFits, scores: Scores) -> Iterator[Message]:
    """Yield the findings about rows that were set aside and groups that were detected."""
    yield from _describe_cleaning(study_fits, scores)
    yield from _describe_rejected_groups(study_fits)
    target_data = study_fits.target_data
    if records := target_data.decisions.record.groups:
        sources = " and ".join(map(str, records))
        text = (
            t"The rows are not independent, so folds kept together the {target_data.n_groups} "
            t"groups given by {sources}."
        )
        if ungrouped := scores.get(UNGROUPED):
            metric, value = target_data.target_type.scoring.format_main_metric(ungrouped)
            text += t" Without that, the {metric} would seem to be about {value}."
        yield make_info("groups_detected", text)


def describe_unseen_levels_and_drift(
    study_fits: StudyFits, auxiliary: AuxiliaryMetrics
) -> Iterator[Message]:
    """Yield the findings about unseen levels of a column, and about drift."""
    target_type = study_fits.target_data.target_type
    for column, metrics in auxiliary.by_level.items():
        metric, value = target_type.scoring.format_main_metric(metrics)
        yield make_info(
            "unseen_level_error",
            t"The spectra differ by '{column}', and cross-validation tests only its known levels. "
            t"On a level that the model has not seen, the {metric} is about {value}.",
        )
    if (interval_scale := auxiliary.interval_scale) > 1:
        metric, value = target_type.scoring.format_main_metric(auxiliary.temporal_holdout)
        sample_count, column = auxiliary.temporal_holdout["n"], auxiliary.date_column
        yield make_warning(
            "drift_widens_intervals",
            t"Later samples are predicted less well: without the last {sample_count} by "
            t"'{column}' in the fit, their {metric} is about {value}. The intervals are "
            t"{interval_scale:.1f} times as wide for that.",
        )
    elif not auxiliary.temporal_holdout and (
        columns := find_ambiguous_date_columns(study_fits.target_data)
    ):
        column = columns[0]
        yield make_warning(
            "drift_dates_ambiguous",
            t"Drift was not tested, since the dates in '{column}' could have the day or the "
            t"month first. Write them as 2024-01-31.",
        )


def _describe_test_set(
    study_fits: StudyFits, scores: Scores, test: pd.DataFrame
) -> Iterator[Message]:
    target_data = study_fits.target_data
    if target_data.input.has_declared_split and not target_data.has_test:
        yield make_warning(
            "test_set_without_references",
            "No test sample has a reference value, so there is no test figure.",
        )
    sentences: list[Template] = []
    for attribute, mask in target_data.calibration_overlap_masks.items():
        samples = SampleIds.from_scans(test["sample"][mask])
        sentences.append(
            t"Test samples that share their {attribute} with a calibration sample are not "
            t"independent: {samples}."
        )
    if independent := scores.get(Scope("final", "test_without_repeats")):
        metric, value = target_data.target_type.scoring.format_main_metric(independent)
        sentences.append(t"On the other {independent['n']} the {metric} is {value}.")
    if sentences:
        yield make_warning("test_set_overlaps_calibration", join_messages(sentences))
    if (unpredicted := test["predicted"].isna()).any():
        samples = SampleIds.from_scans(test["sample"][unpredicted])
        yield make_warning(
            "test_samples_not_predicted", t"Not predicted, so not in the test figure: {samples}."
        )
    yield from target_data.target_type.finalizer.describe_test_outliers(test)


def _describe_left_out_and_outliers(
    study_fits: StudyFits, outlier_candidates: pd.DataFrame, left_out: pd.DataFrame
) -> Iterator[Message]:
    target_data = study_fits.target_data
    ids = target_data.calibration.index.ids
    if target_data.undeclared_replicate_mask.any():
        samples = SampleIds.from_scans(ids[target_data.undeclared_replicate_mask])
        yield make_warning(
            "undeclared_replicates",
            t"Duplicate or near-duplicate spectra were kept in one fold, as undeclared "
            t"replicates: {samples}.",
        )
    ungrouped = target_data.input.group_labels[target_data.rows[target_data.cal]] == ""
    if study_fits.study.data.group_column and ungrouped.any():
        samples = SampleIds.from_scans(ids[ungrouped])
        yield make_warning(
            "samples_without_group",
            t"Samples without a group were each taken as their own: {samples}.",
        )
    if len(outlier_candidates):
        samples = SampleIds.from_scans(outlier_candidates["sample"])
        yield make_warning(
            "outlier_candidates",
            t"Check the spectra and references of these samples: {samples}. "
            t"They count in the error; {Option('exclude')} leaves samples out.",
        )
    for cause, rows in left_out[left_out["cause"] != SET_ASIDE].groupby("cause", sort=False):
        samples = SampleIds.from_scans(rows["sample"])
        yield make_warning("samples_left_out", t"Left out ({cause}): {samples}.")
    if study_fits.screened_mask.any():
        yield make_warning(
            "samples_screened",
            "Screened samples trained no final model, but count in the cross-validated error.",
        )


def _describe_method_warnings(study_fits: StudyFits) -> Iterator[Message]:
    cv_predictions, names = study_fits.cv_predictions, study_fits.space.names
    if failed_count := int((~cv_predictions.success_mask).sum()):
        first = int(np.argmin(cv_predictions.success_mask))
        candidate_count, candidate, cause = len(names), names[first], cv_predictions.errors[first]
        yield make_warning(
            "candidates_failed",
            t"{failed_count} of {candidate_count} candidates failed and were set aside, such as "
            t"{candidate}: {cause}",
        )
    best_index = study_fits.best_candidate_index
    branch = study_fits.branches[study_fits.space.candidates[best_index].branch_index]
    candidate, fit = names[best_index], study_fits.candidates[best_index]
    assert isinstance(fit, ModelFit)
    for note in (*branch.notes, *fit.notes):
        yield make_warning("method_note", t"{candidate}: {note}")
    yield from map(to_message, getattr(study_fits.final.predictor_fit.model, "notes", ()))


def _describe_filters(study_fits: StudyFits, scores: Scores) -> Iterator[Message]:
    target_data = study_fits.target_data
    yield from target_data.input.filters.messages
    if with_excluded := scores.get(WITH_EXCLUDED):
        scans = format_count(with_excluded["n_scans"] - scores[CV]["n_scans"], "excluded scan")
        metric, value = target_data.target_type.scoring.format_main_metric(with_excluded)
        _, cv_value = target_data.target_type.scoring.format_main_metric(scores[CV])
        yield make_warning(
            "error_with_excluded",
            t"Excluding samples can flatter. With the {scans} counted, the cross-validated "
            t"{metric} is {value} instead of {cv_value}.",
        )


def _describe_rejected_groups(study_fits: StudyFits) -> Iterator[Message]:
    """Yield a warning for each grouping that the study file records and this run did not adopt."""
    record = study_fits.target_data.decisions.record
    if record.groups is None:
        return
    key = record.input, record.target, record.rows_hash
    for recorded in study_fits.study.decided:
        if (recorded.input, recorded.target, recorded.rows_hash) == key:
            for source in recorded.groups or ():
                if source not in record.groups:
                    yield make_warning(
                        "recorded_groups_rejected",
                        t"The study file records groups given by {source}, but the data do not "
                        t"show them to be replicates or lots, so they were not used.",
                    )


def _describe_cleaning(study_fits: StudyFits, scores: Scores) -> Iterator[Message]:
    target_data = study_fits.target_data
    cleaning, ids = target_data.decisions.cleaning, target_data.input.data.ids

    def format_causes(causes: dict[int, str]) -> Template:
        entries = list(dict.fromkeys((ids[row], cause) for row, cause in causes.items()))
        listed = entries[:_MAX_LISTED_SAMPLES]
        text = join_messages((t"{SampleIds([name])} ({cause})" for name, cause in listed), ", ")
        if unlisted_count := len(entries) - len(listed):
            text += t" and {unlisted_count} more"
        return text

    if cleaning.table_error:
        yield cleaning.table_error
    if set_aside_count := len(cleaning.set_aside):
        metric, value = target_data.target_type.scoring.format_main_metric(
            scores[WITH_GROSS_ERRORS]
        )
        total = format_count(target_data.n_cal + set_aside_count, "calibration scan")
        yield make_warning(
            "rows_set_aside",
            t"Set aside as likely blunders, {set_aside_count} of {total}: "
            t"{format_causes(cleaning.set_aside)}. With them counted, the cross-validated "
            t"{metric} is {value}.",
        )
    if cleaning.flagged:
        hint = t"Correct the table"
        if len(cleaning.flagged) <= _MAX_EXCLUDE_OPTIONS:
            hint += t", or add {_make_exclude_option(study_fits)},"
        yield make_warning(
            "references_flagged",
            t"These references may be wrong, but were kept: {format_causes(cleaning.flagged)}. "
            t"{hint} and fit again.",
        )


def _make_exclude_option(study_fits: StudyFits) -> Option:
    """Return the option that excludes the flagged rows, and no other scan or target."""
    target_data, values = study_fits.target_data, []
    ids, flagged = target_data.input.data.ids, target_data.decisions.cleaning.flagged
    scan_numbers = target_data.input.filters.scan_numbers
    for row in flagged:
        value, same_id = ids[row], np.flatnonzero(ids == ids[row])
        if not flagged.keys() >= set(same_id.tolist()):
            value += f",scan={scan_numbers[row]}"
        if len(study_fits.study.data.targets) > 1:
            value += f",target={target_data.target}"
        values.append(str(value))
    return Option("exclude", tuple(dict.fromkeys(values)))
