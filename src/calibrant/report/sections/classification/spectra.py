"""Charts of the spectral differences between classes."""

import numpy as np
lazy from scipy.signal import find_peaks

from calibrant.data import Axis, Floats, Ints
from calibrant.evaluate.classification_metrics import ClassificationResults
from calibrant.ops.pca import fit_pca
from calibrant.report.page import charts
from calibrant.report.page.blocks import Section
from calibrant.report.sections.classification.confusion import (
    MAX_NAMED_CLASSES,
    get_class_styles,
    make_class_markers,
)
from calibrant.split import compute_group_means, encode_groups
from calibrant.study.results.result import TargetResult

_MAX_PCA_ROWS = 1000
_MAX_LABELED_PEAKS = 5


def build_separation_section(target: TargetResult) -> Section:
    results: ClassificationResults = target.classification_details.rows
    name, pretreatment, axis = target.classification_details.representation
    X, is_test = pretreatment.apply(target.X), (target.samples["role"] == "test").to_numpy()
    is_calibration = ~is_test & np.isfinite(X).all(axis=1)
    return Section(
        "Spectra",
        [
            _plot_class_means(target, results, is_calibration),
            _plot_class_scores(results, X, is_calibration, is_test, name),
            _plot_separating_bands(
                target, X[is_calibration], encode_groups(results.y_true[is_calibration]), name, axis
            ),
        ],
    )


def _plot_class_means(
    target: TargetResult, results: ClassificationResults, is_calibration: np.ndarray
) -> charts.Chart:
    """Plot the mean calibration spectrum of each class."""
    codes, styles = np.unique(results.y_true[is_calibration]), get_class_styles(len(results.labels))
    traces = [
        charts.make_line(
            *charts.get_spectrum_points(
                target.axis, target.X[is_calibration & (results.y_true == code)].mean(axis=0)
            ),
            results.labels[code],
            labels=results.labels[code],
            color=styles[code][0],
            width=1.2,
            dash="solid" if code < len(charts.PALETTE) else "dot",
        )
        for code in codes[:MAX_NAMED_CLASSES]
    ]
    limit_note = (
        f" These are the first {MAX_NAMED_CLASSES} of {len(codes)}."
        if len(codes) > MAX_NAMED_CLASSES
        else ""
    )
    y_title = (target.quantity or "signal").capitalize()
    caption = f"The mean of each class, as measured.{limit_note}"
    return charts.make_chart(
        "Mean spectra", traces, charts.make_position_axis(target.axis), y_title, caption
    )


def _plot_class_scores(
    results: ClassificationResults,
    X: Floats,
    is_calibration: np.ndarray,
    is_test: np.ndarray,
    pretreatment_name: str,
) -> charts.Chart | None:
    """Plot the first two PCA scores by class, or return None if there is one component."""
    X_subsample = X[is_calibration][:: is_calibration.sum() // _MAX_PCA_ROWS + 1]
    pca = fit_pca(X_subsample, 2)
    if len(pca.variances) < 2:
        return None
    x, y = (
        f"PC{number} ({ratio:.0%})" for number, ratio in enumerate(pca.explained_variance_ratio, 1)
    )
    first, second = pca.compute_scores(X).T
    return charts.make_chart(
        "Scores by class",
        make_class_markers(results, first, second, is_test),
        x,
        y,
        f"Principal components of the spectra ({pretreatment_name}), found without the labels. "
        "Classes that overlap here can still differ in smaller components.",
    )


def _plot_separating_bands(
    target: TargetResult, X: Floats, codes: Ints, pretreatment_name: str, axis: Axis
) -> charts.Chart | None:
    """Plot the fraction of each channel's variance that is between classes, with its peaks."""
    n_classes = codes.max() + 1
    if n_classes < 2 or len(X) <= n_classes:
        return None
    within_variance = ((X - compute_group_means(X, codes)[codes]) ** 2).sum(axis=0) / (
        len(X) - n_classes
    )
    between_fraction = np.maximum(
        1.0 - within_variance / np.maximum(X.var(axis=0, ddof=1), within_variance + 1e-300), 0.0
    ) * (within_variance > 0)
    peaks = (
        find_peaks(np.pad(between_fraction, 1), distance=max(1, len(between_fraction) // 25))[0] - 1
    )
    peaks = np.sort(peaks[np.argsort(-between_fraction[peaks])[:_MAX_LABELED_PEAKS]])
    positions = axis.values[peaks]
    names = [f"{position:.4g}" if position < 1e4 else f"{position:.0f}" for position in positions]
    peak_markers = charts.make_markers(
        positions, 100 * between_fraction[peaks], labels=names, color=charts.TEXT_COLOR, size=5
    )
    traces = [
        charts.make_line(
            *charts.get_spectrum_points(axis, 100 * between_fraction),
            "Variance that lies between classes",
            width=1.2,
        ),
        peak_markers | {"mode": "markers+text", "textposition": "top center", "cliponaxis": False},
    ]
    caption = f"How well each point separates the classes on its own ({pretreatment_name})."
    if (weights := _compute_band_weights(target, axis)) is not None:
        fill = {"fill": "tozeroy", "fillcolor": "rgba(217,130,43,0.13)"}
        curve = charts.get_spectrum_points(axis, 100 * weights)
        traces.insert(
            0, charts.make_line(*curve, "Weight in the model", color=charts.ORANGE, width=1) | fill
        )
        caption += " The weights are those of the candidates that weigh bands, which also use "
        caption += "combinations of points."
    y_axis = charts.make_axis("Per cent", range=[0, 112])
    return charts.make_chart(
        "The bands that separate",
        traces,
        charts.make_position_axis(axis),
        y_axis,
        caption,
        wide=True,
    )


def _compute_band_weights(target: TargetResult, axis: Axis) -> Floats | None:
    """Return the weighted sum of the members' channel weights, scaled to a maximum of 1."""
    total = np.zeros(len(axis))
    members = target.candidates.query("weight > 0")
    for name, weight in zip(members["candidate"], members["weight"], strict=True):
        table = target.details[name].model_history.get("weights")
        if table and np.array_equal(table["position"], axis.values):
            total += weight * np.asarray(table["weight"])
    return total / total.max() if total.any() else None
