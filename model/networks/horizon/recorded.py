"""A recording as `horizon` reads it, and its forecasts as a table."""

import numpy as np
import pandas as pd

from scanpath3d.model.networks.horizon.forecast import Rays
from scanpath3d.model.networks.horizon.stream import Samples, ray_to_point
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.parquet import read_parquet
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.recordings.recording import DIRECTION, POSE, XYZ, Recording, load_recording

HEAD, POINT = ([f"{name}_{axis}" for axis in XYZ] for name in ("head", "world"))


def samples_of(recording: Recording, gaze_points: pd.DataFrame, has_distance: bool) -> Samples:
    """The `usable` ones. Gaze runs from the head to its point; a ray that met nothing keeps its direction."""
    poses = gaze_points[POSE].to_numpy(float)
    directions, distances = ray_to_point(poses, gaze_points[XYZ].to_numpy(float))
    on_surface = np.isfinite(distances) & has_distance
    return Samples(
        gaze_points["time_ns"].to_numpy(),
        poses,
        np.where(on_surface[:, None], directions, recording.samples[DIRECTION].to_numpy(float)),
        np.where(on_surface, distances, np.nan),
        np.array(recording.setup.up, float),
    ).usable()


def stored_samples(plan: Plan, sequence: str) -> Samples:
    recording = load_recording(plan.store.recording(sequence))
    gaze_points = read_parquet(plan.store.gaze_points(sequence))
    return samples_of(recording, gaze_points, plan.settings.intersection.method != "direction")


def rays_table(time_ns: Array, ahead_s: Array, rays: Rays) -> pd.DataFrame:
    """A row for each sample and time ahead. `docs/horizon.md` lists the columns."""
    table = pd.DataFrame({"time_ns": time_ns.repeat(len(ahead_s)), "ahead_s": np.tile(ahead_s, len(time_ns))})
    table[DIRECTION] = rays.direction.reshape(-1, 3)
    table["radius_deg"] = rays.radius_deg.ravel()
    table[POINT] = rays.point.reshape(-1, 3)
    table[HEAD] = rays.head.reshape(-1, 3)
    return table
