"""Windows of adjacent variables, as rows of (start, stop) indices. None crosses an axis gap."""

import numpy as np

from calibrant.base import Training
from calibrant.data import Axis, Bools, Floats, Ints, make_warning
from calibrant.select.search import Search


def make_equal_intervals(axis: Axis, count: int) -> Ints:
    """Return ``count`` non-empty intervals of near-equal width, at least one per segment."""
    lengths = np.array([segment.stop - segment.start for segment in axis.segments])
    interval_counts = np.ones(len(lengths), dtype=np.int64)
    for _ in range(min(count, len(axis)) - len(lengths)):
        interval_counts[np.argmax(lengths / interval_counts)] += 1
    widths = np.concatenate(
        [
            length // n_intervals + (np.arange(n_intervals) < length % n_intervals)
            for length, n_intervals in zip(lengths, interval_counts, strict=True)
        ]
    )
    stops = np.cumsum(widths)
    return np.column_stack([stops - widths, stops])


def make_fixed_width_intervals(axis: Axis, width: int) -> Ints:
    """Return intervals of ``width`` variables. The last of each segment may be shorter."""
    return np.array(
        [
            (start, min(start + width, segment.stop))
            for segment in axis.segments
            for start in range(segment.start, segment.stop, width)
        ]
    )


def make_moving_windows(data: Training, width: int) -> Ints:
    """Return every window of ``width`` variables, or of the longest segment if that is shorter."""
    axis = data.axis
    max_width = max(segment.stop - segment.start for segment in axis.segments)
    if width > max_width:
        message = make_warning(
            "window_narrowed",
            t"The window was narrowed from {width} to {max_width} variables, the length of the "
            t"longest axis segment without a gap.",
        )
        data.warn(message)
        width = max_width
    starts = np.concatenate(
        [np.arange(segment.start, segment.stop - width + 1) for segment in axis.segments]
    )
    return np.column_stack([starts, starts + width])


def make_window_masks(windows: Ints, n_variables: int) -> Bools:
    columns = np.arange(n_variables, dtype=np.int32)
    edges = windows.astype(np.int32)
    return (columns >= edges[:, :1]) & (columns < edges[:, 1:])


def toggle_windows(mask: Bools, windows: Ints) -> Bools:
    """Return one copy of ``mask`` for each window, with that window's columns inverted."""
    return mask ^ make_window_masks(windows, len(mask))


def expand_intervals(values: np.ndarray, intervals: Ints) -> np.ndarray:
    """Repeat each interval's value for its variables. ``intervals`` must tile the axis."""
    return np.repeat(values, intervals[:, 1] - intervals[:, 0], axis=-1)


def record_windows(search: Search, windows: Ints, errors: Floats, selected: Bools) -> None:
    positions = search.data.axis.values
    search.history["intervals"] = {
        "start": positions[windows[:, 0]],
        "stop": positions[windows[:, 1] - 1],
        "rmsecv": errors,
        "selected": selected,
    }
