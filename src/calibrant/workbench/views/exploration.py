"""Views of an exploration. Arrays have a row for every scan, with NaN for excluded scans."""

from dataclasses import replace
from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np

from calibrant.data import Dataset, Floats, Ints
from calibrant.evaluate.exploration import Exploration
from calibrant.workbench.dataset_cache import load_dataset
from calibrant.workbench.project import Project, Source, StrictModel
from calibrant.workbench.views.data import build_axis_view
from calibrant.workflow.explore import explore

# The browser requests the PCA and the spectra together. The lock lets one exploration serve both.
_explore_lock = Lock()


class ExplorationRequest(StrictModel):
    source: Source
    ranges: tuple[tuple[float, float], ...] = ()
    excluded: tuple[str, ...] = ()
    pretreat: tuple[str, ...] = ()


def get_pca(project: Project, request: ExplorationRequest) -> dict[str, Any]:
    scan_count, rows, result = _get_exploration(project, request)
    distances = result.distances
    return {
        "rows": rows,
        "axis": build_axis_view(result.pretreated.axis),
        "scores": _expand_rows_with_nan(
            result.pca.compute_scores(result.pretreated.X), rows, scan_count
        ).T,
        "shares": result.pca.explained_variance_ratio,
        "loadings": result.pca.loadings,
        "t2": _expand_rows_with_nan(distances.t2, rows, scan_count),
        "q": _expand_rows_with_nan(distances.q, rows, scan_count),
        "limits": [distances.t2_limit, distances.q_limit],
    }


def get_anomalies_and_duplicates(project: Project, request: ExplorationRequest) -> dict[str, Any]:
    scan_count, rows, result = _get_exploration(project, request)
    reasons = np.full(scan_count, "", object)
    reasons[rows] = result.anomalies.reasons
    return {
        "reasons": reasons,
        "duplicates": [int(rows[row]) for group in result.duplicates for row in group.rows],
        "keep": result.ranges.retained_ranges,
    }


def get_pretreated_spectra(project: Project, request: ExplorationRequest) -> Floats:
    """Return the pretreated spectra, shape (n_scans, n_channels)."""
    scan_count, rows, result = _get_exploration(project, request)
    return _expand_rows_with_nan(result.pretreated.X, rows, scan_count)


def _get_exploration(
    project: Project, request: ExplorationRequest
) -> tuple[int, Ints, Exploration]:
    """Return the total scan count, the indices of the retained scans, and their exploration."""
    data = load_dataset(project, request.source)
    with _explore_lock:
        return len(data), *_compute_exploration(
            data, request.ranges, request.excluded, request.pretreat
        )


@lru_cache(maxsize=3)
def _compute_exploration(
    data: Dataset,
    ranges: tuple[tuple[float, float], ...],
    excluded: tuple[str, ...],
    pretreat: tuple[str, ...],
) -> tuple[Ints, Exploration]:
    excluded_ids = set(excluded)
    rows = np.flatnonzero([sample not in excluded_ids for sample in data.ids])
    retained = replace(data.take(rows) if excluded_ids else data, notes=())
    return rows, explore(retained, ranges=ranges, pretreat=pretreat)


def _expand_rows_with_nan(values: Floats, rows: Ints, scan_count: int) -> Floats:
    """Return an array of ``scan_count`` rows with ``values`` at ``rows`` and NaN elsewhere."""
    scattered = np.full((scan_count, *values.shape[1:]), np.nan)
    scattered[rows] = values
    return scattered
