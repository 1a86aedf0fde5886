"""Score every method on every window."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scanpath3d.evaluation.metrics import score
from scanpath3d.pipeline.gaze_points.scene import SceneObject, name_objects
from scanpath3d.pipeline.geometry import Array, angle, length, to_world
from scanpath3d.pipeline.windows.tracks import Windows

STATIC = ("dataset_average", "center_prior", "observed_average", "last_point")
STATIC_NOISE_M = 0.1  # the paper's "variance 0.01"


@dataclass(frozen=True)
class Forecasts:
    """One method with one seed. `outputs` is what `model.forecast_table.from_table` gives."""

    method: str
    seed: int
    outputs: dict[str, Array]


def _flat(paths: Array) -> Array:
    """u, v, duration as x, y, 0, duration."""
    return np.insert(paths, 2, 0, axis=-1)


def _paper_scores(path: Array, moving: Array, truth: Array) -> dict[str, Array]:
    """`moving` stands in for `path` in MultiMatch, which needs saccades."""
    scores = score(path, truth)
    if moving is not path:
        scores |= {name: values for name, values in score(moving, truth).items() if name.startswith("mm_")}
    error = path[..., :3] - truth[..., :3]
    return scores | {"euc_xy": length(error[..., :2]).mean(axis=1), "euc_z": np.abs(error[..., 2]).mean(axis=1)}


def spread_scores(outputs: dict[str, Array], truth: Array) -> dict[str, Array]:
    """Scores of the alternatives and the regions. A lone path counts as one alternative with probability 1.

    The energy score takes EUC as the distance between whole paths, so for a lone path it is its EUC.
    """
    paths = outputs.get("alternatives", outputs["path"][:, None])[..., :3]
    weights = outputs.get("probabilities", np.ones((len(paths), 1)))
    errors = length(paths - truth[:, None, :, :3]).mean(axis=2)
    apart = length(paths[:, :, None] - paths[:, None]).mean(axis=3)
    scores = {
        "best_of_k": errors.min(axis=1),
        "energy": (weights * errors).sum(axis=1) - np.einsum("wk,wkl,wl->w", weights, apart, weights) / 2,
    }
    if "radii" in outputs:  # a region's size is the radius of the ball with its volume
        inside = length((outputs["path"] - truth)[..., :3] / outputs["radii"]) <= 1
        scores |= {"coverage": inside.mean(axis=1), "radius_m": np.cbrt(outputs["radii"].prod(axis=2)).mean(axis=1)}
    return scores


def saccade_lengths(paths: Array) -> Array:
    """Metres between consecutive points of paths `[..., n, 4]`, as one vector."""
    return length(np.diff(paths[..., :3], axis=-2)).ravel()


def score_windows(windows: Windows, forecasts: list[Forecasts]) -> pd.DataFrame:
    """A row per method, space, seed and window. `2d` has the windows whose whole path stays in the image."""
    truth, tracks, tables = windows.truth(), windows.tracks, []
    noise = np.random.default_rng(0).normal(0, STATIC_NOISE_M, truth.shape) * [1, 1, 1, 0]
    seen = np.flatnonzero(windows.in_view()) if all(tracks.cameras) else np.empty(0, int)

    def in_image(paths: Array) -> Array:
        return _flat(tracks.to_image(windows.last[seen], paths[seen])[0])

    for item in forecasts:
        keys = windows.keys.assign(method=item.method, seed=item.seed, window=np.arange(len(windows)))
        if (path := item.outputs.get("path")) is not None:
            moving = path + noise if item.method in STATIC else path
            scores = _paper_scores(path, moving, truth) | spread_scores(item.outputs, truth)
            scores["angle_deg"] = np.degrees(angle(path[..., :3], truth[..., :3])).mean(axis=1)
            scores |= {f"step_{i + 1}": errors for i, errors in enumerate(length(path[..., :3] - truth[..., :3]).T)}
            tables.append(keys.assign(space="3d", **scores))
        if len(seen):
            if "image_path" in item.outputs:
                flat = flat_moving = _flat(item.outputs["image_path"][seen])
            else:
                flat, flat_moving = in_image(item.outputs["path"]), in_image(moving)
            scores = _paper_scores(flat, flat_moving, in_image(truth))
            tables.append(keys.iloc[seen].assign(space="2d", **scores | {"euc_z": np.nan}))
    return pd.concat(tables, ignore_index=True)


def object_scores(windows: Windows, rows: Array, scene: list[SceneObject], forecasts: list[Forecasts]) -> pd.DataFrame:
    """For `rows` of one sequence, the share of steps at which each 3D forecast names the object that was looked at."""
    tracks, last = windows.tracks, windows.last[rows]
    coming = (last[:, None] + np.arange(1, windows.future + 1)).ravel()
    truth = name_objects(scene, tracks.last_ns[coming], tracks.fixations[coming, None, :3]).reshape(len(last), -1)
    spatial = [item for item in forecasts if "path" in item.outputs]
    paths = np.concatenate([item.outputs["path"][rows, :, :3] for item in spatial], axis=1)
    named = name_objects(scene, tracks.last_ns[last], to_world(tracks.poses[last], paths))
    right = (named.reshape(len(last), len(spatial), -1) == truth[:, None]).mean(axis=2)
    return pd.concat(
        pd.DataFrame(
            {"method": item.method, "seed": item.seed, "space": "3d", "window": rows, "object_accuracy": share}
        )
        for item, share in zip(spatial, right.T, strict=True)
    )
