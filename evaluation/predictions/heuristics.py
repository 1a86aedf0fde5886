"""The paper's five baselines. Paths are `[windows, n, 4]`: canonical x, y, z in metres, and seconds (NaN for none)."""

import numpy as np

from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.windows.load import load_windows, split_table

NEED_TRAINING_AVERAGE = ("dataset_average", "center_prior")


def training_average(plan: Plan) -> Array:
    """`[4]`: the mean future fixation of the training windows, a sequence at a time."""
    table = split_table(plan, "train")
    total = np.zeros(4)
    for _, rows in table.groupby("sequence"):
        total += load_windows(plan, rows).truth().mean(axis=1).sum(axis=0)
    return total / len(table)


def heuristic(name: str, past: Array, future: int, average: Array | None = None) -> Array:
    """`average` is `training_average`, for those in `NEED_TRAINING_AVERAGE`."""
    path = np.full((len(past), future, 4), np.nan)
    last = past[:, -1:, :3]
    match name:
        case "dataset_average":
            path[:] = average
        case "center_prior" if average is not None:
            path[..., :3] = [0, 0, average[2]]
        case "observed_average":
            path[..., :3] = past[..., :3].mean(axis=1, keepdims=True)
        case "last_point":
            path[..., :3] = last
        case "linear":
            last_saccade = last - past[:, -2:-1, :3]
            path[..., :3] = last + np.arange(1, future + 1)[:, None] * last_saccade
        case _:
            raise ValueError(name)
    return path
