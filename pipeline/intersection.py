"""The `gaze_points` stage: where each gaze ray meets the world."""

from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.columns import stack
from pipeline.errors import UserError
from pipeline.geometry import Array
from pipeline.parquet import write_parquet
from pipeline.recording import DIRECTION, EYE, POSE, XYZ, Recording, Setup, load_recording
from pipeline.settings import Intersection, Settings
from pipeline.sources.catalog import Entry
from pipeline.store import Info, Store


def _cast(
    rays: pd.DataFrame, setup: Setup, entry: Entry, options: Intersection, models: Path | None
) -> tuple[Array, Array | None]:
    from pipeline import pointcloud, raycast, scene  # trimesh is slow to import, and `provided` has no use for it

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


def build(settings: Settings, out: Store, entry: Entry, models: Path | None) -> Info:
    recording = load_recording(Store(settings.store).recording(entry.name))
    points = gaze_points(recording, entry, settings.intersection, models)
    if not (valid := points["valid"].to_numpy()).any():
        raise UserError(
            f"{entry.path}: no sample has gaze, a pose and a distance. Check that gaze and poses share a clock, or "
            f"try another intersection.method than {settings.intersection.method}."
        )
    write_parquet(points, out.gaze_points(entry.name))
    finite = bool(np.isfinite(stack(points, XYZ)[valid]).all())
    return {"samples": len(points), "valid": int(valid.sum()), "finite": finite}
