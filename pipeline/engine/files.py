"""Fingerprints of values, and files that are written in one step."""

import hashlib
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def digest(*parts: object) -> str:
    """A fingerprint of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def files_below(path: Path) -> list[Path]:
    """The file itself, or every file below a folder. Empty where there is neither."""
    if path.is_file():
        return [path]
    return sorted(found for found in path.rglob("*") if found.is_file())


def size_of(path: Path) -> int:
    """Bytes in a file or below a folder."""
    return sum(file.stat().st_size for file in files_below(path))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that becomes the file `path` in one step if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    """A file that already holds the value is left untouched."""
    content = (json.dumps(value, indent=1) + "\n").encode()
    if path.is_file() and path.read_bytes() == content:
        return
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def read_note(path: Path) -> dict[str, Any]:
    """A JSON object that the engine wrote. A missing or damaged one is empty, so that its work is done again."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}
