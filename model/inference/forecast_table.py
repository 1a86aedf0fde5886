"""Forecasts as a table, a row per forecast fixation, and back. `docs/formats.md` lists the columns."""

import numpy as np
import pandas as pd
import pyarrow as pa

from scanpath3d.pipeline.geometry import Array, to_world
from scanpath3d.pipeline.recordings.recording import POSE, XYZ

WORLD = [f"world_{axis}" for axis in XYZ]
RADII = [f"radius_{axis}" for axis in XYZ]
_UV = ["u", "v"]
_ALTERNATIVES = [f"alternative_{column}" for column in (*XYZ, "duration_s")]


def _lists(values: Array) -> pd.Series:
    """`[windows, K, future]` as one list of K per row."""
    flat = values.swapaxes(1, 2).ravel()
    return pa.ListArray.from_arrays(np.arange(0, len(flat) + 1, values.shape[1]), flat).to_pandas()


def _alternative_columns(frames: Array, outputs: dict[str, Array]) -> dict[str, pd.Series]:
    alternatives = outputs["alternatives"]  # [windows, K, future, 4]
    points = alternatives[..., :3]
    world = to_world(frames, points.reshape(len(points), -1, 3)).reshape(points.shape)
    probabilities = np.broadcast_to(outputs["probabilities"][..., None], alternatives.shape[:3])
    columns = {column: _lists(alternatives[..., axis]) for axis, column in enumerate(_ALTERNATIVES)}
    columns |= {f"alternative_{column}": _lists(world[..., axis]) for axis, column in enumerate(WORLD)}
    return columns | {"alternative_probability": _lists(probabilities)}


def to_table(keys: pd.DataFrame, frames: Array, outputs: dict[str, Array]) -> pd.DataFrame:
    """`keys` has a row per window, `frames` `[windows, 7]` their canonical frames, and `outputs` is a network's."""
    path = outputs["path"]
    count, future, values = path.shape
    in_3d = values == 4
    table = keys.iloc[np.repeat(np.arange(count), future)].reset_index(drop=True)
    table["step"] = np.tile(np.arange(1, future + 1), count)
    table[[*(XYZ if in_3d else _UV), "duration_s"]] = path.reshape(-1, values)
    if in_3d:
        table[WORLD] = to_world(frames, path[..., :3]).reshape(-1, 3)
    table[POSE] = frames.repeat(future, axis=0)
    if "radii" in outputs:
        table[RADII] = outputs["radii"].reshape(-1, 3)
    if "alternatives" in outputs:
        table = table.assign(**_alternative_columns(frames, outputs))
    return table


def from_table(table: pd.DataFrame, future: int) -> dict[str, Array]:
    """The inverse of `to_table`, for rows in its order. Paths in the image come back as `image_path`."""
    outputs = {}
    for name, columns in (("path", XYZ), ("image_path", _UV)):
        if columns[0] in table:
            values = table[[*columns, "duration_s"]].to_numpy(float)
            outputs[name] = values.reshape(-1, future, len(columns) + 1)
    if RADII[0] in table:
        outputs["radii"] = table[RADII].to_numpy().reshape(-1, future, 3)
    if _ALTERNATIVES[0] in table:
        by_row = np.stack([np.stack(table[column].tolist()) for column in _ALTERNATIVES], axis=-1)  # [rows, K, 4]
        outputs["alternatives"] = by_row.reshape(-1, future, *by_row.shape[1:]).swapaxes(1, 2)
        outputs["probabilities"] = np.stack(table["alternative_probability"].tolist()[::future])
    return outputs
