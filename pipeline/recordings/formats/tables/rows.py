"""The rows of a user's table as vectors in time order, still in the table's own axes and units."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.formats.cells import NumberParser
from scanpath3d.pipeline.recordings.formats.columns import GrowingArray
from scanpath3d.pipeline.recordings.formats.ordering import sort_rows
from scanpath3d.pipeline.recordings.formats.table_file import Cells, TableFile, open_table
from scanpath3d.pipeline.recordings.formats.tables.flags import is_placeholder, meets, says_invalid
from scanpath3d.pipeline.recordings.formats.tables.layout import (
    DISTANCE,
    KEYS,
    TIME,
    VECTORS,
    Column,
    Layout,
    Vectors,
    names_for,
)
from scanpath3d.pipeline.recordings.formats.tables.rays import has_values
from scanpath3d.pipeline.recordings.formats.times import times_to_ns
from scanpath3d.pipeline.recordings.recording import FLAGGED, PLACEHOLDER
from scanpath3d.pipeline.recordings.sources.table import Condition, TableSource

_DEFAULT_FLAG = "valid"  # the column that is obeyed when source.valid is not set
_NEVER_ZERO = {"gaze", "gaze_d", "left_d", "right_d", "head_q", "head_f"}
_CAUSES = {1: FLAGGED, 2: PLACEHOLDER}


@dataclass
class Rows:
    time_ns: Array  # [n]
    vectors: dict[str, Array]  # by their keys in VECTORS: [n, size], NaN where there is no value
    columns: Vectors  # where they were read from
    invalid: Counter[str] = field(default_factory=Counter)  # cause -> rows that were emptied
    lost_values: bool = False  # whether a row that was emptied had held a usable number in every cell

    def excerpt(self, chosen: slice | Array) -> dict[str, Array]:
        """The vectors of the chosen rows."""
        return {name: values[chosen] for name, values in self.vectors.items()}


def open_layout(file: Path, source: TableSource) -> tuple[TableFile, Layout]:
    usual = [TIME, *VECTORS["head"], *VECTORS["head_q"]]
    expected = [Column.parse(source.columns.get(key, key)).name for key in usual]
    table = open_table(file, expected, names_for(KEYS, source.columns))
    return table, Layout(file, table, source.columns, table.listing)


def _parse_vector(columns: list[Column], batch: dict[str, Cells], parser: NumberParser) -> Array:
    """`[rows, len(columns)]`, as the cells have it: with no sign changed."""
    size = max(len(columns), 3)
    with_vectors = {column.name for column in columns if column.index is not None}
    whole = {name: parser.vectors(name, batch[name], size) for name in sorted(with_vectors)}
    parts = []
    for column in columns:
        if column.index is None:
            parts.append(parser.numbers(column.name, batch[column.name]))
        elif column.index < size:
            parts.append(whole[column.name][:, column.index])
        else:
            raise UserError(f"source.columns: {column} is past the end of a vector of {size}. The first is [0].")
    return np.stack(parts, axis=-1)


class _RowReader:
    """Collects the batches of one file."""

    def __init__(self, table: TableFile, columns: Vectors, conditions: Mapping[str, Condition] | None) -> None:
        self.parser = NumberParser(table.file)
        self.vectors = {name: GrowingArray() for name in columns}
        self.causes: list[Array] = []  # of each batch: [rows], a key of _CAUSES or 0
        self.lost_values = False
        self._columns = columns
        self._conditions = conditions or {}
        self._obeys_default_flag = conditions is None and _DEFAULT_FLAG in table
        self.flag_columns = [_DEFAULT_FLAG] if self._obeys_default_flag else list(self._conditions)
        # A flag empties the gaze and leaves the head, which a blink does not lose. In a head file it empties the head.
        self._flagged_vectors = [name for name in columns if not name.startswith("head")] or list(columns)

    def _flagged(self, batch: dict[str, Cells], count: int) -> Array:
        if self._obeys_default_flag:
            return says_invalid(batch[_DEFAULT_FLAG])
        flagged = np.zeros(count, bool)
        for column, condition in self._conditions.items():
            flagged |= ~meets(condition, column, batch[column], self.parser)
        return flagged

    def add(self, batch: dict[str, Cells]) -> None:
        vectors = {name: _parse_vector(columns, batch, self.parser) for name, columns in self._columns.items()}
        count = len(next(iter(vectors.values())))
        placeholders = np.zeros(count, bool)
        for name in _NEVER_ZERO & vectors.keys():
            zero = (vectors[name] == 0).all(axis=1)
            vectors[name][zero] = np.nan
            placeholders |= zero
        usable = has_values(*vectors.values())

        flagged = self._flagged(batch, count)
        for name, values in vectors.items():
            emptied = is_placeholder(values)
            if name == DISTANCE:  # any distance that is not positive is unknown, and leaves the direction valid
                values[emptied] = np.nan
                emptied = np.zeros(count, bool)
            placeholders |= emptied
            if name in self._flagged_vectors:
                emptied = emptied | flagged
            values[emptied] = np.nan
            self.vectors[name].append(values * [column.sign for column in self._columns[name]])
        self.lost_values |= bool((usable & (flagged | placeholders)).any())
        self.causes.append(np.select([flagged, placeholders], list(_CAUSES)).astype(np.uint8))


def read_rows(
    table: TableFile, time: str, columns: Vectors, conditions: Mapping[str, Condition] | None, source: TableSource
) -> Rows:
    """`conditions` are those of `source.valid` that apply to this file."""
    reader = _RowReader(table, columns, conditions)
    names = [time, *(column.name for parts in columns.values() for column in parts), *reader.flag_columns]
    times = []
    for batch in table.batches(list(dict.fromkeys(names))):
        times.append(batch[time])
        reader.add(batch)
    time_ns = times_to_ns(table.file, time, times, reader.parser, source.time_unit, source.time_format)
    del times
    pa.default_memory_pool().release_unused()

    vectors = {name: reader.vectors.pop(name).array() for name in columns}
    vectors["cause"] = np.concatenate([np.zeros(0, np.uint8), *reader.causes])
    time_ns = sort_rows(table.file, time, time_ns, vectors)
    causes = vectors.pop("cause")
    counts = np.bincount(causes, minlength=len(_CAUSES) + 1)
    invalid = Counter({cause: int(counts[code]) for code, cause in _CAUSES.items() if counts[code]})
    if invalid[FLAGGED] == len(time_ns) and reader.lost_values:  # with no values either, the tracker was off
        raise UserError(
            f"{table.file}: {' and '.join(reader.flag_columns)} marks every row as invalid. In source.valid, give the "
            "values that a valid row has, or set `valid = {}` to use every row."
        )
    return Rows(time_ns, vectors, columns, invalid, reader.lost_values)
