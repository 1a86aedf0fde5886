"""The store: where each output lives, how it is published, and how it is known to be whole and current."""

import hashlib
import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISREG
from typing import Any

from pipeline.errors import UserError

FORMAT_VERSION = 1
Info = dict[str, Any]

_OUTPUTS = ["recordings", "gaze_points", "fixations", "windows.parquet", "frames", "features", "models"]
_OUTPUTS += ["predictions", "report", "downloads", "simulated", "object_models"]


def digest(*parts: object) -> str:
    """A fingerprint of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def signature(files: Iterable[Path | None]) -> list[tuple[str, int, int]]:
    """What stands for the user's files in a fingerprint: name, size and modification time of those that exist."""
    found = []
    for file in filter(None, files):
        with suppress(FileNotFoundError, NotADirectoryError):
            if S_ISREG((status := file.stat()).st_mode):
                found.append((file.name, status.st_size, status.st_mtime_ns))
    return found


def size_of(path: Path) -> int:
    """Bytes in a file or below a folder; 0 where there is none."""
    if not path.is_dir():
        return path.stat().st_size if path.exists() else 0
    with os.scandir(path) as entries:  # file managers leave hidden files behind
        return sum(
            size_of(Path(entry)) if entry.is_dir() else entry.stat().st_size
            for entry in entries
            if not entry.name.startswith(".")
        )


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
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1) + "\n")


@dataclass(frozen=True)
class Receipt:
    """Proof of finished work: its fingerprint, the bytes of each output, and figures about it."""

    fingerprint: str
    sizes: dict[str, int]
    info: Info


@dataclass(frozen=True)
class Store:
    root: Path

    def recording(self, name: str) -> Path:
        return self.root / "recordings" / name

    def gaze_points(self, name: str) -> Path:
        return self.root / "gaze_points" / f"{name}.parquet"

    def fixations(self, name: str) -> Path:
        return self.root / "fixations" / f"{name}.parquet"

    def windows(self) -> Path:
        return self.root / "windows.parquet"

    def frames(self, name: str) -> Path:
        return self.root / "frames" / f"{name}.zarr"

    def features(self, name: str) -> Path:
        return self.root / "features" / f"{name}.zarr"

    def model(self, name: str) -> Path:
        return self.root / "models" / name

    def checkpoint(self, fingerprint: str) -> Path:
        return self.root / ".checkpoints" / f"{fingerprint}.pt"

    def predictions(self, name: str) -> Path:
        return self.root / "predictions" / f"{name}.parquet"

    def report(self) -> Path:
        return self.root / "report"

    def simulated(self, name: str) -> Path:
        return self.root / "simulated" / name

    def object_models(self) -> Path:
        return self.root / "object_models"

    def groundtruth(self, name: str) -> Path:
        return self.root / "downloads" / name / "groundtruth"

    def video_head(self, name: str) -> Path:
        return self.root / "downloads" / name / "calibration.head"

    def video(self, name: str) -> Path:
        return self.root / "downloads" / name / "video.vrs"

    def partial(self, name: str, checksum: str) -> Path:
        return self.root / "downloads" / ".partial" / f"{name}.{checksum}"

    def note(self, step: str, name: str, kind: str = "done") -> Path:
        return self.root.joinpath(".state", step, f"{name}.{kind}.json")

    def read_note(self, step: str, name: str, kind: str = "done") -> Info:
        try:
            return dict(json.loads(self.note(step, name, kind).read_bytes()))
        except (FileNotFoundError, ValueError):  # a damaged note means that the work is done again
            return {}

    def receipt(self, step: str, name: str) -> Receipt | None:
        note = self.read_note(step, name)
        return Receipt(**note) if note else None

    def holds(self, receipt: Receipt) -> bool:
        """Does every output still have the size that it was published with?"""
        return all(size_of(self.root / path) == size for path, size in receipt.sizes.items())

    def whole(self, step: str, name: str) -> Receipt | None:
        receipt = self.receipt(step, name)
        return receipt if receipt and self.holds(receipt) else None

    def new_stage(self) -> "Store":
        """An empty scratch store on the same disk, to build outputs in."""
        return Store(self.root / ".staging" / uuid.uuid4().hex)

    def publish(self, stage: "Store", step: str, name: str, fingerprint: str, paths: list[Path], info: Info) -> None:
        """Move `paths` in from their twins under `stage`. The receipt goes first and comes back last."""
        outputs = [path.relative_to(self.root).as_posix() for path in paths]
        sizes = {output: size_of(stage.root / output) for output in outputs}
        (note := self.note(step, name)).unlink(missing_ok=True)
        for output in outputs:
            target = self.root / output
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.is_dir():  # folders cannot be swapped in one step; `_recover` undoes a swap that was cut short
                write_json(stage.root / "replaced.json", output)
                target.rename(stage.root / "replaced")
            (stage.root / output).replace(target)
            shutil.rmtree(stage.root / "replaced", ignore_errors=True)
        write_json(note, vars(Receipt(fingerprint, sizes, info)))
        self.note(step, name, "failed").unlink(missing_ok=True)
        shutil.rmtree(stage.root, ignore_errors=True)

    def check_format(self) -> None:
        file = self.root / "store.json"
        if not file.exists():
            if clashes := [name for name in _OUTPUTS if (self.root / name).exists()]:
                raise UserError(f"{self.root} is not a store, yet holds `{clashes[0]}`. Set `store` to a new folder.")
            return
        try:
            version = json.loads(file.read_bytes())["format_version"]
        except (ValueError, KeyError):
            raise UserError(f'{file} is damaged. Restore it to {{"format_version": {FORMAT_VERSION}}}.') from None
        if version != FORMAT_VERSION:
            raise UserError(f"{file}: format {version} is newer than this release knows. Upgrade scanpath3d.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the store's only writer. Re-entrant; the operating system frees the lock of a killed run."""
        from filelock import FileLock, Timeout

        self.check_format()
        try:
            self.root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"{self.root}: {error.strerror}. Set `store` to a folder that can be written.") from None
        lock = FileLock(self.root / ".lock", is_singleton=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            print(f"Another run is using {self.root}. Waiting for it to end.", file=sys.stderr)
            lock.acquire()
        try:
            if lock.lock_counter == 1:
                self._recover()
            yield
        finally:
            lock.release()

    def _recover(self) -> None:
        if not (self.root / "store.json").exists():
            write_json(self.root / "store.json", {"format_version": FORMAT_VERSION})
        for old in self.root.glob(".staging/*/replaced"):
            target = self.root / json.loads(old.with_suffix(".json").read_bytes())
            if not target.exists():
                old.rename(target)
        shutil.rmtree(self.root / ".staging", ignore_errors=True)
