"""Averaging the replicate scans of each sample."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from calibrant.data import CalibrantError, Dataset, Ints, SampleIds, format_list, make_info
from calibrant.split.groups import compute_group_means, encode_groups, find_first_rows
from calibrant.split.ordering import argsort_spectra


def average_replicates(data: Dataset, keep: Iterable[str] = ()) -> Dataset:
    """Average the scans that share a sample ID.

    Where the cells of a sample differ, numbers are averaged and other text is joined with ``"; "``.

    Parameters
    ----------
    data : Dataset
        The scans.
    keep : iterable of str
        Columns, such as the group or the split, whose cells must be equal within each sample.

    Returns
    -------
    Dataset
        One row per sample ID, in order of first appearance.

    Examples
    --------
    >>> from calibrant.data.synthetic import simulate_mixtures
    >>> from calibrant.split import average_replicates
    >>> scans = simulate_mixtures(10, n_scans=3)
    >>> len(scans), len(average_replicates(scans))
    (30, 10)
    """
    codes = encode_groups(data.ids)
    first_scans = find_first_rows(codes)
    if len(first_scans) == len(data):
        return data
    constant_columns = {data.resolve_column_name(name) for name in keep}
    columns = {
        name: _merge_column(data, name, codes, name in constant_columns) for name in data.columns
    }
    # Summing in a fixed order gives the same rounding for any order of the scans.
    order = argsort_spectra(data.X)
    scan_count, sample_count = len(data), len(first_scans)
    text = t"{scan_count} scans were averaged into {sample_count} samples."
    return replace(
        data,
        X=compute_group_means(data.X[order], codes[order]),
        ids=data.ids[first_scans],
        columns=pd.DataFrame(columns),
        notes=(*data.notes, make_info("replicates_averaged", text)),
    )


def _merge_column(data: Dataset, name: str, codes: Ints, must_agree: bool) -> NDArray[Any]:
    """Return one cell of the column ``name`` per sample."""
    cells, parsed = data.labels(name), data.table.parse_references(name)
    values, unit = parsed.exact_values, parsed.unit
    filled = np.isfinite(values) | data.find_unreadable_rows(name) | must_agree & (cells != "")
    rows_by_sample: list[list[int]] = [[] for _ in range(codes.max() + 1)]
    for row in np.flatnonzero(filled):
        rows_by_sample[codes[row]].append(row)
    merged = cells[find_first_rows(codes)]
    for sample, rows in enumerate(rows_by_sample):
        distinct = list(dict.fromkeys(cells[rows]))
        if len(distinct) > 1 and must_agree:
            raise CalibrantError(
                t"{data.source}: the scans of sample {SampleIds(data.ids[rows[:1]])} differ in "
                t"'{name}' ({format_list(distinct)}). Correct the column, or give them "
                t"different IDs.",
                code="replicates_disagree",
            )
        if len(distinct) > 1 and np.isfinite(values[rows]).all():
            merged[sample] = f"{float(np.sort(values[rows]).mean())!r} {unit}".strip()
        elif distinct:
            merged[sample] = "; ".join(sorted(distinct))
    return merged
