"""For a table that does not load: list its columns, and propose settings from their names and its first rows."""

import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array, length
from scanpath3d.pipeline.recordings.formats.cells import NumberParser
from scanpath3d.pipeline.recordings.formats.header import column_key
from scanpath3d.pipeline.recordings.formats.table_file import Cells, TableFile
from scanpath3d.pipeline.recordings.formats.tables.checks import fitting_time_units, steps_of
from scanpath3d.pipeline.recordings.formats.tables.column_names import guess_columns, guess_flags
from scanpath3d.pipeline.recordings.formats.tables.layout import TIME, Column, Layout
from scanpath3d.pipeline.recordings.formats.tables.rays import METRES, has_values, world_rays
from scanpath3d.pipeline.recordings.formats.tables.readings import Reading
from scanpath3d.pipeline.recordings.formats.tables.rows import Rows, open_layout, read_rows
from scanpath3d.pipeline.recordings.sources.table import TableSource

_EXAMPLE_CHARACTERS = 60
_USUAL_DISTANCE_M = 1.5
_ENGINES = ("unity", "openxr", "unreal")
_COMMENTS = {
    "convention": "the data cannot tell unity from opencv, or a world from its mirror image: check this",
    "valid": "a guess from the names: check what the flags mean",
}


class _FirstRows(TableFile):
    """The first batch of a table, to be read many times. Of two columns with one name it has neither."""

    def __init__(self, table: TableFile) -> None:
        keys = [column_key(name) for name in table.names]
        names = [name for name, key in zip(table.names, keys, strict=True) if key and keys.count(key) == 1]
        super().__init__(table.file, names)
        self.cells: dict[str, Cells] = next(table.batches(names), {}) if names else {}

    def _batches(self, positions: dict[str, int]) -> Iterator[dict[str, Cells]]:
        yield {column: self.cells[self.names[position]] for column, position in positions.items()}

    def examples(self) -> dict[str, str]:
        """The first value of each column that is not missing."""
        examples = {}
        for name, cells in self.cells.items():
            values = (str(value) for value in cells[:1000].to_pylist() if value is not None)
            examples[name] = next((text for text in values if text.lower() not in ("", "na", "nan")), "")
        return examples


def _time_unit(table: _FirstRows, column: str) -> str | None:
    """None for dates and times of day."""
    cells = next(table.batches([column]))[column]
    if pa.types.is_temporal(cells.type):
        return None
    try:
        steps = np.diff(NumberParser(table.file).numbers(column, cells))
    except UserError:
        return None
    steps = steps[steps > 0]
    return next(iter(fitting_time_units(1e9 / np.median(steps))), None) if len(steps) else None


def _read(table: _FirstRows, source: TableSource) -> tuple[Rows, Array]:
    """The rows, and those `[n]` that have every value."""
    layout = Layout(table.file, table, source.columns, "")
    rows = read_rows(table, layout.time(), layout.head() | layout.gaze(), source.valid, source)
    return rows, np.flatnonzero(has_values(*rows.vectors.values()))


def _length_unit(rows: Rows, usable: Array, source: TableSource) -> str:
    """The unit that makes gaze distances, or else the head's distance from the origin, nearest to a usual one."""
    rays = world_rays(rows.excerpt(usable), source.model_copy(update={"length_unit": "m"}))
    has_distances = "left" not in rows.vectors and (rays.distances > 0).any()
    lengths = rays.distances[rays.distances > 0] if has_distances else length(rays.poses[:, :3])
    typical = max(float(np.median(lengths)), _USUAL_DISTANCE_M)
    return min(METRES, key=lambda unit: abs(np.log(typical * METRES[unit] / _USUAL_DISTANCE_M)))


def _with_guessed_names(table: _FirstRows, source: TableSource) -> TableSource:
    """What the settings name stays, where the table has it."""
    examples = table.examples()
    kept = {key: text for key, text in source.columns.items() if Column.parse(text, table).name in table}
    columns = guess_columns(examples, source.convention) | kept
    time = columns.get(TIME, TIME)
    update: dict[str, Any] = {"columns": columns}
    if source.valid is None or not all(column in table for column in source.valid):
        update["valid"] = dict.fromkeys(guess_flags(examples), True) or None
    if time in table and "time_unit" not in source.model_fields_set:
        update["time_unit"] = _time_unit(table, time) or source.time_unit
    return source.model_copy(update=update)


def _propose(table: _FirstRows, source: TableSource) -> TableSource:
    """The names that seem right, with the convention and frame under which the rows fit best."""
    stated = [source.convention] if "convention" in source.model_fields_set else []
    best, best_score = _with_guessed_names(table, source), -np.inf
    for convention, frame in product(dict.fromkeys([*stated, *_ENGINES]), ("world", "head")):
        candidate = source.model_copy(update={"convention": convention, "direction_frame": frame})
        candidate = _with_guessed_names(table, candidate)
        try:
            rows, usable = _read(table, candidate)
        except UserError:
            return best
        if not len(usable):
            return best
        steps = steps_of(rows.time_ns, usable)
        fit = steps.fit(Reading(rows.excerpt(steps.rows.ravel()), rows.columns, candidate))
        if fit and fit.score > best_score + 0.01:
            best = candidate.model_copy(update={"length_unit": _length_unit(rows, usable, candidate)})
            best_score = fit.score
    return best


def _toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = (f"{_toml(key)} = {_toml(item)}" for key, item in value.items() if item is not None)
        return f"{{ {', '.join(pairs)} }}"
    return json.dumps(value, ensure_ascii=False)


def _settings_text(source: TableSource) -> str:
    values = source.model_dump(mode="json", exclude_defaults=True, exclude={"columns"})
    if source.convention == "unreal":  # whose default differs
        values["length_unit"] = source.length_unit
    lines = ["[source]", 'kind = "table"']
    for key, value in values.items():
        comment = f"  # {_COMMENTS[key]}" if key in _COMMENTS else ""
        lines.append(f"{key} = {_toml(value)}{comment}")
    renamed = [f"{key} = {_toml(text)}" for key, text in source.columns.items() if column_key(text) != key]
    return "\n".join([*lines, "", "[source.columns]", *renamed] if renamed else lines)


def describe_table(file: Path, source: TableSource) -> str | None:
    """Plain text that ends with a `[source]` section. None if the file is no table."""
    try:
        table = _FirstRows(open_layout(file, source)[0])
    except UserError:
        return None
    examples = table.examples()
    if not examples:
        return None
    width = max(map(len, examples))
    listing = [f"  {name:<{width}}  {example[:_EXAMPLE_CHARACTERS]}".rstrip() for name, example in examples.items()]
    advice = "These settings are a guess from the names and the first rows. docs/tables.md describes each key."
    settings = _settings_text(_propose(table, source))
    return "\n".join([f"The columns of {file}, each with a value:", *listing, "", advice, "", settings])
