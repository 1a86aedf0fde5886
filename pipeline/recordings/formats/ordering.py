"""Put a file's rows in time order, with one row for each time."""

from pathlib import Path

import numpy as np
import pandas as pd

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import SECOND, Array, typical_period_ns
from scanpath3d.pipeline.recordings.formats.times import counts_to_ns

_LONGEST_REPLAY_NS = 5 * SECOND  # loggers write the rows of a buffer again; HoloLens' holds a second
_ROUNDED_STEP_NS = SECOND // 10


def _differ(columns: dict[str, Array], rows: Array, other_rows: Array) -> Array:
    """`[len(rows)]`: whether two rows disagree on a value that both have."""
    differs = np.zeros(len(rows), bool)
    for values in columns.values():
        ours, theirs = values[rows], values[other_rows]
        cells = (ours != theirs) & pd.notna(ours) & pd.notna(theirs)
        differs |= cells.any(axis=tuple(range(1, cells.ndim)))
    return differs


def _check_one_take(file: Path, column: str, time_ns: Array, order: Array, conflicts: Array) -> None:
    """Refuse a clock that goes far back and then gives other rows: sorting would mix two takes.

    `order` sorts the rows, and `conflicts` are its places that hold another row for the time of the place before.
    """
    steps = np.diff(time_ns)
    if -steps.min() <= min(_LONGEST_REPLAY_NS, np.ptp(time_ns) // 2):
        return
    apart = np.abs(np.diff(order)) > 1  # neighbours in time that are not neighbours in the file
    is_new_time = np.diff(time_ns[order]) > 0
    replayed = np.count_nonzero(apart & ~is_new_time)
    interleaved = np.count_nonzero(apart & is_new_time) - replayed > 10 * np.count_nonzero(steps < 0) + 20
    if interleaved or np.count_nonzero(apart[conflicts - 1]) > 10:
        raise UserError(f"{file}: the clock in {column} starts again partway. Save each recording in its own file.")


def _check_not_rounded(file: Path, column: str, distinct_ns: Array, conflicts: int) -> None:
    if conflicts < len(distinct_ns):
        return
    if len(distinct_ns) < 2 or typical_period_ns(distinct_ns) >= 0.99 * _ROUNDED_STEP_NS:
        raise UserError(
            f"{file}: most rows share the time in {column} with different rows, and the times are 0.1 s or more "
            "apart. Were they rounded, as spreadsheets do? Export them in full, and check source.time_unit."
        )


def _merged(values: Array, order: Array, is_first: Array) -> Array:
    """The first row of each time. Where it is empty, a later row of that time fills it."""
    merged = values[order[is_first]]
    if values.dtype.kind != "f":
        return merged
    cell_axes = tuple(range(1, values.ndim))
    repeats = np.flatnonzero(~is_first)
    rows = values[order[repeats]]
    targets = repeats - np.arange(len(repeats)) - 1  # the row of `merged` that has each repeat's time
    fills = np.isnan(merged[targets]).any(axis=cell_axes) & ~np.isnan(rows).any(axis=cell_axes)
    targets, earliest = np.unique(targets[fills], return_index=True)
    merged[targets] = rows[fills][earliest]
    return merged


def sort_rows(file: Path, column: str, time_ns: Array, columns: dict[str, Array]) -> Array:
    """The distinct times `[n]` in order. Each array `[rows, ...]` in `columns` is replaced by its `[n, ...]`."""
    if (np.diff(time_ns) <= 0).any():
        order = np.argsort(time_ns, kind="stable")
        is_first = np.concatenate([[True], np.diff(time_ns[order]) > 0])
        repeats = np.flatnonzero(~is_first)
        conflicts = repeats[_differ(columns, order[repeats], order[repeats - 1])]
        _check_one_take(file, column, time_ns, order, conflicts)
        time_ns = time_ns[order[is_first]]
        _check_not_rounded(file, column, time_ns, len(conflicts))
        for name in columns:  # one at a time, so that the table is never held twice
            columns[name] = _merged(columns[name], order, is_first)
    if len(time_ns) < 2:
        raise UserError(f"{file}: it has fewer than two rows. Export or download it again.")
    return time_ns


def in_time_order(file: Path, columns: dict[str, Array], time: str, unit_ns: int) -> tuple[Array, dict[str, Array]]:
    """Integer nanoseconds `[n]` from the column `time`, and all the columns, with a row for each time in order."""
    columns = dict(columns)
    time_ns = counts_to_ns(file, time, columns[time], unit_ns)
    return sort_rows(file, time, time_ns, columns), columns
