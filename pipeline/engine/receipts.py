"""Proof of finished work: which files it wrote, and how to tell that they are still intact."""

import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

_BLOCK_BYTES = 2**20


class FileRecord(NamedTuple):
    size: int
    modified_ns: int
    checksum: int | None  # CRC-32. Format 1 has none


@dataclass(frozen=True)
class Receipt:
    fingerprint: str
    files: dict[str, FileRecord]  # by path below the store
    info: dict[str, Any]  # the job's summary
    damaged: str | None = None  # a path that was found damaged


def checksum(file: Path) -> int:
    value = 0
    with file.open("rb", buffering=0) as stream:
        while block := stream.read(_BLOCK_BYTES):
            value = zlib.crc32(block, value)
    return value


def record_of(file: Path) -> FileRecord:
    status = file.stat()
    return FileRecord(status.st_size, status.st_mtime_ns, checksum(file))


def _opens(file: Path) -> bool:
    """The best that can be said of a file with no checksum: tables parse, and weights are finite."""
    import numpy as np
    import pyarrow
    import pyarrow.parquet
    import safetensors.numpy

    try:
        if file.suffix == ".parquet":
            pyarrow.parquet.ParquetFile(file).read(use_threads=False)
        if file.suffix == ".safetensors":
            return all(np.isfinite(weights).all() for weights in safetensors.numpy.load_file(file).values())
    except (OSError, pyarrow.ArrowException, safetensors.SafetensorError):
        return False
    return True


def is_intact(file: Path, record: FileRecord) -> bool:
    """Reads the whole file."""
    if not file.is_file():
        return False
    return _opens(file) if record.checksum is None else checksum(file) == record.checksum


def looks_intact(file: str, record: FileRecord, read_if_modified: bool) -> bool:
    """By its size. A run with nothing to do calls this for every file, so it takes a plain string."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError):
        return False
    if status.st_size != record.size:
        return False
    if read_if_modified and status.st_mtime_ns != record.modified_ns:
        return is_intact(Path(file), record)
    return True
