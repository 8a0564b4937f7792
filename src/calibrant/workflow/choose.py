"""The ``choose`` command: which unlabelled samples to send to the lab."""

import logging
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd

from calibrant.data import (
    Bools,
    CalibrantError,
    Dataset,
    Floats,
    Monitor,
    Option,
    SampleIds,
    format_list,
    format_suggestion,
    make_warning,
)
from calibrant.io import DataSource, as_dataset, write_csv
from calibrant.io.write import FilePath, require_safe_output_paths
from calibrant.model import as_calibration
from calibrant.model.predictor import Predictor, apply_calibration_transfer
from calibrant.quality.channel_checks import find_bad_channel_ranges
from calibrant.quality.spectrum_checks import find_defects_in_usable_channels
from calibrant.split import compute_group_means, find_first_rows, index_samples
from calibrant.split.active_learning import SELECTION_STRATEGIES, LabelledSpectra
from calibrant.workflow.explore import apply_range_option
from calibrant.workflow.monitoring import log_job, send_notes
from calibrant.workflow.types import AxisRanges, ModelSource, ReadOption

logger = logging.getLogger(__name__)

# Each cluster of an outlier detector holds five to nine calibration samples.
_SAMPLES_PER_CLUSTER = 7


@dataclass(frozen=True, eq=False, repr=False)
class SampleSelection:
    """The samples that ``choose`` selected.

    Attributes
    ----------
    table : DataFrame
        The columns ``sample`` and ``order``, and ``file`` if the spectra came from several files.
    skipped : DataFrame
        The ``sample`` and ``reason`` of each sample that was not eligible.
    """

    table: pd.DataFrame
    skipped: pd.DataFrame

    @property
    def samples(self) -> list[str]:
        """The selected sample IDs, the most useful first."""
        return self.table["sample"].tolist()

    def __repr__(self) -> str:
        return f"<SampleSelection of {len(self.table)}: {format_list(self.samples)}>"


@log_job(logger, "choose")
def choose(
    data: DataSource,
    count: int,
    *,
    model: ModelSource | None = None,
    target: str | None = None,
    method: str = "variance",
    seed: int = 0,
    ranges: AxisRanges | None = None,
    resample: bool = False,
    out: FilePath | None = None,
    overwrite: bool = False,
    monitor: Monitor | None = None,
    **read_options: ReadOption,
) -> SampleSelection:
    """Select the samples whose reference values would improve a calibration most.

    A sample with a defective scan is never selected.

    Parameters
    ----------
    data : Dataset, DataFrame, array, path or list of paths
        The spectra of the candidate samples. They need no reference values.
    count : int
        The number of samples to select.
    model : Calibration or path, optional
        Select the samples that fill the gaps in this model's calibration set.
    target : str, optional
        The target of ``model`` whose calibration set counts, by default its first.
    method : {"variance", "kennard-stone", "random"}
        The selection algorithm.
    seed : int
        The seed of the method ``"random"``.
    ranges : str, pair of float, or list of these, optional
        The parts of the axis to use. Not allowed with ``model``, which has its own.
    resample : bool
        Interpolate the spectra onto the axis of ``model``.
    out : path, optional
        A CSV file for the selection.
    overwrite : bool
        Replace ``out`` if it exists. An input file is never replaced.
    monitor : Monitor, optional
        Receives progress and notes, and may cancel the job.
    **read_options
        Options of `calibrant.read`.

    Returns
    -------
    SampleSelection
        The selected samples, the most useful first, and those that were skipped.

    Examples
    --------
    >>> import calibrant
    >>> from calibrant.data import Dataset
    >>> meat = calibrant.demo_data()
    >>> len(calibrant.choose(Dataset(meat.X[:40], meat.axis, meat.ids[:40]), 5).samples)
    5
    """
    monitor = monitor or Monitor()
    _validate_arguments(
        count, method, seed, has_ranges_and_model=model is not None and bool(ranges)
    )
    calibration = None if model is None else as_calibration(model)
    scans = send_notes(as_dataset(data, None, monitor, **read_options), monitor)
    monitor.raise_if_cancelled()
    model_files = calibration.source_paths if calibration else ()
    require_safe_output_paths([out], overwrite, scans.origin.files + model_files)

    if calibration is None:
        scans = apply_range_option(scans, ranges)
        X, training_set = scans.X, LabelledSpectra(scans.X[:0], np.zeros(0))
        reasons, usable_mask = _find_defects_and_signal_mask(scans)
    else:
        predictor = calibration.target(target or next(iter(calibration.targets)))
        X_aligned = calibration.align(scans, resample)[0]
        channel_mask = predictor.guard.channel_mask
        X = apply_calibration_transfer(predictor, X_aligned)[:, channel_mask]
        training_set = _estimate_training_set(predictor)
        if len(channel_mask) == len(calibration.axis):
            axis = calibration.axis.take(channel_mask)
            reasons, usable_mask = _find_defects_and_signal_mask(
                replace(scans, X=X_aligned[:, channel_mask], axis=axis)
            )
        else:
            # A transfer changed the axis, and defects are those of the scans as measured.
            reasons, usable_mask = (
                _find_defects_and_signal_mask(scans)[0],
                np.ones(X.shape[1], dtype=bool),
            )
        is_finite = np.isfinite(X[:, usable_mask]).all(axis=1)
        reasons[~is_finite & (reasons == "")] = "cannot be predicted"
        reasons[_compute_training_row_mask(predictor, X_aligned)] = "is in the calibration already"

    skipped = pd.DataFrame({"sample": scans.ids, "reason": reasons})[reasons != ""]
    skipped = skipped.drop_duplicates("sample", ignore_index=True)
    for reason, ids in skipped.groupby("reason", sort=False)["sample"]:
        samples = SampleIds(ids)
        monitor.note(make_warning("skipped", t"Skipped {samples}: the scan {reason}."))
    rows = np.flatnonzero(~pd.Series(scans.ids).isin(skipped["sample"]))
    X = X[rows][:, usable_mask]
    sample_codes = index_samples(X, scans.ids[rows]).sample if len(rows) else rows
    if count > (available_count := len(np.unique(sample_codes))):
        raise CalibrantError(
            t"{Option('count')} must be at most {available_count}, the number of distinct samples "
            t"without a defect in {scans.source}, got {count}. Lower it, or add scans.",
            code="too_few_samples",
            option="count",
        )
    training_set = replace(training_set, X=training_set.X[:, usable_mask])
    selected_codes = []
    for code in islice(
        SELECTION_STRATEGIES[method](compute_group_means(X, sample_codes), training_set, seed),
        count,
    ):
        monitor.raise_if_cancelled()
        selected_codes.append(code)
    selected = scans.take(rows[find_first_rows(sample_codes)[selected_codes]])
    table = pd.DataFrame({"sample": selected.ids, "order": np.arange(1, count + 1)})
    if "file" in selected.columns:
        table["file"] = selected.columns["file"]
    if out is not None:
        write_csv(table, out, overwrite=overwrite)
    return SampleSelection(table, skipped)


def _validate_arguments(count: int, method: str, seed: int, has_ranges_and_model: bool) -> None:
    if method not in SELECTION_STRATEGIES:
        suggestion = format_suggestion(method, SELECTION_STRATEGIES)
        raise CalibrantError(
            t"{Option('method')} cannot be '{method}'. {suggestion}",
            code="invalid_choice",
            option="method",
            choices=SELECTION_STRATEGIES,
        )
    if count < 1:
        raise CalibrantError(
            t"{Option('count')} must be at least 1, got {count}.",
            code="count_out_of_range",
            option="count",
        )
    if seed < 0:
        raise CalibrantError(
            t"{Option('seed')} must be at least 0, got {seed}.",
            code="seed_out_of_range",
            option="seed",
        )
    if has_ranges_and_model:
        raise CalibrantError(
            t"A model has its own range. Leave out {Option('ranges')}.",
            code="ranges_with_model",
            option="ranges",
        )


def _find_defects_and_signal_mask(scans: Dataset) -> tuple[np.ndarray, Bools]:
    """Return each scan's defect, or empty text, and the mask of channels that hold a signal."""
    channel_check = find_bad_channel_ranges(scans.X, scans.axis)
    defects = find_defects_in_usable_channels(scans.X, scans.axis, scans.ids, channel_check)
    return np.where(defects.defective_mask, defects.reasons, ""), channel_check.usable_mask


def _estimate_training_set(predictor: Predictor) -> LabelledSpectra:
    """Return weighted spectra that approximate the calibration set, which a model does not store.

    Half the weight goes to its cluster centres, and half to points with its mean and covariance.
    """
    subspace = predictor.guard.subspace
    component_count, cluster_count = len(subspace.deviations), len(subspace.centres)
    sigma_points = np.sqrt(component_count) * np.eye(component_count)
    scores = np.vstack([subspace.centres, sigma_points, -sigma_points])
    point_weights = np.full(2 * component_count, cluster_count / max(2 * component_count, 1))
    weights = np.concatenate([np.ones(cluster_count), point_weights]) / 2
    X = subspace.mean + (scores * subspace.deviations) @ subspace.loadings
    return LabelledSpectra(X, _SAMPLES_PER_CLUSTER * weights)


def _compute_training_row_mask(predictor: Predictor, X: Floats) -> Bools:
    """Return the mask of rows of ``X`` that the model was trained on."""
    mask = np.zeros(len(X), dtype=bool)
    for fingerprints in getattr(predictor, "fingerprints", ()):
        if fingerprints.fitted is None:
            mask |= fingerprints.match_spectra(X, np.zeros(len(X)), 0.0)
    return mask
