"""List the files below a folder of recordings, and name the recordings there."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from scanpath3d.pipeline.engine.log import log
from scanpath3d.pipeline.errors import some_of
from scanpath3d.pipeline.recordings.sources.source import HIDDEN, OwnRecordings, children

_NAMES_SHOWN = 10


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(HIDDEN) for part in path.parts)


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Links to folders are followed, unless they lead back to one `above`.

    A folder that may not be opened, such as a disk's `lost+found`, is given like a file, to be listed as passed over.
    """
    real = folder.resolve()
    if real in above:
        return
    for path in children(folder):
        if path.is_dir() and os.access(path, os.R_OK | os.X_OK):
            yield from _walk(path, above | {real})
        else:
            yield path


def visible_files(folder: Path, pattern: str | None = None) -> list[Path]:
    """Those in or below `folder` that are not hidden, in order. With a glob `pattern`, only those that match it."""
    if pattern is None:
        return sorted(_walk(folder, frozenset()))
    return sorted(path for path in folder.glob(pattern) if path.is_file() and not _is_hidden(path.relative_to(folder)))


def list_passed_over(folder: Path, paths: Collection[Path], reason: str) -> None:
    if paths:
        names = sorted(str(path.relative_to(folder)) for path in paths)
        log.warning(f"Passed over in {folder}, {reason}: {some_of(names, _NAMES_SHOWN)}.")


def name_and_person(source: OwnRecordings, parts: Sequence[str]) -> tuple[str, str]:
    """For the recording at these parts of a path below the source's. Its first folder is its person, by default."""
    name = "_".join(parts)
    return name, source.person_in(name) if source.person else parts[0]
