"""The cells of a CSV or Parquet file, a batch of rows at a time: all of them and right, or an error."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.formats.header import (
    START_BYTES,
    Header,
    column_key,
    find_header,
    guess_header,
    open_unpacked,
    reading,
    split_row,
)

Cells = Any  # one column of a batch, as an Arrow array: strings from text, and any type from Parquet

MAX_BYTES = 4 * 2**30
_BATCH_BYTES = 2**23
_BATCH_ROWS = 2**16
_ROW_OF_UNITS = re.compile(rb"\A[\r\n]*[^\d\r\n]+[\r\n]")  # below the header: a row with no digit
_BRACKETS_TO_QUOTES = bytes.maketrans(b"()[]<>", b'""""""')


def _check_size(file: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"{file} is over the limit of 4 GiB. Split it into shorter recordings.")


class TableFile(ABC):
    """Columns are named in any letter case, and a space equals an underscore."""

    def __init__(self, file: Path, names: list[str]) -> None:
        self.file = file
        self.names = names
        self._keys = [column_key(name) for name in names]

    def __contains__(self, column: object) -> bool:
        return column_key(str(column)) in self._keys

    @property
    def listing(self) -> str:
        """For a message."""
        return f"It has: {', '.join(filter(None, self.names))}."

    def require(self, columns: Sequence[str]) -> None:
        if missing := [column for column in columns if column not in self]:
            raise UserError(f"{self.file}: it lacks the columns {', '.join(missing)}. {self.listing}")

    def batches(self, columns: Sequence[str]) -> Iterator[dict[str, Cells]]:
        self.require(columns)
        for column in columns:
            if self._keys.count(column_key(column)) > 1:
                raise UserError(f"{self.file}: it has two columns named {column}. Remove or rename one.")
        with reading(self.file, pa.ArrowInvalid):
            yield from self._batches({column: self._keys.index(column_key(column)) for column in columns})

    @abstractmethod
    def _batches(self, positions: dict[str, int]) -> Iterator[dict[str, Cells]]: ...


class ParquetTable(TableFile):
    def __init__(self, file: Path) -> None:
        with reading(file, pa.ArrowInvalid):
            super().__init__(file, pyarrow.parquet.read_schema(file).names)

    def _batches(self, positions: dict[str, int]) -> Iterator[dict[str, Cells]]:
        names = {column: self.names[position] for column, position in positions.items()}
        with pyarrow.parquet.ParquetFile(self.file, pre_buffer=False) as stored:
            for batch in stored.iter_batches(_BATCH_ROWS, columns=sorted(set(names.values())), use_threads=False):
                yield {column: _without_dictionary(batch[name]) for column, name in names.items()}


def _without_dictionary(cells: Cells) -> Cells:
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


class TextTable(TableFile):
    def __init__(self, file: Path, header: Header) -> None:
        super().__init__(file, header.names)
        self._header = header

    def _blocks(self) -> Iterator[bytes]:
        """The text below the header, in blocks of complete lines."""
        with open_unpacked(self.file) as stream:
            stream.seek(self._header.end)
            rest = b""
            while block := stream.read(_BATCH_BYTES):
                _check_size(self.file, stream.tell())
                block = rest + block
                cut = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
                if not cut and len(block) > _BATCH_BYTES:
                    raise UserError(f"{self.file}: a row is over 8 MiB long. The file is damaged: export it again.")
                yield block[:cut]
                rest = block[cut:]
            yield rest

    def _width(self, row: bytes) -> int | None:
        """The number of cells in a row, if it fits the header. A separator at the end of either is no column."""
        cells = split_row(row, self._header.separator)
        named = max(position for position, name in enumerate(self.names) if name) + 1
        fits = len(cells) >= named and not "".join(cells[named:])
        return len(cells) if fits else None

    def _ragged_row_error(self, row: Any, width: int) -> UserError:
        parts = row.text.split(",")
        if self._header.separator == "," and len(parts) >= 1.5 * width and "." not in row.text:
            return UserError(
                f"{self.file}: commas both separate its cells and mark its decimals, so the numbers cannot be told "
                "apart. Export it again with decimal points (in C#, CultureInfo.InvariantCulture) or with semicolons."
            )
        return UserError(
            f"{self.file}: the row {row.text[:80]!r} has {row.actual_columns} cells, not {width}. The file was "
            "cut short or has a stray row: restore it, or remove that row."
        )

    def _parse(self, block: bytes, width: int, positions: Collection[int]) -> Any:
        """An Arrow table of strings, whose columns are named by their positions."""
        separator = self._header.separator
        ragged = []

        def on_ragged(row: Any) -> str:
            if not row.text.strip(f' \t"{separator}'):
                return "skip"
            ragged.append(row)
            return "error"

        all_names = [str(position) for position in range(width)]
        types = {str(position): pa.string() for position in positions}
        try:
            return pyarrow.csv.read_csv(
                pa.py_buffer(block),
                pyarrow.csv.ReadOptions(column_names=all_names, use_threads=False, block_size=len(block) + 1),
                pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=on_ragged),
                pyarrow.csv.ConvertOptions(include_columns=list(types), column_types=types),
            )
        except pa.ArrowInvalid:
            if ragged:
                raise self._ragged_row_error(ragged[0], width) from None
            raise

    def _batches(self, positions: dict[str, int]) -> Iterator[dict[str, Cells]]:
        width = None
        bare_vectors = False  # cells such as (1.0, 2.0, 3.0), with no quotes to protect their commas
        for block in self._blocks():
            if width is None:
                block = _ROW_OF_UNITS.sub(b"", block, count=1)
            if not block or block.isspace():
                continue
            if width is None:
                first_row = block.lstrip(b"\r\n ")[:START_BYTES].splitlines()[0]
                quoted_width = self._width(first_row.translate(_BRACKETS_TO_QUOTES))
                bare_vectors = self._width(first_row) is None and quoted_width is not None
                width = self._width(first_row) or quoted_width or len(self.names)
            if bare_vectors:
                block = block.replace(b", (", b",(").translate(_BRACKETS_TO_QUOTES)
            table = self._parse(block, width, positions.values())
            yield _data_rows({column: table[str(position)].combine_chunks() for column, position in positions.items()})
        if width is None:
            raise UserError(f"{self.file}: it has a header but no rows. Export or download it again.")


def _data_rows(batch: dict[str, Cells]) -> dict[str, Cells]:
    """Trimmed cells, without empty rows, or the header that a logger writes again when it restarts."""
    batch = {column: pc.utf8_trim(cells, ' \t"\u00a0') for column, cells in batch.items()}
    filled = np.any([pc.binary_length(cells).to_numpy() > 0 for cells in batch.values()], axis=0)
    first_name, first_cells = next(iter(batch.items()))
    as_keys = pc.replace_substring(pc.utf8_lower(first_cells), " ", "_")
    is_header = pc.ends_with(as_keys, column_key(first_name)).to_numpy(zero_copy_only=False)
    is_data = filled & ~is_header
    if is_data.all():
        return batch
    return {column: cells.filter(is_data) for column, cells in batch.items()}


def open_table(file: Path, expected: Sequence[str], also_known: Collection[str] = ()) -> TableFile:
    """The names that may be there tell a text table's header from the rows around it."""
    with reading(file):
        _check_size(file, file.stat().st_size)
    if file.suffix.lower() == ".parquet":
        return ParquetTable(file)
    header = find_header(file, [*expected, *also_known]) or guess_header(file)
    if header is None:
        raise UserError(
            f"{file}: found no header row with the columns {', '.join(expected)}. It must be UTF-8 text, separated by "
            "commas, semicolons or tabs; for a table with other names, set source.columns."
        )
    return TextTable(file, header)
