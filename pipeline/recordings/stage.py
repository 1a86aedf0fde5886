"""The `recordings` stage: read each sequence with its source's reader."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from scanpath3d.pipeline.engine.jobs import Job, Stage, Step, Summary
from scanpath3d.pipeline.recordings.sources.source import Entry, Source
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.pipeline.plan import Plan


class RecordingSummary(Summary):
    samples: int
    seconds: float
    scene: str | None = None
    left_out: str | None = None  # why no result uses it

    def counts(self) -> dict[str, int]:
        return {"samples": self.samples}


def read_sequence(source: Source, entry: Entry, scratch: Store) -> RecordingSummary:
    from scanpath3d.pipeline.geometry import SECOND
    from scanpath3d.pipeline.recordings.recording import save_recording

    recording = source.read(entry)
    save_recording(recording, scratch.recording(entry.name))
    times, notes = recording.samples["time_ns"], recording.setup.notes
    return RecordingSummary(
        samples=len(times),
        seconds=float(times.max() - times.min()) / SECOND,
        scene=notes.get("scene"),
        left_out=notes.get("left_out"),
    )


def _jobs(plan: "Plan") -> Iterator[Job[RecordingSummary]]:
    source = plan.settings.source
    options = source.options()
    for name, entry in plan.selection.selected.items():
        inputs = [options, *source.recording_inputs(plan, entry)]
        yield RECORDINGS.step.job(name, inputs, [plan.store.recording(name)], partial(read_sequence, source, entry))


RECORDINGS: Stage[RecordingSummary] = Stage(
    Step("recordings", RecordingSummary, _jobs),
    settings=("source",),
    preparation=lambda plan: plan.settings.source.preparation(),
)
