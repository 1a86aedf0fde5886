"""Which rows a tracker has marked as invalid: by a flag, or by a placeholder in place of a value."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.formats.cells import NumberParser
from scanpath3d.pipeline.recordings.formats.table_file import Cells
from scanpath3d.pipeline.recordings.sources.table import Condition, Range

_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_NO_VALUE = -9999
_FILLERS = (-1, -999, 9999)  # placeholders when they fill a vector


def _meaning(value: object) -> float | str:
    """So that `True`, `"TRUE"`, `1` and `"1.0"` are equal, and words match in any letter case."""
    text = "" if value is None else str(value).strip().lower()
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return _WORDS.get(text, text)


def _where(cells: Cells, holds: Callable[[Any], bool]) -> Array:
    """`[n]`, asking once for each distinct value."""
    encoded = cells.dictionary_encode(null_encoding="encode")
    answers = np.array([holds(_meaning(value)) for value in encoded.dictionary.to_pylist()], bool)
    return np.asarray(answers[encoded.indices.to_numpy()])


def says_invalid(cells: Cells) -> Array:
    """`[n]`: where a flag is false. An empty cell says nothing."""
    return _where(cells, lambda meaning: meaning in (0.0, "invalid"))


def meets(condition: Condition, column: str, cells: Cells, parser: NumberParser) -> Array:
    """`[n]`: where a column meets its condition in `source.valid`."""
    if isinstance(condition, Range):
        lowest = -np.inf if condition.min is None else condition.min
        highest = np.inf if condition.max is None else condition.max
        values = parser.numbers(column, _as_written(cells))
        return np.asarray((values >= lowest) & (values <= highest))
    accepted = {_meaning(value) for value in (condition if isinstance(condition, list) else [condition])}
    return _where(_as_written(cells), accepted.__contains__)


def _as_written(cells: Cells) -> Cells:
    """A float32 of 0.7 is just under the float64 in the settings, but their decimals are equal."""
    return cells.cast(pa.string()) if pa.types.is_float32(cells.type) else cells


def is_placeholder(vectors: Array) -> Array:
    """`[n]` for `[n, size]`. Zeros are left to the caller, since a position or an angle may be zero."""
    filled = (vectors == vectors[:, :1]).all(axis=1) & np.isin(vectors[:, 0], _FILLERS)
    return np.asarray(filled | (vectors == _NO_VALUE).any(axis=1) | np.isinf(vectors).any(axis=1))
