"""Find the header of a text table. This loads no numerical library, so that listing recordings stays quick."""

import csv
import gzip
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedIOBase
from itertools import accumulate
from pathlib import Path

from scanpath3d.pipeline.errors import UserError

START_BYTES = 2**16  # the header must lie within this much of the start
_TITLE_ROWS = 50
_SEPARATORS = ",;\t| "


@dataclass(frozen=True)
class Header:
    names: list[str]  # as written, without quotes and padding
    separator: str
    end: int  # the offset of the byte after it


def column_key(name: str) -> str:
    """Two names with one key are the same column."""
    return name.strip().strip('"').lower().replace(" ", "_")


@contextmanager
def reading(file: Path, *library_errors: type[Exception]) -> Iterator[None]:
    """Within the block, a missing or damaged file is the user's error."""
    damage: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error, csv.Error, *library_errors)
    try:
        yield
    except FileNotFoundError:
        raise UserError(f"{file} is missing. Restore it, or download it again.") from None
    except damage as error:
        raise UserError(f"{file} is damaged or cut short ({error}). Export or download it again.") from None


def open_unpacked(file: Path) -> BufferedIOBase:
    return gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb")


def first_lines(file: Path) -> list[bytes]:
    """The lines of the file's start, with their ends. The last may be cut."""
    with reading(file), open_unpacked(file) as stream:
        return stream.read(START_BYTES).splitlines(keepends=True)


def split_row(line: bytes, separator: str) -> list[str]:
    text = line.decode("utf-8-sig", errors="replace").replace("\0", "?")
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip().strip('"') for cell in cells]


def find_header(file: Path, expected: Collection[str]) -> Header | None:
    """The first row that has the most of the expected names. Titles and empty rows may stand above it."""
    keys = {column_key(name) for name in expected}
    best, best_count = None, 0
    end = 0
    for line in first_lines(file):
        end += len(line)
        text = column_key(line.decode(errors="replace"))
        if sum(key in text for key in keys) <= best_count:  # far quicker than splitting the row
            continue
        for separator in _SEPARATORS:
            names = split_row(line, separator)
            count = len(keys & {column_key(name) for name in names})
            if count > best_count:
                best, best_count = Header(names, separator, end), count
        if best_count == len(keys):
            break
    return best


def guess_header(file: Path) -> Header | None:
    """For a table whose names are not known: the widest of its first rows that holds no number."""
    lines = first_lines(file)[:_TITLE_ROWS]
    if any(b"\0" in line for line in lines):  # not UTF-8 text
        return None
    headers = []
    for line, end in zip(lines, accumulate(map(len, lines)), strict=True):
        for separator in _SEPARATORS.strip(" "):
            names = split_row(line, separator)
            if not any(re.match(r"[-+(]?\d", name) for name in names):
                headers.append(Header(names, separator, end))
    widest = max(headers, key=lambda header: len(set(header.names)), default=None)
    return widest if widest and len(set(widest.names)) > 2 else None
