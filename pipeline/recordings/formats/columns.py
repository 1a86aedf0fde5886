"""Read named columns of a CSV or Parquet file."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.formats.cells import NumberParser
from scanpath3d.pipeline.recordings.formats.table_file import open_table


class GrowingArray:
    """Rows of float64 that arrive in batches. They grow in place, where joining batches would hold them twice."""

    def __init__(self) -> None:
        self._bytes = bytearray()
        self._row_shape: tuple[int, ...] = ()

    def append(self, rows: Array) -> None:
        self._row_shape = rows.shape[1:]
        self._bytes += rows.astype(np.float64, copy=False).tobytes()

    def array(self) -> Array:
        return np.frombuffer(self._bytes, np.float64).reshape(-1, *self._row_shape)


def read_columns(
    file: Path, required: Sequence[str], optional: Sequence[str] = (), text: Collection[str] = ()
) -> dict[str, Array]:
    """Columns `[rows]` by name: float64 with NaN for an empty cell, or strings for those in `text`."""
    table = open_table(file, required)
    present = list(dict.fromkeys([*required, *(column for column in optional if column in table)]))
    parser = NumberParser(file)
    numbers = {column: GrowingArray() for column in present if column not in text}
    words: dict[str, list[Any]] = {column: [] for column in present if column in text}
    for batch in table.batches(present):
        for column, values in numbers.items():
            values.append(parser.numbers(column, batch[column]))
        for column, chunks in words.items():
            chunks.append(batch[column].cast(pa.string()))
    strings = {column: pa.chunked_array(chunks, pa.string()).to_numpy() for column, chunks in words.items()}
    return strings | {column: values.array() for column, values in numbers.items()}


def stack(columns: Mapping[str, Any], names: Sequence[str]) -> Array:
    """`[rows, len(names)]`, from a dict or a DataFrame."""
    return np.stack([columns[name] for name in names], axis=-1)
