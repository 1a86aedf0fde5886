"""What stands for the user's files in fingerprints: their content, read once for each change."""

import hashlib
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scanpath3d.pipeline.engine.files import read_note, write_json

Label = tuple[str, int, int | str]  # name, bytes, and modification time or content hash

_READERS = 4
_SAMPLES = 256
_SAMPLE_BYTES = 2**16


def _hash(file: Path, size: int, sampled: bool) -> str:
    with file.open("rb") as stream:
        if not sampled or size <= 4 * _SAMPLES * _SAMPLE_BYTES:
            return hashlib.file_digest(stream, "sha1").hexdigest()
        offsets = [(size - _SAMPLE_BYTES) * index // (_SAMPLES - 1) for index in range(_SAMPLES)]
        samples = [os.pread(stream.fileno(), _SAMPLE_BYTES, offset) for offset in offsets]
    return hashlib.sha1(b"".join([str(size).encode(), *samples])).hexdigest()


class FileIdentities:
    """Each content keeps the label under which the store first saw it, however its file is touched or copied.

    A label is a name, a size and a modification time, as in format 1, so the fingerprints of those stores still hold.
    """

    def __init__(self, note: Path, sampled_suffixes: tuple[str, ...] = ()) -> None:
        """Large files with `sampled_suffixes` are known by 16 MiB spread over them, and not by every byte."""
        self._note = note
        self._sampled_suffixes = sampled_suffixes
        known = read_note(note)
        self._hashes: dict[str, tuple[str, str]] = known.get("hashes", {})  # path -> (status when read, hash)
        self._labels: dict[str, Label] = {key: tuple(label) for key, label in known.get("labels", {}).items()}
        self._taken = {(key.partition("/")[0], label) for key, label in self._labels.items()}
        self._changed = False
        self._looked_at: dict[Path, tuple[str, os.stat_result] | None] = {}

    def _look_at(self, file: Path) -> tuple[str, os.stat_result] | None:
        if not file.is_file():
            return None
        status = file.stat()
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        known_stamp, content = self._hashes.get(str(file), ("", ""))
        if stamp != known_stamp:
            content = _hash(file, status.st_size, file.suffix.lower() in self._sampled_suffixes)
            self._hashes[str(file)] = stamp, content
            self._changed = True
        return content, status

    def read_new(self, files: Iterable[Path | None]) -> None:
        """Hash side by side those files that the store has never seen."""
        new = [file for file in dict.fromkeys(files) if file and str(file) not in self._hashes]
        with ThreadPoolExecutor(_READERS) as threads:
            self._looked_at |= dict(zip(new, threads.map(self._look_at, new), strict=True))

    def _existing(self, files: Iterable[Path | None]) -> Iterable[tuple[Path, str, os.stat_result]]:
        """A file is looked at once, so that all the stages of a run agree on it."""
        for file in filter(None, files):
            if file not in self._looked_at:
                self._looked_at[file] = self._look_at(file)
            if found := self._looked_at[file]:
                yield file, *found

    def hashes(self, files: Iterable[Path | None]) -> list[str]:
        """Of those files that exist. Names and dates play no part."""
        return [content for _, content, _ in self._existing(files)]

    def labels(self, files: Iterable[Path | None], owner: str = "") -> list[Label]:
        """Of those files that exist. `owner` tells apart copies that belong to different sequences."""
        labels = []
        for file, content, status in self._existing(files):
            key = f"{owner}/{file.name}/{content}"
            if key not in self._labels:
                label: Label = (file.name, status.st_size, status.st_mtime_ns)
                if (owner, label) in self._taken:  # other content had the same name, size and date
                    label = (file.name, status.st_size, content)
                self._labels[key] = label
                self._taken.add((owner, label))
                self._changed = True
            labels.append(self._labels[key])
        return labels

    def save(self) -> None:
        if self._changed:
            write_json(self._note, {"hashes": self._hashes, "labels": self._labels})
            self._changed = False
