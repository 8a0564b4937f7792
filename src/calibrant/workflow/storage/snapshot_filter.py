"""Selection of the rows and columns that a study used. A result stores no others, for privacy."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from calibrant.data import Bools, Dataset
from calibrant.io.dates import find_date_columns, has_date_format
from calibrant.study.design.filters import compute_scan_numbers, crop_to_ranges
from calibrant.study.design.inputs import read_roles
from calibrant.study.results.result import StudyResult
from calibrant.study.spec.schema import DataSettings
from calibrant.targets.registry import get_evaluator_class
from calibrant.workflow.storage.dataset_snapshot import (
    DatasetSnapshot,
    compute_has_reference_mask,
    compute_where_mask,
    hash_spectra,
)


def select_used_data(data: DatasetSnapshot, result: StudyResult) -> DatasetSnapshot:
    """Return ``data`` with only the rows, channels and columns that ``result`` used."""
    data = select_used_rows(data, result.study.data)
    names = {*_list_used_columns(result), *_list_date_columns(data.calibration)}
    return replace(
        data,
        calibration=_select_columns(data.calibration, names),
        test=data.test and _select_columns(data.test, names),
    )


def select_used_rows(data: DatasetSnapshot, settings: DataSettings) -> DatasetSnapshot:
    """Return the samples that pass ``settings.where`` and have a reference, in its ranges.

    An excluded sample stays, because the study reports the error with it counted.
    """
    calibration, test = crop_to_ranges(data.calibration, settings.ranges), data.test
    row_scan_numbers = (
        compute_scan_numbers(calibration.ids) if data.scan_numbers is None else data.scan_numbers
    )
    is_selected = compute_where_mask(calibration, settings.where)
    has_role = is_selected.copy()
    has_role[is_selected] = read_roles(_take_rows(calibration, is_selected), settings.split) != ""
    used_ids = {
        *calibration.ids[has_role & compute_has_reference_mask(calibration, settings.targets)],
        *(exclusion.sample for exclusion in settings.exclude),
    }
    is_used = is_selected & np.array([sample in used_ids for sample in calibration.ids])
    if test is not None:
        test = test.take(compute_where_mask(test, settings.where))
        test = test.take(
            np.isin(test.ids, test.ids[compute_has_reference_mask(test, settings.targets)])
        )
        channels = calibration.axis.locate_in(test.axis)
        test = replace(test, X=test.X[:, channels], axis=calibration.axis)
    dropped_ids = set(calibration.ids) - {*calibration.ids[is_used], *(test.ids if test else ())}
    used = _take_rows(calibration, is_used)
    unreferenced = data.unreferenced_digests | set(hash_spectra(calibration.X[has_role & ~is_used]))
    return replace(
        data,
        calibration=used,
        test=test or None,
        sources=tuple(
            replace(source, scans=[scan for scan in source.scans if scan[0] not in dropped_ids])
            for source in data.sources
        ),
        scan_numbers=row_scan_numbers[is_used],
        unreferenced_digests=unreferenced and unreferenced - set(hash_spectra(used.X)),
    )


def _take_rows(data: Dataset, mask: Bools) -> Dataset:
    """Return ``data`` itself if ``mask`` is all true, to avoid copying a large library."""
    return data if mask.all() else data.take(mask)


def _list_used_columns(result: StudyResult) -> Iterator[str]:
    """Yield the names of the columns that the study's settings or results refer to."""
    settings = result.study.data
    yield from (*settings.targets, *settings.where)
    # An update replaces the user's weight column with its own, and the next update needs both.
    user_weight_column = result.record.get("parent", {}).get("own_weight")
    yield from filter(
        None, (settings.group_column, settings.split, settings.weight, user_weight_column)
    )
    for target in result.targets:
        yield from (
            grouping.column for grouping in target.cleaning_record.groups or () if grouping.column
        )
        yield from target.summary.held_out_levels
        yield from get_evaluator_class(target.kind).list_used_columns(target.classification_details)


def _list_date_columns(data: Dataset) -> list[str]:
    """Return the columns that a study may read for its temporal holdout."""
    detected_by_content = (
        name for name in map(str, data.columns) if has_date_format(data.labels(name))
    )
    return [*find_date_columns(data), *detected_by_content]


def _select_columns(data: Dataset, names: set[str]) -> Dataset:
    used = {data.resolve_column_name(name) for name in names if name in data.table}
    return replace(
        data,
        columns=data.columns[[name for name in data.columns if str(name) in used]],
        metadata=tuple(name for name in data.metadata if name in used),
    )
