"""Each method's best, typical and worst windows, ready to draw."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from scanpath3d.evaluation.report.results import Results
from scanpath3d.pipeline.camera import Camera
from scanpath3d.pipeline.frames.images import fixation_image, open_frames
from scanpath3d.pipeline.geometry import Array

_EACH = 3
_PLAIN_LENS = Camera((100.0, 111.5, 111.5, *[0.0] * 12), (224, 224), 160.0, 1.5)  # for recordings with no camera


def picks(results: Results) -> dict[str, dict[str, list[int]]]:
    """Method -> kind -> windows, by the EUC of its first seed."""
    spatial, chosen = results.scores[results.scores["space"] == "3d"], {}
    for method, rows in spatial.groupby("method", sort=False):
        order = rows[rows["seed"] == rows["seed"].iloc[0]].sort_values("euc")["window"].tolist()
        middle = max((len(order) - _EACH) // 2, 0)
        chosen[method] = {
            "typical": order[middle : middle + _EACH],
            "best": order[:_EACH],
            "worst": order[::-1][:_EACH],
        }
    return chosen


def image_of(results: Results, window: int) -> Array | None:
    if not results.plan.with_video:
        return None
    key = results.windows.keys.iloc[window]
    frames = open_frames(results.plan.store, key["sequence"])
    return fixation_image(frames, key["first_fixation"] + results.windows.observed - 1)


def drawable(results: Results, window: int, paths: Array) -> Array:
    """Canonical `[..., 4]` -> `[..., 6]`: x, y, z, duration (0 for none), and u, v in image lengths."""
    tracks = results.windows.tracks
    camera = tracks.cameras[tracks.track[results.windows.last[window]]] or _PLAIN_LENS
    return np.concatenate([np.nan_to_num(paths), camera.to_image(paths[..., :3])[0]], axis=-1).round(3)


def first_seeds(results: Results) -> dict[str, dict[str, Array]]:
    """Method -> outputs, for the methods that forecast in 3D."""
    outputs: dict[str, dict[str, Array]] = {}
    for item in results.forecasts:
        if "path" in item.outputs:
            outputs.setdefault(item.method, item.outputs)
    return outputs


def browser_data(results: Results) -> dict[str, Any]:
    chosen, outputs, windows = picks(results), first_seeds(results), {}
    for window in sorted({window for kinds in chosen.values() for listed in kinds.values() for window in listed}):
        one, jpeg = results.windows.keeping(np.array([window])), io.BytesIO()
        if (image := image_of(results, window)) is not None:
            Image.fromarray(image).save(jpeg, "JPEG", quality=88)
        windows[window] = {
            "title": "{sequence}, from fixation {first_fixation}".format(**one.keys.iloc[0]),
            "image": base64.b64encode(jpeg.getvalue()).decode(),
            "up": one.tracks.observe(one.last, np.zeros(1, int))["up"][0].round(3).tolist(),
            "observed": drawable(results, window, one.past()[0]).tolist(),
            "truth": drawable(results, window, one.truth()[0]).tolist(),
            "forecasts": {},
        }
    for method, kinds in chosen.items():
        for window in {window for listed in kinds.values() for window in listed}:
            shown = {name: values[window].round(3) for name, values in outputs[method].items()}
            shown |= {
                name: drawable(results, window, shown[name]) for name in ("path", "alternatives") if name in shown
            }
            windows[window]["forecasts"][method] = {
                name: values.tolist() for name, values in shown.items() if name != "image_path"
            }
    return {"methods": list(chosen), "picks": chosen, "windows": windows, "first": favourite(results)}


def favourite(results: Results) -> str:
    """The method that is shown first: the one with the lowest EUC."""
    return str(results.metrics.query("space == '3d'").sort_values("euc")["method"].iloc[0])
