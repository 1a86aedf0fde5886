"""The `gaze_points` stage: where each gaze ray meets the world."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scanpath3d.pipeline.engine.jobs import Job, Stage, Step, Summary
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.recordings.sources.source import Entry
from scanpath3d.pipeline.recordings.stage import RECORDINGS
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store


class GazePointsSummary(Summary):
    samples: int
    valid: int
    finite: bool

    def counts(self) -> dict[str, int]:
        return {"samples": self.samples, "valid": self.valid}


def intersect_sequence(settings: Settings, entry: Entry, models: Path | None, scratch: Store) -> GazePointsSummary:
    import numpy as np

    from scanpath3d.pipeline.gaze_points.intersect import gaze_points
    from scanpath3d.pipeline.parquet import write_parquet
    from scanpath3d.pipeline.recordings.formats.columns import stack
    from scanpath3d.pipeline.recordings.recording import XYZ, load_recording

    recording = load_recording(Store(settings.store).recording(entry.name))
    points = gaze_points(recording, entry, settings.intersection, models)
    valid = points["valid"].to_numpy()
    if not valid.any():
        raise UserError(
            f"{entry.path}: no sample has gaze, a pose and a distance. Check that gaze and poses share a clock, or "
            f"try another intersection.method than {settings.intersection.method}."
        )
    write_parquet(points, scratch.gaze_points(entry.name))
    finite = bool(np.isfinite(stack(points, XYZ)[valid]).all())
    return GazePointsSummary(samples=len(points), valid=int(valid.sum()), finite=finite)


def _surface_inputs(plan: Plan, entry: Entry) -> list[object]:
    """What the rays are cast on."""
    options = plan.settings.intersection
    if options.method == "mesh" and options.mesh:
        return [plan.files.labels([options.mesh]), options.skipped_in_fingerprints]
    if options.method == "mesh":
        return plan.twin_identity
    if options.method == "points":
        cloud = plan.files.labels([entry.cloud], entry.name) if entry.files else None  # or the store made it
        return [cloud, options.max_inv_dist_std, options.max_dist_std_m]
    return []


def _jobs(plan: Plan) -> Iterator[Job[GazePointsSummary]]:
    recordings = plan.fingerprints(RECORDINGS.step)
    for name, entry in plan.sequences.items():
        inputs = [recordings[name], plan.settings.intersection.method, *_surface_inputs(plan, entry)]
        work = partial(intersect_sequence, plan.settings, entry, plan.object_models)
        yield GAZE_POINTS.step.job(name, inputs, [plan.store.gaze_points(name)], work)


GAZE_POINTS: Stage[GazePointsSummary] = Stage(
    Step("gaze_points", GazePointsSummary, _jobs), inputs=(RECORDINGS,), settings=("intersection",)
)
