"""Conversion of one target's fits into its metrics, verdict and tables."""

from typing import Any

import pandas as pd

from calibrant.study.design import inputs
from calibrant.study.results import candidate_tables, sample_tables
from calibrant.study.results.assemble import SelectedModel, StudyFits
from calibrant.study.results.auxiliary_metrics import AuxiliaryMetrics
from calibrant.study.results.explanation import explain_model
from calibrant.study.results.messages import (
    collect_warnings,
    describe_cv_protocol,
    describe_set_aside_rows_and_groups,
    describe_unseen_levels_and_drift,
)
from calibrant.study.results.metrics import (
    TEMPORAL_HOLDOUT,
    UNGROUPED,
    WITH_EXCLUDED,
    WITH_GROSS_ERRORS,
    compare_with_baselines,
    compute_all_metrics,
    compute_metrics_with_excluded,
    compute_metrics_with_gross_errors,
    run_permutation_test,
)
from calibrant.study.results.published_protocol import (
    PublishedProtocolResult,
    evaluate_published_protocol,
)
from calibrant.study.results.result import TargetResult
from calibrant.study.results.summary import (
    Records,
    SetAsideSample,
    TargetSummary,
    list_sample_reasons,
)
from calibrant.study.results.verdict import VerdictMessage, build_verdict, make_verdict_messages
from calibrant.targets.base import TargetType
from calibrant.targets.types import (
    CV,
    TEST,
    AssessmentInput,
    Explanation,
    ModelComparison,
    ModelRole,
    Scope,
    Scores,
    Verdict,
)


def build_target_result(study_fits: StudyFits, auxiliary: AuxiliaryMetrics) -> TargetResult:
    """Compute the metrics of ``study_fits``, assess the final model, and build the tables."""
    target_data, target_type = study_fits.target_data, study_fits.target_data.target_type
    final, linear, classical = study_fits.final, study_fits.linear, study_fits.classical
    scores, paper = compute_all_metrics(study_fits), evaluate_published_protocol(study_fits)
    comparisons = compare_with_baselines(study_fits, scores)
    columns = target_data.input.data.table.take(target_data.rows)
    details = target_type.finalizer.compute_details(
        final.predictor_fit, target_data.calibration, target_data.test_set, columns
    )
    scores = _add_optional_metrics(scores, study_fits, auxiliary, paper, details)
    samples = sample_tables.build_sample_table(study_fits)
    left_out = sample_tables.build_left_out_table(study_fits)
    outlier_candidates = sample_tables.find_outlier_candidates(study_fits, samples)
    checks = _build_standards_checklists(study_fits)
    linear_name = linear.fit.members[0].name if linear else None

    assessment = target_type.finalizer.assess_model(
        AssessmentInput(
            scores,
            comparisons,
            samples,
            target_data.n_groups,
            linear_name,
            study_fits.is_linear,
            checks["final"],
            collect_warnings(study_fits, scores, samples, outlier_candidates, left_out),
            details,
            study_fits.baseline_name,
            {
                name: cells[target_data.rows]
                for name, cells in target_data.input.label_columns.items()
            },
        )
    )
    messages = _collect_verdict_messages(study_fits, auxiliary, scores, assessment)
    verdict = build_verdict(assessment.grade, messages)
    samples = samples if verdict.usable else target_type.finalizer.flag_unusable(samples)
    _add_outlier_fractions(scores, samples)

    def finish(selected: SelectedModel | None, model_role: ModelRole) -> Any:
        return selected and target_type.finalizer.attach_verdict(
            selected.predictor_fit, model_role, verdict, scores
        )

    pls_model, explanation = finish(classical, "classical"), explain_model(study_fits, samples)
    candidates = candidate_tables.build_candidate_table(study_fits)
    record = target_data.decisions.record
    summary = TargetSummary(
        name=target_data.target,
        mode=target_data.input.name,
        metrics={_get_summary_key(target_type, scope): values for scope, values in scores.items()},
        grade=assessment.grade,
        messages=messages,
        paper_note=paper.description if paper else None,
        kind=target_type.name,
        unit=target_type.options.unit,
        protocol=describe_cv_protocol(study_fits),
        linear_model=linear_name,
        pls_model=pls_model and pls_model.description,
        comparisons=_summarize_comparisons(target_type, comparisons, scores),
        outlier_candidates=list_sample_reasons(outlier_candidates),
        groups_found=[source.model_dump(exclude_none=True) for source in record.groups or ()],
        set_aside=[
            SetAsideSample(sample=row.sample, cause=row.cause) for row in record.blunders or ()
        ],
        held_out_levels=auxiliary.by_level,
        left_out=list_sample_reasons(left_out),
        scrambling=run_permutation_test(study_fits, scores),
        **_summarize_candidates(candidates),
        **_summarize_explanation(explanation),
    )
    return TargetResult(
        summary=summary,
        axis=target_data.input.data.axis,
        quantity=target_data.input.data.quantity,
        X=target_data.X,
        y=target_data.y,
        is_averaged=target_data.input.unaveraged_scans is not None,
        cleaning_record=record,
        left_out_counts=left_out.groupby("cause", sort=False).size().to_dict(),
        model=finish(final, "final"),
        linear_model=finish(linear, "linear"),
        pls_model=pls_model,
        is_linear=study_fits.is_linear,
        best_candidate=final.fit.members[0].name,
        samples=samples,
        candidates=candidates,
        predictions=candidate_tables.build_prediction_table(study_fits),
        pretreated=sample_tables.build_pretreated_spectra_table(study_fits),
        outlier_candidates=outlier_candidates,
        paper_candidates=paper.candidates if paper else None,
        details=candidate_tables.build_candidate_details(study_fits),
        explanation=explanation,
        checks=checks,
        detection=target_type.finalizer.compute_detection_limits(linear.predictor_fit)
        if linear
        else None,
        rankings=candidate_tables.rank_candidates(study_fits),
        screens=study_fits.screens,
        classification_details=details,
    )


def _add_optional_metrics(
    scores: Scores,
    study_fits: StudyFits,
    auxiliary: AuxiliaryMetrics,
    paper: PublishedProtocolResult | None,
    details: Any,
) -> Scores:
    """Return ``scores`` with the metrics that only some studies or target types have."""
    scores = dict(scores)
    if paper:
        scores[Scope("paper", "test")] = paper.metrics
    if with_excluded := compute_metrics_with_excluded(study_fits):
        scores[WITH_EXCLUDED] = with_excluded
    for rows, metrics in details.metrics_by_split.items() if details else ():
        scores[Scope("final", rows)] = scores.get(Scope("final", rows), {}) | metrics
    variants = {
        WITH_GROSS_ERRORS: compute_metrics_with_gross_errors(study_fits),
        UNGROUPED: auxiliary.ungrouped,
        TEMPORAL_HOLDOUT: auxiliary.temporal_holdout,
    }
    return scores | {scope: metrics for scope, metrics in variants.items() if metrics}


def _add_outlier_fractions(scores: Scores, samples: pd.DataFrame) -> None:
    """Add the fraction of outlier scans to ``scores``, unless the target type has set it."""
    for scope, role in ((CV, inputs.CAL), (TEST, inputs.TEST)):
        if scope in scores:
            is_rejected = samples["status"][samples["role"] == role] == "outlier"
            scores[scope].setdefault("rejected", float(is_rejected.mean()))


def _build_standards_checklists(study_fits: StudyFits) -> dict[str, pd.DataFrame]:
    """Return the checklist of the final model, and of the linear and PLS models if they differ."""
    linear, classical = study_fits.linear, study_fits.classical
    models = {"final": study_fits.final}
    if linear and not study_fits.is_linear:
        models["linear"] = linear
    if classical and linear and classical.ensemble.members != linear.ensemble.members:
        models["pls"] = classical
    target_type, test_set = study_fits.target_data.target_type, study_fits.target_data.test_set
    return {
        name: target_type.finalizer.run_standard_checks(model.predictor_fit, test_set)
        for name, model in models.items()
    }


def _collect_verdict_messages(
    study_fits: StudyFits, auxiliary: AuxiliaryMetrics, scores: Scores, assessment: Verdict
) -> tuple[VerdictMessage, ...]:
    """Return the target type's ``assessment`` with the messages of the study's own stages."""
    cleaning = study_fits.target_data.decisions.cleaning
    cause = None if assessment.usable else cleaning.describe_retained_gross_errors()
    return (
        *make_verdict_messages(
            "assessment",
            headline=[assessment.headline],
            findings=assessment.findings,
            warnings=assessment.concerns,
        ),
        *make_verdict_messages(
            "preparation",
            headline=[cause] if cause else [],
            findings=describe_set_aside_rows_and_groups(study_fits, scores),
        ),
        *make_verdict_messages(
            "auxiliary_folds", findings=describe_unseen_levels_and_drift(study_fits, auxiliary)
        ),
    )


def _get_model_label(target_type: TargetType, model_role: ModelRole) -> str:
    return {"naive": target_type.scoring.dummy_key, "baseline": target_type.baseline_method}.get(
        model_role, model_role
    )


def _get_summary_key(target_type: TargetType, scope: Scope) -> str:
    """Return the key of ``scope`` in ``summary.json``: cv, mean_cv, pls_test, paper and so on."""
    if scope.model in ("final", "paper"):
        return scope.rows if scope.model == "final" else "paper"
    return f"{_get_model_label(target_type, scope.model).lower()}_{scope.rows}"


def _summarize_comparisons(
    target_type: TargetType, comparisons: list[ModelComparison], scores: Scores
) -> Records:
    error = target_type.scoring.error_metric
    return [
        {
            "against": _get_model_label(target_type, comparison.against),
            "on": comparison.on,
            error: scores[Scope("final", comparison.on)][error],
            f"other_{error}": scores[Scope(comparison.against, comparison.on)][error],
            "tested": comparison.metric or error,
            "p_value": comparison.p_value,
            "better": comparison.outcome == "better",
            "outcome": comparison.outcome,
        }
        for comparison in comparisons
    ]


def _summarize_candidates(table: pd.DataFrame) -> dict[str, Any]:
    """Return the fields of ``TargetSummary`` that come from the candidate table."""
    used = table[table["weight"] > 0].sort_values("weight", ascending=False)
    failed = table[table["error"] != ""]
    return {
        "weights": dict(zip(used["candidate"], used["weight"], strict=True)),
        "n_candidates": len(table),
        "failed": dict(zip(failed["candidate"], failed["error"], strict=True)),
    }


def _summarize_explanation(explanation: Explanation | None) -> dict[str, Any]:
    """Return the fields of ``TargetSummary`` that come from ``explanation``."""
    if explanation is None:
        return {}
    sensitivity = explanation.influence
    return {
        "bands": sensitivity.bands.to_dict("records") if sensitivity else [],
        "error_by_range": explanation.by_range.to_dict("records"),
        "error_by_group": explanation.by_group.to_dict("records"),
    }
