"""Follow each gaze ray to where it meets the world."""

from pathlib import Path

import numpy as np
import pandas as pd

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.quality import find_faults
from scanpath3d.pipeline.recordings.recording import DIRECTION, EYE, POSE, XYZ, Recording, Setup
from scanpath3d.pipeline.recordings.sample_rules import Fault, has_direction
from scanpath3d.pipeline.recordings.sources.source import Entry
from scanpath3d.pipeline.settings import Intersection


def _cast(
    rays: pd.DataFrame, setup: Setup, entry: Entry, options: Intersection, models: Path | None
) -> tuple[Array, Array | None]:
    """Each ray's distance `[n]` in metres, NaN for a miss, and the names `[n]` of the objects that are hit if known."""
    from scanpath3d.pipeline.gaze_points import pointcloud, raycast, scene  # `provided` has no use for trimesh

    origins = rays[EYE].to_numpy()
    directions = rays[DIRECTION].to_numpy()
    if options.method == "points":
        if entry.cloud is None:
            raise UserError(
                f"{entry.path} has no slam/semidense_points.csv.gz. Add it, or set intersection.method to "
                '"provided" or "direction".'
            )
        cloud = pointcloud.read_cloud(entry.cloud, options, setup.notes.get("map"))
        return raycast.cast(pointcloud.surface(cloud), origins, directions), None
    if options.mesh:
        mesh = raycast.load_mesh(options.mesh, if_missing="Check intersection.mesh.")
        scale = np.array(setup.to_source)  # a scan has the source's own axes and unit
        return raycast.cast(mesh, origins * scale, directions * np.sign(scale)) / abs(scale[0]), None
    if models is None or not entry.has_objects:
        raise UserError("`mesh` needs intersection.mesh (a scanned room), or ADT's object files and source.models.")
    objects = scene.read_scene(entry.path)
    return raycast.cast_on_twin(objects, models, options.skip_objects, rays["time_ns"].to_numpy(), origins, directions)


def gaze_points(recording: Recording, entry: Entry, options: Intersection, models: Path | None = None) -> pd.DataFrame:
    """A row per sample: `time_ns`, world `x y z` in metres (NaN unless `valid`), `object`, and the camera `POSE`.

    `options` come from `resolved`. A sample is valid if it passes the quality check and its ray has an end.
    """
    samples = recording.samples
    faults = find_faults(recording)
    tracked = has_direction(faults)
    names = samples.get("object")
    if options.method == "provided":
        distances = np.where(faults == Fault.NONE, samples["distance_m"], np.nan)
    elif options.method == "direction":
        distances = np.where(tracked, options.distance_m, np.nan)
    else:
        distances = np.full(len(samples), np.nan)
        names = np.full(len(samples), None)
        rays = samples.loc[tracked, ["time_ns", *EYE, *DIRECTION]]
        distances[tracked], names[tracked] = _cast(rays, recording.setup, entry, options, models)

    valid = np.isfinite(distances)
    distances[~valid] = np.nan
    columns = {"time_ns": samples["time_ns"]}
    for axis, origin, direction in zip(XYZ, EYE, DIRECTION, strict=True):
        columns[axis] = samples[origin].to_numpy() + distances * samples[direction].to_numpy()
    columns["valid"] = valid
    columns["object"] = pd.Series(names, samples.index, "str")
    columns |= {name: samples[name] for name in POSE}
    return pd.DataFrame(columns, copy=False)


def require_points(points: pd.DataFrame, options: Intersection) -> None:
    """The message names no file, so that recordings which fail alike share it."""
    if points["valid"].any():
        return
    if options.method == "provided":
        raise UserError(
            "no sample has valid gaze, a pose and a distance. Check that gaze and poses share a clock. If the tracker "
            'gives no distance, or always the same one, set intersection.method = "direction".'
        )
    raise UserError(
        f'no sample has a gaze point by intersection.method = "{options.method}". Check that gaze and poses share a '
        "clock and a world, or try another method."
    )
