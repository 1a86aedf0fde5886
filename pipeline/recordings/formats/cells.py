"""Turn a table's cells into numbers and vectors."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.formats.table_file import Cells

_MISSING = pa.array(["", "nan", "na", "n/a", "#n/a", "null", "none", "-nan", "-nan(ind)", "nan(ind)"])
_CAST_ERRORS = (pa.ArrowInvalid, pa.ArrowNotImplementedError)
_LABEL = r'"?([A-Za-z]+)"?\s*[=:]\s*'  # as in Unreal's X=1.0 Y=2.0 Z=3.0
_AXIS_OF_LABEL = {"x": 0, "y": 1, "z": 2, "w": 3}
_AXIS_OF_ROTATOR_LABEL = {"r": 0, "p": 1, "y": 2}  # Unreal's roll, pitch and yaw
_VECTOR_SEPARATORS = (r"[\s,;]+", r"\s*;\s*|,?\s+")  # the second leaves decimal commas alone


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def without_missing(cells: Cells) -> Cells:
    """Strings, with null for each spelling of a missing value."""
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), _MISSING), None, cells)


def _first_with(cells: Cells, text: str) -> str | None:
    found = cells.filter(pc.match_substring(cells, text))
    return found[0].as_py() if len(found) else None


def _floats(cells: Cells) -> Array | None:
    try:
        return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    except _CAST_ERRORS:
        return None


def _label_order(cell: str, size: int) -> list[int]:
    """Where a cell holds the vector's x, y, z and w."""
    labels = [label[0].lower() for label in re.findall(_LABEL, cell)]
    for axis_of in (_AXIS_OF_LABEL, _AXIS_OF_ROTATOR_LABEL):
        axes = [axis_of.get(label, -1) for label in labels]
        if sorted(axes) == list(range(size)):
            return [axes.index(axis) for axis in range(size)]
    return list(range(size))


class NumberParser:
    """Parses the cells of one file, in which a comma is a decimal mark only if no number has a decimal point."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._has_points = False
        self._first_comma: tuple[str, str] | None = None  # its column and cell

    def _not_a_number(self, column: str, cell: object) -> UserError:
        return UserError(
            f"{self._file}: column {column} holds {cell!r}, which is not a plain number. Use one decimal mark "
            "throughout, no thousands separators or units, and leave a missing value empty."
        )

    def _check_decimal_marks(self, cells: Cells) -> None:
        self._has_points = self._has_points or _first_with(cells, ".") is not None
        if self._has_points and self._first_comma:
            raise self._not_a_number(*self._first_comma)

    def plain(self, column: str, cells: Cells) -> tuple[Array, Cells]:
        """float64 `[n]`, NaN where a value is missing, and the cells in a form that Arrow can cast."""
        values = _floats(cells)
        if values is not None:
            if is_text(cells):
                self._check_decimal_marks(cells)
            return values, cells
        if not is_text(cells):
            raise UserError(f"{self._file}: column {column} holds {cells.type} values, where numbers are needed.")
        if self._first_comma is None and (cell := _first_with(cells, ",")):
            self._first_comma = column, cell
        self._check_decimal_marks(cells)
        cleaned = pc.replace_substring(without_missing(cells), "\u2212", "-")
        cleaned = pc.replace_substring(cleaned, ",", ".")
        values = _floats(cleaned)
        if values is None:
            row = next(row for row in range(len(cleaned)) if _floats(cleaned[row : row + 1]) is None)
            raise self._not_a_number(column, cells[row].as_py())
        return values, cleaned

    def numbers(self, column: str, cells: Cells) -> Array:
        """float64 `[n]`, NaN where a value is missing."""
        return self.plain(column, cells)[0]

    def vectors(self, column: str, cells: Cells, size: int) -> Array:
        """float64 `[n, size]`, from lists or from text such as `(1.0, 2.0, 3.0)`. NaN where a cell is empty."""
        if is_text(cells):
            cells = without_missing(pc.utf8_trim(cells, " ()[]{}<>"))
        vectors = np.full((len(cells), size), np.nan)
        filled = cells.is_valid().to_numpy(zero_copy_only=False)
        cells = cells.drop_null()
        if not len(cells):
            return vectors

        order = list(range(size))
        if is_text(cells):
            order = _label_order(cells[0].as_py(), size)
            lists = _split_vectors(cells, size)
        elif hasattr(cells.type, "value_type"):  # any of Arrow's list types
            lists = cells
        else:
            raise self._not_a_vector(column, cells[0].as_py(), size)
        wrong = np.flatnonzero(pc.list_value_length(lists).to_numpy() != size)
        if len(wrong):
            raise self._not_a_vector(column, cells[wrong[0]].as_py(), size)
        vectors[filled] = self.numbers(column, lists.flatten()).reshape(-1, size)[:, order]
        return vectors

    def _not_a_vector(self, column: str, cell: object, size: int) -> UserError:
        return UserError(
            f"{self._file}: column {column} holds {cell!r}, which is not a vector of {size} numbers. "
            "Check source.columns, or fix that row."
        )


def _split_vectors(cells: Cells, size: int) -> Cells:
    """Lists of strings, by the first kind of separator that gives `size` parts."""
    cells = pc.replace_substring_regex(cells, _LABEL, "")
    for separator in _VECTOR_SEPARATORS:
        lists = pc.split_pattern_regex(cells, separator)
        if pc.max(pc.list_value_length(lists)).as_py() <= size:
            break
    return lists
