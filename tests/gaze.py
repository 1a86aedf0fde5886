"""Gaze with known faults, for the tests of quality, fixations and live forecasts."""

import numpy as np
import pandas as pd

from scanpath3d.pipeline.recordings.recording import POSE, XYZ, Recording, Setup, rate_of, samples_from_points

GAZE = ["gaze_x", "gaze_y", "gaze_z"]
DRAG_M = 3.0  # dragged points end this far down; no target of `gaze_table` is near


def times_of(table):
    return np.round(table["time_s"].to_numpy() * 1e9).astype(np.int64)


def recording_of(table):
    values = table.to_numpy(copy=True)
    samples = samples_from_points(times_of(table), values[:, 1:8], values[:, 8:11])
    return Recording(samples, Setup([0, -1, 0], rate_of(times_of(table))))


def points_of(table):
    """A table of `gaze_table` as gaze points."""
    points = pd.DataFrame(table.to_numpy()[:, 1:11], columns=[*POSE, *XYZ])
    return points.assign(time_ns=times_of(table), valid=points.notna().all(axis=1))


def with_blinks(table, seed=0, drag_s=0.06):
    """Blinks of 100 to 400 ms every 3 to 4 s. For `drag_s` on each side of one, the eyelid pulls gaze down."""
    random = np.random.default_rng(seed)
    table = table.copy()
    time = table["time_s"].to_numpy()
    start = random.uniform(3, 4)
    while start < time[-1] - 1:
        end = start + random.uniform(0.1, 0.4)
        outside = np.maximum(start - time, time - end)
        dragged = (outside > 0) & (outside < drag_s)
        table.loc[dragged, "gaze_y"] += DRAG_M * (1 - 0.2 * outside[dragged] / max(drag_s, 1e-9))
        table.loc[outside <= 0, GAZE] = np.nan
        start += random.uniform(3, 4)
    return table


def directions_of(table):
    """The same gaze from a tracker that gives no distance."""
    offsets = table[GAZE].to_numpy() - table[["head_x", "head_y", "head_z"]].to_numpy()
    directions = offsets / np.linalg.norm(offsets, axis=1, keepdims=True)
    return table.drop(columns=GAZE).assign(**dict(zip(["gaze_dx", "gaze_dy", "gaze_dz"], directions.T, strict=True)))
