"""The `gaze_points` stage: where each gaze ray meets the world."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scanpath3d.pipeline.engine.jobs import Job, Stage, Step, Summary
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.recordings.sources.source import Entry
from scanpath3d.pipeline.recordings.stage import QUALITY, RECORDINGS
from scanpath3d.pipeline.settings import Intersection
from scanpath3d.pipeline.store import Store


class GazePointsSummary(Summary):
    samples: int
    valid: int
    finite: bool

    def counts(self) -> dict[str, int]:
        return {"samples": self.samples, "valid": self.valid}


def resolved(options: Intersection, has_distance: bool) -> Intersection:
    """Gaze with no distance takes the method `direction`, unless the settings or the source name one."""
    if has_distance or options.method_is_given:
        return options
    return options.model_copy(update={"method": "direction"})


def intersection_of(plan: Plan) -> Intersection:
    """The settings in force. One method serves all recordings, so that their results can be pooled."""
    checked = [quality for name, quality in plan.summaries(QUALITY).items() if name in plan.sequences]
    return resolved(plan.settings.intersection, not checked or any(quality.has_distance for quality in checked))


def is_direction_only(plan: Plan) -> bool:
    """Whether gaze points lie at a set distance, so that only their directions are measured."""
    return intersection_of(plan).method == "direction"


def intersect_sequence(
    folder: Path, entry: Entry, options: Intersection, models: Path | None, scratch: Store
) -> GazePointsSummary:
    import numpy as np

    from scanpath3d.pipeline.gaze_points.intersect import gaze_points, require_points
    from scanpath3d.pipeline.parquet import write_parquet
    from scanpath3d.pipeline.recordings.recording import XYZ, load_recording

    points = gaze_points(load_recording(folder), entry, options, models)
    require_points(points, options)
    write_parquet(points, scratch.gaze_points(entry.name))
    valid = points["valid"].to_numpy()
    finite = all(np.isfinite(points[axis].to_numpy()[valid]).all() for axis in XYZ)
    return GazePointsSummary(samples=len(points), valid=int(valid.sum()), finite=finite)


def _surface_inputs(plan: Plan, entry: Entry, options: Intersection) -> list[object]:
    """What the rays are cast on."""
    if options.method == "direction":
        return [options.distance_m]
    if options.method == "mesh" and options.mesh:
        return [plan.files.labels([options.mesh]), options.skipped_in_fingerprints]
    if options.method == "mesh":
        return plan.twin_identity
    if options.method == "points":
        cloud = plan.files.labels([entry.cloud], entry.name) if entry.files else None  # or the store made it
        return [cloud, options.max_inv_dist_std, options.max_dist_std_m]
    return []


def _jobs(plan: Plan) -> Iterator[Job[GazePointsSummary]]:
    options = intersection_of(plan)
    recordings = plan.fingerprints(RECORDINGS.step)
    read, checked = plan.summaries(RECORDINGS.step), plan.summaries(QUALITY)
    for name, entry in plan.sequences.items():
        inputs = [recordings[name], options.method, *_surface_inputs(plan, entry, options)]
        # Readers and the quality check enter only where they change a sample, so that clean data is never redone.
        if name in read and read[name].revision:
            inputs.append(read[name].revision)
        if name in checked and (rejected := checked[name].rejected(options.method == "provided")):
            inputs.append(rejected)
        work = partial(intersect_sequence, plan.store.recording(name), entry, options, plan.object_models)
        yield GAZE_POINTS.step.job(name, inputs, [plan.store.gaze_points(name)], work)


def _warn_of_no_distance(plan: Plan) -> Iterator[str]:
    given = plan.settings.intersection
    if not given.method_is_given and is_direction_only(plan):
        yield (
            f"The gaze has no distance, so its points are put {given.distance_m:g} m along each ray, and only results "
            'in degrees are measured. Set intersection.method = "direction" to confirm that.'
        )


GAZE_POINTS: Stage[GazePointsSummary] = Stage(
    Step("gaze_points", GazePointsSummary, _jobs, warnings=_warn_of_no_distance),
    inputs=(RECORDINGS,),
    settings=("intersection",),
)
