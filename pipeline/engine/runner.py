"""Bring stages up to date. Workers build in scratch folders; only the holder of the store's lock publishes."""

import shutil
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from scanpath3d.pipeline.engine import workers
from scanpath3d.pipeline.engine.files import write_json
from scanpath3d.pipeline.engine.jobs import Job, Stage, Step, Summary
from scanpath3d.pipeline.engine.log import LogRelay, log, logging_to_file, progress
from scanpath3d.pipeline.engine.planner import Planner
from scanpath3d.pipeline.engine.readiness import remember_settings, require
from scanpath3d.pipeline.engine.receipts import Receipt
from scanpath3d.pipeline.engine.store import BaseStore
from scanpath3d.pipeline.errors import UserError, gigabytes, some_of

_LOG_FILE = "log.jsonl"
_POLL_S = 0.5


def _build(work: Callable[[Any], Summary], scratch: BaseStore, outputs: list[str], fingerprint: str) -> Receipt:
    """Do one job, in a worker."""
    with logging_to_file(scratch.root / _LOG_FILE):
        summary = work(scratch)
    return Receipt(fingerprint, scratch.records(outputs), summary.model_dump(mode="json"))


@dataclass(frozen=True)
class _Running:
    job: Job[Any]
    scratch: BaseStore
    outputs: list[str]
    log: LogRelay


def _failure_message(stage: Stage[Any], failures: dict[str, str], advice: str | None) -> str:
    """Subjects that failed for the same cause share a line, which names the first one's file."""
    subjects: dict[str, list[str]] = {}
    for subject, cause in sorted(failures.items()):
        without_file = cause.split(": ", 1)[-1] if cause.startswith("/") else cause
        subjects.setdefault(without_file, []).append(subject)
    lines = [f"{stage.name} failed:"]
    lines += [f"  {some_of(names)}: {failures[names[0]]}" for names in subjects.values()]
    if advice:
        lines.append(f"The others are done and kept. {advice}")
    return "\n".join(lines)


class Run[P: Planner[Any]]:
    """One pass over the selected `stages`. Hold the store's lock for all of it."""

    def __init__(self, plan: P, stages: Sequence[Stage[Any]], redo: Collection[str] = ()) -> None:
        """`redo` names subjects whose jobs are done again, current or not."""
        self.plan = plan  # renewed whenever work is published
        self.stages = stages
        self._redo = redo
        self._verified: set[str] = set()  # stages whose outputs this run has read in full

    def materialize(self, stage: Stage[Any], force: bool = False) -> int:
        """Do what is not yet done of `stage`, or all of it with `force`. Returns how many of its jobs were done."""
        require(self.plan, stage.inputs, stage.name, stage.name, verify=False)
        computed = 0
        failures: dict[str, str] = {}  # subject -> cause
        for step in stage.steps(self.plan):
            jobs = [job for job in self._jobs_to_do(step, force) if job.subject not in failures]
            failed = self._do(stage, step, jobs) if jobs else {}
            failures |= failed
            computed += len(jobs) if step is stage.step else 0
            self._when_done(step)
            if failed and step.stops_stage:
                break
        self.plan.remember()
        if failures:
            advice = self.plan.advice_after(failures) if self.plan.summaries(stage.step) else None
            raise UserError(_failure_message(stage, failures, advice))
        remember_settings(self.plan, stage)
        return computed

    def _jobs_to_do(self, step: Step[Any], force: bool) -> list[Job[Any]]:
        again = [job for job in self.plan.jobs(step).values() if force or job.subject in self._redo]
        for job in again:
            self.plan.store.retract(step.name, job.name)
        if again:
            self.plan = self.plan.renewed()
        return self.plan.pending(step)

    def _when_done(self, step: Step[Any]) -> None:
        done = [job for job in self.plan.jobs(step).values() if self.plan.state(job) == "done"]
        if not done:
            return
        if step.when_done:
            for job in done:
                step.when_done(self.plan, job)
        for message in step.warnings(self.plan):
            log.warning(message)

    def _check_disk(self) -> None:
        root = self.plan.store.root
        needed = self.plan.bytes_needed(self.stages).store
        free = self.plan.store.free_bytes()
        if needed > free:
            raise UserError(
                f"This run needs about {gigabytes(needed)} more in {root}, and the disk has {gigabytes(free)} free. "
                "Free some space, move `store`, or choose fewer sequences."
            )

    def _do(self, stage: Stage[Any], step: Step[Any], jobs: list[Job[Any]]) -> dict[str, str]:
        """Run every job, whatever happens to the others. Returns subject -> cause for those that failed."""
        unverified = [earlier for earlier in stage.inputs if earlier.name not in self._verified]
        require(self.plan, unverified, stage.name, stage.name)
        self._verified |= {earlier.name for earlier in unverified}
        self._check_disk()
        self.plan.remember()

        load = step.load(self.plan) if callable(step.load) else step.load
        waiting = iter(jobs)
        failures = {}
        running: dict[Future[workers.Outcome[Receipt]], _Running] = {}
        with (
            workers.executor(self.plan.settings, load, len(jobs)) as (submit, at_once),
            progress(step.name, len(jobs), "jobs") as advance,
        ):
            while True:
                for job in islice(waiting, at_once - len(running)):
                    started = self._prepare(job)
                    build = partial(_build, job.work, started.scratch, started.outputs, job.fingerprint)
                    running[submit(build)] = started
                if not running:
                    break
                finished = wait(running, _POLL_S, FIRST_COMPLETED).done
                for started in running.values():
                    started.log.relay()
                for future in finished:
                    started = running.pop(future)
                    if cause := self._finish(started, future):
                        failures[started.job.subject] = cause
                    advance(1)
        self.plan = self.plan.renewed()
        return failures

    def _prepare(self, job: Job[Any]) -> _Running:
        scratch = self.plan.store.new_scratch()
        scratch.root.mkdir(parents=True)
        outputs = [self.plan.store.relative(path) for path in job.outputs]
        for output in outputs:
            (scratch.root / output).parent.mkdir(parents=True, exist_ok=True)
        return _Running(job, scratch, outputs, LogRelay(scratch.root / _LOG_FILE))

    def _finish(self, started: _Running, future: Future[workers.Outcome[Receipt]]) -> str | None:
        """Publish a job's outputs, or record and return the cause of its failure."""
        store, job = self.plan.store, started.job
        outcome = workers.Failed(repr(future.exception())) if future.exception() else future.result()
        if isinstance(outcome, workers.Failed):
            shutil.rmtree(started.scratch.root, ignore_errors=True)
            note = {"fingerprint": job.fingerprint, "cause": outcome.cause}
            write_json(store.note(job.step.name, job.name, "failed"), note)
            return outcome.cause
        store.publish(started.scratch, job.step.name, job.name, started.outputs, outcome)
        return None
