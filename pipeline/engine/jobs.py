"""How a stage describes its work to the engine."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from scanpath3d.pipeline.engine.files import digest


class Summary(BaseModel):
    """The figures that a job reports. They are kept in its receipt, so a field that is added needs a default."""

    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="constants")

    def counts(self) -> dict[str, int]:
        """Those figures that add up over the jobs of a stage."""
        return {}


@dataclass(frozen=True)
class Job[S: Summary]:
    """One unit of work. It is done while the store has a receipt with its fingerprint, and its outputs are intact."""

    step: "Step[S]"
    name: str
    fingerprint: str
    outputs: list[Path]  # files or folders in the store
    work: Callable[[Any], S]  # writes the outputs into the scratch store that it is given, in another process
    subject: str  # the sequence or method that it belongs to, as the user names it


@dataclass(frozen=True)
class Bytes:
    download: int = 0
    store: int = 0  # at the peak


@dataclass(frozen=True, eq=False)
class Step[S: Summary]:
    """A kind of job. Its functions take the plan."""

    name: str
    summary: type[S]
    list_jobs: Callable[[Any], Iterable[Job[S]]]
    load: Literal["network", "cpu", "torch"] | Callable[[Any], Literal["network", "cpu", "torch"]] = "cpu"
    version: int = 1  # raise it when the same input would give another output, beyond rounding and random draws
    bulky: bool = False  # its outputs are too large to verify whenever they are read; `status --verify` does it
    stops_stage: bool = False  # after a failure, later steps do nothing, even for other subjects
    bytes_needed: Callable[[Any, list[Job[Any]]], Bytes] | None = None  # by these pending jobs
    # Must a finished job be done again under the same fingerprint? Later stages then stay current.
    outdated: Callable[[Any, Job[Any]], bool] | None = None
    when_done: Callable[[Any, Job[Any]], None] | None = None  # called for each finished job, in every run
    warnings: Callable[[Any], Iterable[str]] = lambda plan: ()  # logged in every run, once any of its jobs is done

    def job(
        self, name: str, inputs: object, outputs: list[Path], work: Callable[[Any], S], subject: str | None = None
    ) -> Job[S]:
        """`inputs` is all that the outputs depend on, as JSON-like values."""
        return Job(self, name, digest(self.name, self.version, inputs), outputs, work, subject or name)


@dataclass(frozen=True, eq=False)
class Stage[S: Summary]:
    """One asset. Its functions take the plan."""

    step: Step[S]  # makes its outputs
    inputs: tuple["Stage[Any]", ...] = ()  # every stage whose outputs it reads
    settings: tuple[str, ...] = ()  # the sections or keys that it reads, to name one that differs from a past run's
    preparation: Callable[[Any], Sequence[Step[Any]]] = lambda plan: ()  # steps that come before `step`
    follow_up: Sequence[Step[Any]] = ()  # steps that come after it
    why_skipped: Callable[[Any], str | None] = lambda plan: None

    @property
    def name(self) -> str:
        return self.step.name

    @property
    def output_steps(self) -> list[Step[Any]]:
        """Those whose outputs later stages read."""
        return [self.step, *self.follow_up]

    def steps(self, plan: Any) -> list[Step[Any]]:
        return [*self.preparation(plan), *self.output_steps]
