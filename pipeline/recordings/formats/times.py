"""Turn a column of times into integer nanoseconds: counts of a unit, dates, or times of day."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import SECOND, Array
from scanpath3d.pipeline.recordings.formats.cells import NumberParser, is_text, without_missing
from scanpath3d.pipeline.recordings.formats.table_file import Cells

NANOSECONDS = {"s": SECOND, "ms": 1_000_000, "us": 1000, "100ns": 100, "ns": 1}
_DAY_NS = 86_400 * SECOND
_EXACT_FLOAT_NS = 2**50  # 13 days: below it, float64 holds a time to a quarter of a nanosecond
_DECIMAL = pa.decimal128(32, 12)
# 1970 in ticks of 100 ns, for clocks whose own origin is too early for int64 nanoseconds: .NET's, then Windows'.
_TICKS_AT_1970 = (621_355_968_000_000_000, 116_444_736_000_000_000)
_TIME_OF_DAY_FORMATS = ("%H:%M:%S.%f", "%H:%M:%S:%f", "%I:%M:%S.%f %p", "%M:%S.%f")
_NOT_A_TIME = np.iinfo(np.int64).min


def _missing_time_error(file: Path, column: str) -> UserError:
    return UserError(f"{file}: a row has no time in {column}. Fix or remove the row.")


def counts_to_ns(file: Path, column: str, counts: Array, unit_ns: int, cells: Cells | None = None) -> Array:
    """int64 `[n]` from float64 counts of a unit. Their `cells` supply the digits that float64 lacks."""
    if not np.isfinite(counts).all():
        raise _missing_time_error(file, column)
    origin = 0
    if unit_ns == NANOSECONDS["100ns"] and len(counts):
        origin = next((ticks for ticks in _TICKS_AT_1970 if counts[0] >= ticks), 0)
    largest_ns = np.abs(counts - origin).max(initial=0) * unit_ns
    if largest_ns >= 0.999 * 2**63:
        raise UserError(f"{file}: the times in {column} are too large for their unit. Set source.time_unit.")

    whole = np.floor(counts).astype(np.int64)
    rest = counts - whole
    has_more_digits = cells is not None and not pa.types.is_floating(cells.type)
    if has_more_digits and largest_ns > _EXACT_FLOAT_NS:
        exact = pc.cast(cells, _DECIMAL, safe=False)
        rest = pc.subtract(exact, pa.array(whole).cast(_DECIMAL)).cast(pa.float64()).to_numpy()
    return np.asarray((whole - origin) * unit_ns + np.rint(rest * unit_ns).astype(np.int64))


def _past_midnight(time_ns: Array) -> Array:
    """Times of day, counted on into the next day."""
    days = np.rint(np.diff(time_ns, prepend=time_ns[:1]) / _DAY_NS).astype(np.int64)
    return np.asarray(time_ns - np.cumsum(days) * _DAY_NS)


def _parse_clock(cells: Cells, time_format: str) -> Array:
    """int64 `[n]` since 1970, and `_NOT_A_TIME` where the format does not fit."""
    text = cells.to_pandas()
    times = pd.to_datetime(text, format=time_format, errors="coerce", utc=True).dt.as_unit("ns")
    if times.isna().any() and ".%f" in time_format:  # some loggers leave out a fraction of zero
        whole_seconds = pd.to_datetime(text, format=time_format.replace(".%f", ""), errors="coerce", utc=True)
        times = times.fillna(whole_seconds.dt.as_unit("ns"))
    return np.asarray(times.dt.tz_localize(None).to_numpy().view(np.int64))


def _likely_formats(cell: str) -> list[str]:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about the day's place, which is tried
        guesses = [guess_datetime_format(cell, dayfirst=day_first) for day_first in (False, True)]
    return list(dict.fromkeys(["ISO8601", *_TIME_OF_DAY_FORMATS, *filter(None, guesses)]))


def _clock_to_ns(file: Path, column: str, chunks: list[Cells], time_format: str | None) -> Array:
    """int64 `[n]` from text. Of the formats that fit, such as day or month first, the one that spans least is used."""
    if time_format is None:
        chunks = [pc.replace_substring_regex(cells, r"(:\d\d),(\d)", r"\1.\2") for cells in chunks]
    example = max(chunks[0][:20].to_pylist(), key=len)
    readings = []
    unread = example
    for candidate in [time_format] if time_format else _likely_formats(example):
        if _parse_clock(pa.array([example]), candidate)[0] == _NOT_A_TIME:
            continue
        time_ns = np.concatenate([_parse_clock(cells, candidate) for cells in chunks])
        if (failed := np.flatnonzero(time_ns == _NOT_A_TIME)).size:
            unread = pa.chunked_array(chunks)[failed[0]].as_py()
        elif candidate == "ISO8601" or "%d" in candidate or "%j" in candidate:
            readings.append(time_ns)
        else:
            readings.append(_past_midnight(time_ns % _DAY_NS))
    if not readings:
        raise UserError(
            f"{file}: column {column} holds {unread!r}, which is not a date or time of a known form. Fix the row, or "
            'give the form as source.time_format, such as "%d.%m.%Y %H:%M:%S.%f".'
        )
    return min(readings, key=np.ptp)


def _typed_to_ns(cells: Cells) -> Array:
    """int64 `[n]` from Parquet's timestamps, durations and times of day."""
    if pa.types.is_time(cells.type):
        return _past_midnight(cells.cast(pa.time64("ns")).cast(pa.int64()).to_numpy())
    return np.asarray(cells.cast(pa.int64()).to_numpy() * NANOSECONDS[cells.type.unit])


def times_to_ns(
    file: Path, column: str, chunks: list[Cells], parser: NumberParser, unit: str, time_format: str | None
) -> Array:
    """int64 `[n]` from the chunks of one column. Only plain numbers need `unit`."""
    chunks = [cells for cells in chunks if len(cells)]
    if not chunks:
        return np.zeros(0, np.int64)
    first = chunks[0]
    is_typed = pa.types.is_temporal(first.type) and not pa.types.is_date(first.type)
    is_clock = is_text(first) and (time_format is not None or ":" in (first[0].as_py() or ""))
    if not (is_typed or is_clock):
        plain = (parser.plain(column, cells) for cells in chunks)
        return np.concatenate([counts_to_ns(file, column, counts, NANOSECONDS[unit], cells) for counts, cells in plain])
    if any((cells if is_typed else without_missing(cells)).null_count for cells in chunks):
        raise _missing_time_error(file, column)
    return _typed_to_ns(pa.chunked_array(chunks)) if is_typed else _clock_to_ns(file, column, chunks, time_format)
