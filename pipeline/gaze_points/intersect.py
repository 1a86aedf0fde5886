"""Follow each gaze ray to where it meets the world."""

from pathlib import Path

import numpy as np
import pandas as pd

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.formats.columns import stack
from scanpath3d.pipeline.recordings.recording import DIRECTION, EYE, POSE, XYZ, Recording, Setup
from scanpath3d.pipeline.recordings.sources.source import Entry
from scanpath3d.pipeline.settings import Intersection


def _cast(
    rays: pd.DataFrame, setup: Setup, entry: Entry, options: Intersection, models: Path | None
) -> tuple[Array, Array | None]:
    from scanpath3d.pipeline.gaze_points import pointcloud, raycast, scene  # `provided` has no use for trimesh

    origins, directions = rays[EYE].to_numpy(), rays[DIRECTION].to_numpy()
    if options.method == "points":
        if entry.cloud is None:
            raise UserError(f'{entry.path} has no slam/semidense_points.csv.gz. Add it, or use method = "provided".')
        cloud = pointcloud.read_cloud(entry.cloud, options, setup.notes.get("map"))
        return raycast.cast(pointcloud.surface(cloud), origins, directions), None
    if options.mesh:  # a scan has the source's own axes and unit
        mesh, scale = raycast.load_mesh(options.mesh), np.array(setup.to_source)
        return raycast.cast(mesh, origins * scale, directions * np.sign(scale)) / abs(scale[0]), None
    if models is None or not entry.has_objects:
        raise UserError("`mesh` needs intersection.mesh (a scanned room) or, ADT's object files and source.models.")
    objects = scene.read_scene(entry.path)
    return raycast.cast_on_twin(objects, models, options.skip_objects, rays["time_ns"].to_numpy(), origins, directions)


def gaze_points(recording: Recording, entry: Entry, options: Intersection, models: Path | None = None) -> pd.DataFrame:
    """A row per sample: `time_ns`, world `x y z` in metres (NaN unless `valid`), `object`, and the camera `POSE`."""
    samples = recording.samples
    poses, directions = stack(samples, POSE), stack(samples, DIRECTION)
    tracked = np.isfinite(poses).all(axis=1) & np.isfinite(directions).all(axis=1)
    distances, names = samples["distance_m"].to_numpy(copy=True), samples.get("object")
    if options.method != "provided":
        names = np.full(len(samples), None)
        distances[tracked], names[tracked] = _cast(samples[tracked], recording.setup, entry, options, models)
    valid = tracked & np.isfinite(distances)
    points = stack(samples, EYE) + np.where(valid, distances, np.nan)[:, None] * directions
    values = [samples["time_ns"].to_numpy(), *points.T, valid, pd.Series(names, samples.index, "str").array, *poses.T]
    return pd.DataFrame(dict(zip(["time_ns", *XYZ, "valid", "object", *POSE], values, strict=True)))
