"""Score every method on every window."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scanpath3d.evaluation.metrics import IMAGE, OBJECT_ACCURACY, Scoring
from scanpath3d.evaluation.pairs import Pairs, evaluate
from scanpath3d.pipeline.gaze_points.scene import SceneObject, name_objects
from scanpath3d.pipeline.geometry import Array, angle, length, to_world
from scanpath3d.pipeline.windows.tracks import Windows

STATIC = ("dataset_average", "center_prior", "observed_average", "last_point")
STATIC_NOISE_M = 0.1  # the paper's "variance 0.01"


@dataclass(frozen=True)
class Forecasts:
    """One method with one seed. `outputs` is what `forecast_table.from_table` gives."""

    method: str
    seed: int
    outputs: dict[str, Array]

    @property
    def paths(self) -> Array:
        """`[windows, K, future, 4]`: its alternatives, or else its one path."""
        return self.outputs.get("alternatives", self.outputs["path"][:, None])


def saccade_lengths(paths: Array, has_depth: bool) -> Array:
    """Between consecutive points of canonical paths `[..., n, 4]`, as one vector: metres, or degrees without depth."""
    starts, ends = paths[..., :-1, :3], paths[..., 1:, :3]
    return (length(ends - starts) if has_depth else np.degrees(angle(starts, ends))).ravel()


def spatial_scores(
    scoring: Scoring, outputs: dict[str, Array], truth: Array, moving: Array | None = None
) -> dict[str, Array]:
    """Every metric and the error at each step, `[windows]` each. `moving` is as in `Pairs`."""

    def by_step(pairs: Pairs) -> Array:
        return (pairs if scoring.has_depth else pairs.in_degrees).errors

    scores = evaluate(
        {metric.name: metric.function for metric in scoring.metrics} | {"steps": by_step},
        forecast=outputs["path"],
        truth=truth,
        moving=moving,
        alternatives=outputs.get("alternatives"),
        weights=outputs.get("probabilities"),
        radii=outputs.get("radii"),
    )
    errors = scores.pop("steps").T
    names = [step.name for step in scoring.steps(len(errors))]
    return scores | dict(zip(names, errors, strict=True))


def _flat(paths: Array) -> Array:
    """u, v, duration as x, y, 0, duration."""
    return np.insert(paths, 2, 0, axis=-1)


def _image_scores(windows: Windows, rows: Array, outputs: dict[str, Array], moving: Array | None) -> dict[str, Array]:
    """The paper's metrics in the canonical image, in image lengths, for some `rows` of the windows."""

    def projected(paths: Array) -> Array:
        return _flat(windows.tracks.to_image(windows.last[rows], paths[rows])[0])

    return evaluate(
        {metric.name: metric.function for metric in IMAGE.metrics},
        forecast=_flat(outputs["image_path"][rows]) if "image_path" in outputs else projected(outputs["path"]),
        truth=projected(windows.truth()),
        moving=None if moving is None else projected(moving),
    )


def score_windows(scoring: Scoring, windows: Windows, forecasts: list[Forecasts]) -> pd.DataFrame:
    """A row per method, space, seed and window. `2d` has the windows whose whole path stays in the image."""
    truth = windows.truth()
    noise = np.random.default_rng(0).normal(0, STATIC_NOISE_M, truth.shape) * [1, 1, 1, 0]
    in_view = np.flatnonzero(windows.in_view()) if all(windows.tracks.cameras) else np.empty(0, int)

    tables = []
    for item in forecasts:
        keys = dict(windows.keys, method=item.method, seed=item.seed, window=np.arange(len(windows)))
        moving = item.outputs["path"] + noise if item.method in STATIC else None
        if "path" in item.outputs:
            scores = spatial_scores(scoring, item.outputs, truth, moving)
            tables.append(pd.DataFrame(keys | {"space": "3d"} | scores))
        if len(in_view):
            scores = _image_scores(windows, in_view, item.outputs, moving)
            tables.append(pd.DataFrame(keys).iloc[in_view].assign(space="2d", **scores))
    return pd.concat(tables, ignore_index=True)


def object_scores(windows: Windows, rows: Array, scene: list[SceneObject], forecasts: list[Forecasts]) -> pd.DataFrame:
    """For `rows` of one sequence, the share of steps at which each 3D forecast names the object that was looked at."""
    tracks = windows.tracks
    last = windows.last[rows]
    coming = (last[:, None] + np.arange(1, windows.future + 1)).ravel()
    true_objects = name_objects(scene, tracks.last_ns[coming], tracks.fixations[coming, None, :3])
    true_objects = true_objects.reshape(len(last), 1, windows.future)

    spatial = [item for item in forecasts if "path" in item.outputs]
    paths = np.concatenate([item.outputs["path"][rows, :, :3] for item in spatial], axis=1)
    named = name_objects(scene, tracks.last_ns[last], to_world(tracks.poses[last], paths))
    shares = (named.reshape(len(last), len(spatial), windows.future) == true_objects).mean(axis=2)
    return pd.concat(
        pd.DataFrame(
            {"method": item.method, "seed": item.seed, "space": "3d", "window": rows, OBJECT_ACCURACY.name: share}
        )
        for item, share in zip(spatial, shares.T, strict=True)
    )
