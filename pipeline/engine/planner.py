"""The jobs of each step, and the state of each in the store."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from scanpath3d.pipeline.engine.files import digest
from scanpath3d.pipeline.engine.jobs import Bytes, Job, Stage, Step, Summary
from scanpath3d.pipeline.engine.receipts import Receipt
from scanpath3d.pipeline.engine.store import BaseStore
from scanpath3d.pipeline.settings import Settings

State = Literal["done", "to do", "stale", "damaged", "failed"]


class Planner[StoreT: BaseStore](ABC):
    """A snapshot of the store: take `renewed` after work is published."""

    def __init__(self, settings: Settings, store: StoreT) -> None:
        self.settings = settings
        self.store = store
        self._jobs: dict[str, dict[str, Job[Any]]] = {}
        self._receipts: dict[tuple[str, str], Receipt | None] = {}
        self._summaries: dict[str, dict[str, Any]] = {}
        self._suspects: dict[tuple[str, str], str | None] = {}

    @abstractmethod
    def renewed(self) -> Self:
        """The same plan, with nothing yet read from the store."""

    @abstractmethod
    def remember(self) -> None:
        """Write down what planning has learned. Only the holder of the store's lock calls it."""

    @abstractmethod
    def advice_after(self, failed: Iterable[str]) -> str | None:
        """How to go on without the subjects that have failed, if there is a way."""

    def __getstate__(self) -> dict[str, Any]:
        """A worker lists the few jobs that it asks about again."""
        return vars(self) | {"_jobs": {}, "_receipts": {}, "_summaries": {}, "_suspects": {}}

    def steps(self, stages: Iterable[Stage[Any]]) -> list[Step[Any]]:
        return [step for stage in stages for step in stage.steps(self)]

    def list_jobs[S: Summary](self, step: Step[S]) -> dict[str, Job[S]]:
        return {job.name: job for job in step.list_jobs(self)}

    def jobs[S: Summary](self, step: Step[S]) -> dict[str, Job[S]]:
        if step.name not in self._jobs:
            self._jobs[step.name] = self.list_jobs(step)
        return self._jobs[step.name]

    def all_jobs(self, steps: Iterable[Step[Any]]) -> list[Job[Any]]:
        return [job for step in steps for job in self.jobs(step).values()]

    def fingerprints(self, step: Step[Any]) -> dict[str, str]:
        return {name: job.fingerprint for name, job in self.jobs(step).items()}

    def data_version(self, stage: Stage[Any]) -> str:
        """It changes exactly when the stage's outputs do."""
        steps = stage.output_steps
        receipts = map(self.receipt, self.all_jobs(steps))
        checksums = [[record.checksum for record in receipt.files.values()] for receipt in receipts if receipt]
        return digest([self.fingerprints(step) for step in steps], checksums)

    def last_receipt(self, job: Job[Any]) -> Receipt | None:
        """Whatever its fingerprint."""
        key = job.step.name, job.name
        if key not in self._receipts:
            self._receipts[key] = self.store.receipt(*key)
        return self._receipts[key]

    def receipt(self, job: Job[Any]) -> Receipt | None:
        """None unless the job has been done with this fingerprint."""
        receipt = self.last_receipt(job)
        if receipt is None or receipt.fingerprint != job.fingerprint:
            return None
        return None if job.step.outdated and job.step.outdated(self, job) else receipt

    def summary[S: Summary](self, job: Job[S]) -> S | None:
        receipt = self.receipt(job)
        return job.step.summary.model_validate(receipt.info) if receipt else None

    def summaries[S: Summary](self, step: Step[S]) -> dict[str, S]:
        """Of those jobs that have been done."""
        if step.name not in self._summaries:
            done = {name: summary for name, job in self.jobs(step).items() if (summary := self.summary(job))}
            self._summaries[step.name] = done
        return self._summaries[step.name]

    def damaged_file(self, job: Job[Any]) -> Path | None:
        """A quick look: tables and weights are read only if they were modified, and bulky files never."""
        key = job.step.name, job.name
        if key not in self._suspects:
            receipt = self.receipt(job)
            self._suspects[key] = self.store.suspect_file(receipt, not job.step.bulky) if receipt else None
        path = self._suspects[key]
        return self.store.root / path if path else None

    def failure(self, job: Job[Any]) -> str | None:
        note = self.store.read_note(job.step.name, job.name, "failed")
        return note["cause"] if note.get("fingerprint") == job.fingerprint else None

    def state(self, job: Job[Any]) -> State:
        if self.receipt(job) and not self.damaged_file(job):
            return "done"
        if self.failure(job):
            return "failed"
        if self.receipt(job):
            return "damaged"
        earlier = self.last_receipt(job)
        return "stale" if earlier and earlier.fingerprint else "to do"

    def cause(self, job: Job[Any]) -> str | None:
        """Why a job has failed or is damaged."""
        match self.state(job):
            case "failed":
                return self.failure(job)
            case "damaged":
                return f"{self.damaged_file(job)} is damaged or missing; a run rebuilds it"
        return None

    def pending[S: Summary](self, step: Step[S]) -> list[Job[S]]:
        return [job for job in self.jobs(step).values() if self.state(job) != "done"]

    def bytes_needed(self, stages: Iterable[Stage[Any]]) -> Bytes:
        """What is yet to be downloaded and stored for these stages."""
        needs = [step.bytes_needed(self, self.pending(step)) for step in self.steps(stages) if step.bytes_needed]
        return Bytes(sum(need.download for need in needs), sum(need.store for need in needs))
