"""A recording as `horizon` reads it, and its forecasts as a table."""

import numpy as np
import pandas as pd

from scanpath3d.model.inference.forecast_table import WORLD
from scanpath3d.model.networks.horizon.forecast import Rays
from scanpath3d.model.networks.horizon.stream import Samples
from scanpath3d.pipeline.gaze_points.stage import intersection_of
from scanpath3d.pipeline.geometry import Array, length
from scanpath3d.pipeline.parquet import read_parquet
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.recordings.quality import find_faults, rays_of
from scanpath3d.pipeline.recordings.recording import DIRECTION, XYZ, Recording, load_recording
from scanpath3d.pipeline.recordings.sample_rules import Fault, has_direction

HEAD = [f"head_{axis}" for axis in XYZ]


def samples_of(recording: Recording, gaze_points: pd.DataFrame, method: str) -> Samples:
    """The `usable` ones, given the intersection's method. Gaze runs from the head to its point, if it has one."""
    rays = rays_of(recording.samples)
    faults = find_faults(recording)
    points = gaze_points[XYZ].to_numpy(float, copy=True)
    if method == "provided":  # only a whole recording shows a cap on distances, and no forecast may see past its sample
        points[faults == Fault.CAPPED] = rays.points()[faults == Fault.CAPPED]
    elif method == "direction":
        points[:] = np.nan
    offsets = points - rays.poses[:, :3]
    distances = length(offsets)
    directions = np.where(np.isfinite(distances)[:, None], offsets, rays.directions)
    directions[~has_direction(faults)] = np.nan
    return Samples(rays.time_ns, rays.poses, directions, distances, np.array(recording.setup.up, float)).usable()


def stored_samples(plan: Plan, sequence: str) -> Samples:
    recording = load_recording(plan.store.recording(sequence))
    return samples_of(recording, read_parquet(plan.store.gaze_points(sequence)), intersection_of(plan).method)


def rays_table(time_ns: Array, ahead_s: Array, rays: Rays) -> pd.DataFrame:
    """A row for each sample and time ahead. `docs/horizon.md` lists the columns."""
    table = pd.DataFrame({"time_ns": time_ns.repeat(len(ahead_s)), "ahead_s": np.tile(ahead_s, len(time_ns))})
    table[DIRECTION] = rays.direction.reshape(-1, 3)
    table["radius_deg"] = rays.radius_deg.ravel()
    table[WORLD] = rays.point.reshape(-1, 3)
    table[HEAD] = rays.head.reshape(-1, 3)
    return table
