"""A folder of outputs: how each is published in one step, and how it is known to be intact and current."""

import json
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from scanpath3d.pipeline.engine.files import files_below, read_note, write_json
from scanpath3d.pipeline.engine.log import log
from scanpath3d.pipeline.engine.receipts import FileRecord, Receipt, is_intact, looks_intact, record_of
from scanpath3d.pipeline.errors import UserError

FORMAT_VERSION = 2


@dataclass(frozen=True)
class BaseStore(ABC):
    root: Path

    @abstractmethod
    def outputs_present(self) -> list[str]:
        """The names in `root` that a run would write to."""

    @abstractmethod
    def written_by_format_1(self, file: Path) -> bool:
        """Whether a file in an output folder is the product's. Format 1's receipts did not list their files."""

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def format_file(self) -> Path:
        """It is what makes a folder a store."""
        return self.root / "store.json"

    def free_bytes(self) -> int:
        """On the store's disk, whether or not its folder exists yet."""
        existing = next(path for path in (self.root, *self.root.parents) if path.exists())
        return shutil.disk_usage(existing).free

    # Notes and receipts

    def note(self, step: str, name: str, kind: str = "done") -> Path:
        return self.root.joinpath(".state", step, f"{name}.{kind}.json")

    def read_note(self, step: str, name: str, kind: str = "done") -> dict[str, Any]:
        return read_note(self.note(step, name, kind))

    def receipt(self, step: str, name: str) -> Receipt | None:
        note = self.read_note(step, name)
        try:
            if "sizes" in note:
                return self._receipt_of_format_1(note)
            files = {path: FileRecord(*record) for path, record in note["files"].items()}
            return Receipt(note["fingerprint"], files, note["info"], note["damaged"])
        except (KeyError, TypeError):
            return None

    def _receipt_of_format_1(self, note: dict[str, Any]) -> Receipt:
        """Such a note holds the total size of each output."""
        files: dict[str, FileRecord] = {}
        damaged = None
        for output, size in note["sizes"].items():
            path = self.root / output
            written = [file for file in files_below(path) if file == path or self.written_by_format_1(file)]
            statuses = {self.relative(file): file.stat() for file in written}
            files |= {file: FileRecord(status.st_size, status.st_mtime_ns, None) for file, status in statuses.items()}
            if sum(status.st_size for status in statuses.values()) != size:
                damaged = output
                files.pop(output, None)
        return Receipt(note["fingerprint"], files, note["info"], damaged)

    def _write_receipt(self, step: str, name: str, receipt: Receipt) -> None:
        write_json(self.note(step, name), vars(receipt))

    def suspect_file(self, receipt: Receipt, read_if_modified: bool = False) -> str | None:
        """A file that is missing, has another size, or was found damaged before."""
        if receipt.damaged:
            record = receipt.files.get(receipt.damaged)
            if record is None or not is_intact(self.root / receipt.damaged, record):  # the user may have restored it
                return receipt.damaged
        suspects = (
            path
            for path, record in receipt.files.items()
            if not looks_intact(f"{self.root}/{path}", record, read_if_modified)
        )
        return next(suspects, None)

    def intact(self, step: str, name: str) -> Receipt | None:
        """The receipt of outputs that may be reused, whatever their fingerprint."""
        receipt = self.receipt(step, name)
        return receipt if receipt and receipt.fingerprint and not self.suspect_file(receipt) else None

    def damaged_path(self, receipt: Receipt) -> str | None:
        """Read the receipt's files until one proves damaged."""
        return next((path for path, record in receipt.files.items() if not is_intact(self.root / path, record)), None)

    def verify(self, step: str, name: str) -> Path | None:
        """Read all of a job's files. Returns one that is damaged, and marks it so that a run rebuilds the job."""
        receipt = self.receipt(step, name)
        if receipt and (path := self.damaged_path(receipt)):
            self._write_receipt(step, name, replace(receipt, damaged=path))
            return self.root / path
        return None

    def retract(self, step: str, name: str) -> None:
        """The job is no longer done, and nothing of it is reused. Its files stay until they are replaced."""
        if receipt := self.receipt(step, name):
            self._write_receipt(step, name, replace(receipt, fingerprint=""))

    # Publishing

    def new_scratch(self) -> Self:
        """An empty store on the same disk, to build outputs in."""
        return type(self)(self.root / ".staging" / uuid.uuid4().hex)

    def records(self, outputs: Collection[str]) -> dict[str, FileRecord]:
        """The size and checksum of every file of `outputs`, which are paths below this store."""
        files = [file for output in outputs for file in files_below(self.root / output)]
        return {self.relative(file): record_of(file) for file in files}

    def publish(self, scratch: Self, step: str, name: str, outputs: Collection[str], receipt: Receipt) -> None:
        """Move `outputs` in from `scratch`. Until all are in place, the job does not count as done."""
        earlier = self.receipt(step, name)
        ours = (earlier.files if earlier else {}) | receipt.files
        self._write_receipt(step, name, replace(receipt, fingerprint="", files=ours))
        for output in outputs:
            target, built = self.root / output, scratch.root / output
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.is_dir():  # folders cannot be swapped in one step; `_recover` undoes a swap that was cut short
                self._copy_users_files(target, built, ours, listed=earlier is not None)
                write_json(scratch.root / "replaced.json", output)
                target.rename(scratch.root / "replaced")
            built.replace(target)
            shutil.rmtree(scratch.root / "replaced", ignore_errors=True)
        self._write_receipt(step, name, receipt)
        self.note(step, name, "failed").unlink(missing_ok=True)
        shutil.rmtree(scratch.root, ignore_errors=True)

    def _copy_users_files(self, folder: Path, replacement: Path, ours: Collection[str], listed: bool) -> None:
        def is_ours(path: Path) -> bool:
            return self.relative(path) in ours or (not listed and path.is_file() and self.written_by_format_1(path))

        def ignore(parent: str, names: list[str]) -> list[str]:
            return [name for name in names if is_ours(Path(parent, name))]

        shutil.copytree(folder, replacement, symlinks=True, ignore=ignore, dirs_exist_ok=True)

    # The lock

    def check_format(self) -> None:
        file = self.format_file()
        if not file.exists():
            if clashes := self.outputs_present():
                raise UserError(f"{self.root} is not a store, yet holds `{clashes[0]}`. Set `store` to a new folder.")
            return
        version = read_note(file).get("format_version")
        if not isinstance(version, int):
            raise UserError(f'{file} is damaged. Restore it to {{"format_version": {FORMAT_VERSION}}}.')
        if version > FORMAT_VERSION:
            raise UserError(f"{file}: format {version} is newer than this release knows. Upgrade scanpath3d.")

    @contextmanager
    def locked(self) -> Iterator[bool]:
        """Be the store's only writer; gives whether it had to wait. The system frees the lock of a killed run."""
        from filelock import FileLock, Timeout

        self.check_format()
        try:
            self.root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"{self.root}: {error.strerror}. Set `store` to a folder that can be written.") from None
        lock = FileLock(self.root / ".lock", is_singleton=True)
        waited = False
        try:
            lock.acquire(blocking=False)
        except Timeout:
            waited = True
            log.warning(f"Another run is using {self.root}. Waiting for it to end.")
            lock.acquire()
        try:
            if lock.lock_counter == 1:
                self._recover()
                self._migrate()
            yield waited
        finally:
            lock.release()

    def _migrate(self) -> None:
        """Rewrite format 1's receipts with their lists of files. No output changes."""
        file = self.format_file()
        earlier = read_note(file).get("format_version")
        write_json(file, {"format_version": FORMAT_VERSION})
        if earlier != 1:
            return
        for note in self.root.glob(".state/*/*.done.json"):
            step, name = note.parent.name, note.name.removesuffix(".done.json")
            if receipt := self.intact(step, name):
                self._write_receipt(step, name, receipt)

    def _recover(self) -> None:
        for old in self.root.glob(".staging/*/replaced"):
            target = self.root / json.loads(old.with_suffix(".json").read_bytes())
            if not target.exists():
                old.rename(target)
        shutil.rmtree(self.root / ".staging", ignore_errors=True)
