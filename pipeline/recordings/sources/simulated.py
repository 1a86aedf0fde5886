"""The simulator's sequences, which are written into the store as ADT folders."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field, NonNegativeInt

from scanpath3d.pipeline.engine.files import digest
from scanpath3d.pipeline.engine.identities import FileIdentities
from scanpath3d.pipeline.engine.jobs import Job, Step, Summary
from scanpath3d.pipeline.recordings.sources.source import NOT_ADT, Entry, Source
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.pipeline.plan import Plan
    from scanpath3d.pipeline.recordings.recording import Recording

SCENE = "SimulatedRoom"
TITLE = f"Simulated data. {NOT_ADT}"


class SimulatedSource(Source):
    kind: Literal["simulated"] = "simulated"
    count: int = Field(default=8, ge=1, le=10_000)
    seconds: float = Field(default=16.0, ge=1, le=3600)
    seed: NonNegativeInt = 0
    video_px: Literal[704, 1408] = 704
    video_fps: Literal[5, 10, 15, 30] = 5

    selecting_keys: ClassVar[set[str]] = Source.selecting_keys | {"count"}
    defaults: ClassVar[dict[str, Any]] = {
        "store": "data/demo",
        "features": {"encoder": "facebook/dinov2-small"},
        "split": {"val": 0.125, "test": 0.25},
        "train": {"models": ["paper", "lookahead", "lookahead_gaze"]},
    }

    def find(self, store: Store) -> list[Entry]:
        entries = []
        for number in range(self.count):
            name = f"Simulated_room_seq{number:03}_M0000"
            folder = store.simulated(name)
            video = folder / "video.vrs"
            cloud = folder / "mps/slam/semidense_points.csv.gz"
            entries.append(Entry(name, folder, group=name, video=video, calibration=video, cloud=cloud))
        return entries

    def read(self, entry: Entry) -> "Recording":
        from scanpath3d.pipeline.recordings.formats import adt

        return adt.read(entry)

    def title(self, scenes: Collection[str | None]) -> str:
        return TITLE

    def content_id(self, entry: Entry, files: FileIdentities) -> str:
        return digest(entry.name, self.seed)

    def preparation(self) -> Sequence[Step[Any]]:
        return _ROOM, _SIMULATION

    def recording_inputs(self, plan: "Plan", entry: Entry) -> tuple[object, str | None]:
        return None, self.video_identity(plan, entry)

    def video_identity(self, plan: "Plan", entry: Entry) -> str:
        return plan.jobs(_SIMULATION)[entry.name].fingerprint

    def object_models(self, store: Store) -> Path:
        return store.object_models()

    def object_models_identity(self, plan: "Plan") -> str:
        return digest(plan.fingerprints(_ROOM), {})


def _write_room(scratch: Store) -> Summary:
    from scanpath3d.pipeline.recordings.simulator.write import write_models

    write_models(scratch.object_models())
    return Summary()


def _simulate(source: SimulatedSource, name: str, scratch: Store) -> Summary:
    from scanpath3d.pipeline.recordings.simulator.write import write_sequence

    write_sequence(scratch.simulated(name), source)
    return Summary()


def _room_jobs(plan: "Plan") -> Iterator[Job[Summary]]:
    yield _ROOM.job("room", None, [plan.store.object_models()], _write_room)


def _simulation_jobs(plan: "Plan") -> Iterator[Job[Summary]]:
    source = plan.settings.source
    assert isinstance(source, SimulatedSource)
    for name in plan.selection.selected:
        inputs = [name, source.options()]
        yield _SIMULATION.job(name, inputs, [plan.store.simulated(name)], partial(_simulate, source, name))


_ROOM: Step[Summary] = Step("simulated_models", Summary, _room_jobs, bulky=True, stops_stage=True)
_SIMULATION: Step[Summary] = Step("simulation", Summary, _simulation_jobs, bulky=True)
