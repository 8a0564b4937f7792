"""PCA, scan defects and duplicates of spectra, before any model is fitted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
lazy from scipy.special import betaincinv, chdtri

from calibrant.data import Axis, CalibrantError, Dataset, Floats, Ints
from calibrant.data.compact_repr import CompactRepr
from calibrant.data.formatting import format_count
from calibrant.ops.pca import PrincipalComponents, fit_pca, make_component_names
from calibrant.quality.channel_checks import (
    ChannelCheckResult,
    find_bad_channel_ranges,
    find_mostly_finite_channels,
)
from calibrant.quality.spectrum_checks import ScanDefects, find_defects_in_usable_channels
from calibrant.split import encode_groups, find_replicates

CONFIDENCE = 0.99
_DEFAULT_COMPONENT_COUNT = 10
_EXPLAINED_VARIANCE_RATIO = 0.99


@dataclass(frozen=True, eq=False)
class PretreatedSpectra(CompactRepr):
    """The input of the PCA. ``steps`` names the pretreatments, and is empty for raw spectra."""

    X: Floats
    axis: Axis
    steps: str = ""


@dataclass(frozen=True, eq=False)
class PcaDistances(CompactRepr):
    """Each scan's T² and Q on the first ``n_components``, with their limits at ``CONFIDENCE``."""

    n_components: int
    t2: Floats
    q: Floats
    t2_limit: float
    q_limit: float


@dataclass(frozen=True, eq=False)
class DuplicateSet:
    """Rows that are ``identical``, or else resemble replicates but have different IDs."""

    rows: Ints
    identical: bool


@dataclass(frozen=True, eq=False, repr=False)
class Exploration:
    """The result of ``explore``.

    Arrays have one row for each scan of ``data``, with NaN for an unusable spectrum.
    """

    data: Dataset
    pretreated: PretreatedSpectra
    pca: PrincipalComponents
    distances: PcaDistances

    # Computed on first use, so that a front end can draw the PCA meanwhile.
    @cached_property
    def ranges(self) -> ChannelCheckResult:
        return find_bad_channel_ranges(self.data.X, self.data.axis)

    @cached_property
    def anomalies(self) -> ScanDefects:
        return find_scan_anomalies(self.data, self.ranges)

    @cached_property
    def duplicates(self) -> tuple[DuplicateSet, ...]:
        return _find_duplicate_sets(self.data)

    def __repr__(self) -> str:
        spectra = format_count(len(self.data), "spectrum", "spectra")
        return f"<Exploration of {spectra}: {self.headline}>"

    @property
    def headline(self) -> str:
        tallies = [
            (int(self.anomalies.defective_mask.sum()), "odd scan", ""),
            (
                int(self.anomalies.cluster_mask.sum()),
                "scan in a group apart",
                "scans in a group apart",
            ),
            (len(self.duplicates), "set of duplicates", "sets of duplicates"),
            (len(self.ranges.bad_ranges), "poor range", ""),
        ]
        phrases = [format_count(*tally) for tally in tallies if tally[0]]
        return ", ".join(phrases) or "No odd scans, duplicates or poor ranges"

    @property
    def scores(self) -> pd.DataFrame:
        names = make_component_names(len(self.pca.variances))
        table = pd.DataFrame(self.pca.compute_scores(self.pretreated.X), columns=names)
        table.insert(0, "sample", self.data.ids)
        return table

    @property
    def loadings(self) -> pd.DataFrame:
        table = pd.DataFrame(
            self.pca.loadings.T, columns=make_component_names(len(self.pca.variances))
        )
        table.insert(0, "position", self.pretreated.axis.values)
        return table

    @property
    def scans(self) -> pd.DataFrame:
        """Each scan's distances and ``finding``. Duplicates share a ``duplicate_set`` number."""
        sets = pd.array([None] * len(self.data), dtype="Int64")
        for number, duplicates in enumerate(self.duplicates, 1):
            sets[duplicates.rows] = number
        columns = {"sample": self.data.ids, "t2": self.distances.t2, "q": self.distances.q}
        return pd.DataFrame(columns | {"finding": self.anomalies.reasons, "duplicate_set": sets})


def build_exploration(
    data: Dataset, pretreated: PretreatedSpectra, n_components: int | None = None
) -> Exploration:
    """Fit the PCA to ``pretreated``.

    Defects are detected in the raw spectra of ``data``, because a pretreatment can hide them.
    """
    is_complete = np.isfinite(pretreated.X).all(axis=1)
    pca = (
        fit_pca(pretreated.X[is_complete], n_components or _DEFAULT_COMPONENT_COUNT)
        if is_complete.any()
        else None
    )
    if pca is None or not len(pca.variances):
        raise CalibrantError(
            t"{data.source}: exploring needs two or more complete spectra that differ. "
            t"Check what was read with `calibrant inspect`.",
            code="too_few_spectra",
        )
    return Exploration(
        data, pretreated, pca, _compute_pca_distances(pca, pretreated.X, n_components)
    )


def find_scan_anomalies(data: Dataset, channel_check: ChannelCheckResult) -> ScanDefects:
    """Return the defects of each scan, evaluated on the usable channels of ``channel_check``."""
    return find_defects_in_usable_channels(data.X, data.axis, data.ids, channel_check)


def _compute_pca_distances(
    pca: PrincipalComponents, X: Floats, n_components: int | None
) -> PcaDistances:
    """Return T² and Q. By default the components are those that explain 99% of the variance."""
    n = int(np.isfinite(X).all(axis=1).sum())
    explaining_count = (
        int(np.searchsorted(np.cumsum(pca.explained_variance_ratio), _EXPLAINED_VARIANCE_RATIO)) + 1
    )
    k = min(n_components or max(min(max(explaining_count, 2), n - 2), 1), len(pca.variances))
    t2, q = pca.truncate(k).compute_distances(X)
    t2_limit = (n - 1) ** 2 / n * betaincinv(k / 2, (n - k - 1) / 2, CONFIDENCE)
    # Box's scaled χ², with the mean and variance of Q.
    mean, variance = np.nanmean(q), np.nanvar(q, ddof=1)
    q_limit = np.nan
    if variance > 0 and mean > 1e-12 * pca.total_variance:
        q_limit = variance / (2 * mean) * chdtri(2 * mean**2 / variance, 1 - CONFIDENCE)
    return PcaDistances(k, t2, q, float(t2_limit), float(q_limit))


def _find_duplicate_sets(data: Dataset) -> tuple[DuplicateSet, ...]:
    """Return the sets of identical rows, and of apparent replicates with different IDs."""
    X = data.X[:, find_mostly_finite_channels(data.X)]
    rows = np.flatnonzero(np.isfinite(X).all(axis=1))
    X, ids = X[rows], encode_groups(data.ids[rows])
    references = [data.reference(name)[rows] for name in data.numeric_columns]
    codes = find_replicates(X, np.column_stack(references) if references else None)
    repeated = np.flatnonzero(np.bincount(codes)[codes] > 1)
    sets = []
    for _, members in pd.Series(repeated).groupby(codes[repeated]):
        set_rows = members.to_numpy()
        identical = bool((X[set_rows] == X[set_rows[0]]).all())
        if identical or np.ptp(ids[set_rows]):
            sets.append(DuplicateSet(rows[set_rows], identical))
    return tuple(sets)
