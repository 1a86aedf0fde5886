"""Units of work, and their state in the store."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from pipeline.errors import UserError
from pipeline.settings import Settings
from pipeline.store import Info, Store, digest

State = Literal["done", "to do", "stale", "damaged", "failed"]


@dataclass(frozen=True)
class Step:
    asset: str
    builder: str  # "module:function", called with `settings`, a scratch store `out`, and the job's arguments
    needs: tuple[str, ...] = ()  # the steps whose outputs it reads
    load: Literal["network", "cpu", "torch"] = "cpu"
    version: int = 1  # raise it when the same input would give another output, beyond rounding and random draws


@dataclass(frozen=True)
class Job:
    step: str
    name: str
    fingerprint: str
    outputs: list[Path]
    arguments: dict[str, Any] = field(default_factory=dict)


class Ledger:
    """A snapshot: make a new one after work is published. A subclass's `_<step>` lists the jobs of a step."""

    STEPS: ClassVar[dict[str, Step]]

    def __init__(self, settings: Settings) -> None:
        self.settings, self.store = settings, Store(settings.store)
        self._jobs: dict[str, dict[str, Job]] = {}

    def job(self, step: str, name: str, outputs: list[Path], inputs: object, /, **arguments: Any) -> Job:
        return Job(step, name, digest(step, self.STEPS[step].version, inputs), outputs, arguments)

    def jobs(self, step: str) -> dict[str, Job]:
        if step not in self._jobs:
            self._jobs[step] = {job.name: job for job in getattr(self, f"_{step}")()}
        return self._jobs[step]

    def fingerprints(self, step: str) -> dict[str, str]:
        return {name: job.fingerprint for name, job in self.jobs(step).items()}

    def info(self, job: Job) -> Info:
        """The figures that the job reported; empty unless they are current."""
        receipt = self.store.receipt(job.step, job.name)
        return receipt.info if receipt and receipt.fingerprint == job.fingerprint else {}

    def state(self, job: Job) -> State:
        receipt = self.store.receipt(job.step, job.name)
        current = receipt is not None and receipt.fingerprint == job.fingerprint
        if receipt and current and self.store.holds(receipt):
            return "done"
        if self.store.read_note(job.step, job.name, "failed").get("fingerprint") == job.fingerprint:
            return "failed"
        return "damaged" if current else "stale" if receipt else "to do"

    def pending(self, step: str) -> list[Job]:
        return [job for job in self.jobs(step).values() if self.state(job) != "done"]

    def require(self, asset: str, steps: tuple[str, ...], target: str | None = None) -> None:
        """Stop unless `steps` are done. The message gives the command that brings `target` up to date."""
        for step in steps:
            if pending := self.pending(step):
                words = {"to do": "missing", "failed": "missing after a failure"}
                state = self.state(pending[0])
                file = [str(self.settings.file)] if self.settings.file else []
                command = shlex.join(["scanpath3d", "run", *file, "--select", f"*{target or asset}"])
                raise UserError(
                    f"{asset} needs {self.STEPS[step].asset}, but {len(pending)} of them are not ready "
                    f"({pending[0].name} is {words.get(state, state)}). Run: {command}"
                )
