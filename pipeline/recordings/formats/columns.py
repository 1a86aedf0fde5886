"""Read users' CSV and Parquet files: whole and right, or not at all."""

import csv
import io
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array

MAX_BYTES = 4 * 2**30
_HEADER_BYTES = 2**16  # the header must lie within this much of the start
_MISSING = pa.array(["", "nan", "na", "n/a", "#n/a", "null", "none", "-nan"])


def _key(column: str) -> str:
    return column.strip().strip('"').lower().replace(" ", "_")


def _find_header(file: Path, start: bytes, required: Sequence[str]) -> tuple[list[str], str, int]:
    """The header's names, its separator and the byte after it. Titles and empty rows may stand above it."""
    best: list[str] = []
    wanted, offset = {_key(column) for column in required}, 0
    for line in start.splitlines(keepends=True):
        offset += len(line)
        text = line.decode("utf-8-sig", errors="replace").replace("\0", "?")
        for separator in ",;\t|":
            names = [_key(name) for name in next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])]
            if wanted <= set(names):
                return names, separator, offset
            if len(wanted & set(names)) > len(wanted & set(best)):
                best = names
    if best:
        return best, ",", 0
    raise UserError(
        f"{file}: found no header row with the columns {', '.join(required)}. It must be UTF-8 text, separated by "
        "commas, semicolons or tabs; for a table with other names, set source.columns."
    )


def _check_columns(file: Path, names: list[str], required: Sequence[str], wanted: Collection[str]) -> None:
    if missing := [column for column in required if _key(column) not in names]:
        raise UserError(f"{file} lacks the columns {', '.join(missing)}. It has: {', '.join(names)}.")
    if twice := [column for column in wanted if names.count(_key(column)) > 1]:
        raise UserError(f"{file} has two columns named {twice[0]}. Remove or rename one.")


def _read_csv(file: Path, required: Sequence[str], wanted: Sequence[str]) -> dict[str, Any]:
    with pa.input_stream(file) as stream:  # unpacks .gz
        names, separator, offset = _find_header(file, stream.read(_HEADER_BYTES), required)
    _check_columns(file, names, required, wanted)
    used = {str(names.index(_key(column))): column for column in wanted if _key(column) in names}
    ragged = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(f' \t"{separator}'):
            ragged.append(row)
            return "error"
        return "skip"

    with pa.input_stream(file) as stream:
        stream.read(offset)
        body = stream.read()
    if not body.strip():
        raise UserError(f"{file} has a header but no rows. Export or download it again.")
    # A separator at the end of each row, or of the header alone, is no column.
    first_row = next(line for line in body.lstrip()[:_HEADER_BYTES].splitlines()).decode(errors="replace")
    cells = next(csv.reader(io.StringIO(first_row), delimiter=separator))
    named = len(np.trim_zeros(np.array([bool(name) for name in names]), "b"))
    width = len(cells) if len(cells) >= named and not "".join(cells[named:]).strip() else len(names)
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body),
            pyarrow.csv.ReadOptions(column_names=[str(index) for index in range(width)], use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=on_ragged),
            pyarrow.csv.ConvertOptions(include_columns=list(used), column_types=dict.fromkeys(used, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise UserError(
            f"{file}: the row {ragged[0].text[:80]!r} has {ragged[0].actual_columns} cells, not {width}. The file was "
            "cut short or has a stray row: restore it, or remove that row."
        ) from None
    columns = {column: pc.utf8_trim(table[index], ' \t"\u00a0') for index, column in used.items()}
    filled = np.any([pc.not_equal(values, "").to_numpy() for values in columns.values()], axis=0)
    repeats_header = pc.ends_with(pc.utf8_lower(columns[required[0]]), required[0].lower()).to_numpy()
    data = filled & ~repeats_header  # a logger that restarts writes its header again
    return columns if data.all() else {column: values.filter(data) for column, values in columns.items()}


def _numbers(file: Path, columns: dict[str, Any]) -> dict[str, Array]:
    """float64, NaN where a cell is empty. A comma is a decimal mark only in a file with no decimal point."""
    try:
        return {column: values.cast(pa.float64(), safe=False).to_numpy() for column, values in columns.items()}
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        columns = {column: values.cast(pa.string()) for column, values in columns.items()}
    has_points = any(pc.any(pc.match_substring(values, ".")).as_py() for values in columns.values())
    numbers = {}
    for column, values in columns.items():
        values = pc.if_else(
            pc.is_in(pc.utf8_lower(values), _MISSING), None, pc.replace_substring(values, "\u2212", "-")
        )
        try:
            numbers[column] = (
                (values if has_points else pc.replace_substring(values, ",", ".")).cast("double").to_numpy()
            )
        except pa.ArrowInvalid as error:
            value = str(error).partition("'")[2].rpartition("'")[0]
            raise UserError(
                f"{file}: column {column} holds {value!r}, which is not a plain number. Use one decimal mark "
                "throughout, no thousands separators or units, and leave a missing value empty."
            ) from None
    return numbers


def read_columns(
    file: Path, required: Sequence[str], optional: Sequence[str] = (), text: Collection[str] = ()
) -> dict[str, Array]:
    """Columns by name, in any letter case: float64, or strings for those in `text`."""
    wanted = [*required, *optional]
    try:
        if file.stat().st_size > MAX_BYTES:
            raise UserError(f"{file} is over the limit of 4 GiB. Split it into shorter recordings.")
        if file.suffix.lower() == ".parquet":
            table = pyarrow.parquet.read_table(file)
            names = [_key(name) for name in table.column_names]
            _check_columns(file, names, required, wanted)
            columns = {column: table.column(names.index(_key(column))) for column in wanted if _key(column) in names}
        else:
            columns = _read_csv(file, required, wanted)
    except FileNotFoundError:
        raise UserError(f"{file} is missing. Restore it, or download it again.") from None
    except (OSError, pa.ArrowInvalid) as error:
        raise UserError(f"{file} is damaged or cut short ({error}). Export or download it again.") from None
    words = {column: columns.pop(column).cast(pa.string()).to_numpy() for column in text if column in columns}
    return words | _numbers(file, columns)


def stack(columns: Mapping[str, Any], names: Sequence[str]) -> Array:
    """`[rows, len(names)]`, from a dict or a DataFrame."""
    return np.stack([columns[name] for name in names], axis=-1)


def in_time_order(file: Path, columns: dict[str, Array], time: str, unit_ns: int) -> tuple[Array, dict[str, Array]]:
    """Integer nanoseconds and the columns, sorted, with exact repeats of a row dropped."""
    if not (np.abs(columns[time]) * unit_ns < 2**63).all():
        raise UserError(
            f"{file}: a row has no time in {time}, or one too large for its unit. Mend the row or the unit."
        )
    order = np.argsort(columns[time], kind="stable")
    steps_back = np.count_nonzero(np.diff(columns[time]) < 0)
    if np.count_nonzero(np.abs(np.diff(order)) > 1) > 10 * steps_back + 20:  # sorting would interleave two takes
        raise UserError(f"{file}: the clock in {time} starts again partway. Save each recording in its own file.")
    columns = {name: values[order] for name, values in columns.items()}
    whole = np.floor(columns[time])  # scaled apart, since clocks that count from 1970 overflow float64's digits
    time_ns = whole.astype(np.int64) * unit_ns + np.rint((columns[time] - whole) * unit_ns).astype(np.int64)
    repeats = np.flatnonzero(np.diff(time_ns) == 0)
    for values in columns.values():
        a, b = values[repeats], values[repeats + 1]
        if (differs := ((a != b) & ((a == a) | (b == b))).reshape(len(a), values[:1].size).any(axis=1)).any():
            raise UserError(
                f"{file}: different rows share the time {columns[time][repeats[differs][0]]:.17g} in {time}. Were the "
                "times rounded, as spreadsheets do? Export them in full, one row for each time."
            )
    if len(time_ns) - len(repeats) < 2:
        raise UserError(f"{file} has fewer than two rows. Export or download it again.")
    return np.delete(time_ns, repeats), {name: np.delete(values, repeats, 0) for name, values in columns.items()}
