"""The `recordings` stage: read each sequence with its source's reader, and check its quality."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from scanpath3d.pipeline.engine.jobs import Job, Stage, Step, Summary
from scanpath3d.pipeline.recordings.download.frame_times import FRAME_TIMES
from scanpath3d.pipeline.recordings.sources.source import Entry, Source
from scanpath3d.pipeline.recordings.verdicts import QualitySummary, findings
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.pipeline.plan import Plan


class RecordingSummary(Summary):
    samples: int
    seconds: float
    scene: str | None = None
    left_out: str | None = None  # format 1's café reader judged the tracker itself
    reader_version: int = 1
    revision: str | None = None  # set where the first version of its reader gave other samples

    def counts(self) -> dict[str, int]:
        return {"samples": self.samples}


def read_sequence(source: Source, entry: Entry, scratch: Store) -> RecordingSummary:
    from scanpath3d.pipeline.geometry import SECOND
    from scanpath3d.pipeline.recordings.recording import save_recording

    recording = source.read(entry)
    save_recording(recording, scratch.recording(entry.name))
    times = recording.samples["time_ns"]
    notes = recording.setup.notes
    return RecordingSummary(
        samples=len(times),
        seconds=float(times.max() - times.min()) / SECOND,
        scene=notes.get("scene"),
        reader_version=source.reader_version,
        revision=notes.get("revision"),
    )


def _jobs(plan: "Plan") -> Iterator[Job[RecordingSummary]]:
    source = plan.settings.source
    options = source.options()
    for name, entry in plan.selection.selected.items():
        inputs = [options, *source.recording_inputs(plan, entry)]
        yield RECORDINGS.step.job(name, inputs, [plan.store.recording(name)], partial(read_sequence, source, entry))


class ReaderCheckSummary(Summary):
    differs: bool  # whether today's reader gives other samples than those that are stored


def check_reader(source: Source, entry: Entry, scratch: Store) -> ReaderCheckSummary:
    return ReaderCheckSummary(differs="revision" in source.read(entry).setup.notes)


def _reader_check_jobs(plan: "Plan") -> Iterator[Job[ReaderCheckSummary]]:
    """One for each recording that an earlier version of its reader has stored."""
    source = plan.settings.source
    for name, job in plan.jobs(RECORDINGS.step).items():
        receipt = plan.last_receipt(job)
        if receipt is None or receipt.fingerprint != job.fingerprint:
            continue
        if RecordingSummary.model_validate(receipt.info).reader_version < source.reader_version:
            work = partial(check_reader, source, plan.selection.selected[name])
            yield READER_CHECK.job(name, [job.fingerprint, source.reader_version], [], work)


def _may_be_misread(plan: "Plan", job: Job[RecordingSummary]) -> bool:
    check = plan.jobs(READER_CHECK).get(job.name)
    if check is None:
        return False
    summary = plan.summary(check)
    return summary is None or summary.differs


def check_quality(folder: Path, scratch: Store) -> QualitySummary:
    from scanpath3d.pipeline.recordings.quality import assess, summarise
    from scanpath3d.pipeline.recordings.recording import load_recording

    recording = load_recording(folder)
    return summarise(recording, assess(recording))


def _quality_jobs(plan: "Plan") -> Iterator[Job[QualitySummary]]:
    reader_version = plan.settings.source.reader_version
    for name, recording in plan.fingerprints(RECORDINGS.step).items():
        yield QUALITY.job(name, [recording, reader_version], [], partial(check_quality, plan.store.recording(name)))


def _findings(plan: "Plan") -> Iterable[str]:
    uses_distances = plan.settings.intersection.method == "provided"
    return findings(plan.summaries(QUALITY), uses_distances)


READER_CHECK: Step[ReaderCheckSummary] = Step("reader_check", ReaderCheckSummary, _reader_check_jobs)
QUALITY: Step[QualitySummary] = Step("quality", QualitySummary, _quality_jobs, warnings=_findings)
RECORDINGS: Stage[RecordingSummary] = Stage(
    Step("recordings", RecordingSummary, _jobs, outdated=_may_be_misread),
    settings=("source",),
    preparation=lambda plan: [*plan.settings.source.preparation(), READER_CHECK],
    follow_up=(QUALITY, FRAME_TIMES),
)
