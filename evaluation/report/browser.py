"""The data of the page's window browser, which `browser.js` draws."""

import base64
import io
from typing import Any

from PIL import Image

from scanpath3d.evaluation.report.examples import View, picks
from scanpath3d.evaluation.report.results import Results
from scanpath3d.evaluation.report.table import number_text
from scanpath3d.pipeline.geometry import Array

_PICKS_OF_THE_BEST = 3  # of each kind; every other method has one


def _chosen_windows(results: Results) -> dict[int, str]:
    """Window -> why it is shown."""
    reasons: dict[int, dict[str, list[str]]] = {}  # window -> kind -> methods
    for method in results.ranked:
        count = _PICKS_OF_THE_BEST if method == results.ranked[0] else 1
        for kind, windows in picks(results, method, count).items():
            for window in windows:
                reasons.setdefault(window, {}).setdefault(kind, []).append(method)
    return {
        window: "; ".join(f"{kind} for {', '.join(methods)}" for kind, methods in kinds.items())
        for window, kinds in reasons.items()
    }


def _jpeg(image: Array) -> str:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=88)
    return base64.b64encode(file.getvalue()).decode()


def _semi_axes(radii: Array) -> str:
    return ", ".join(f"{radius:.2f}" for radius in radii)


def _forecast(view: View, method: str, error: float) -> dict[str, Any]:
    scoring = view.results.scoring
    outputs = view.results.first_seeds[method].outputs
    text = f"{scoring.ranking.heading} {number_text(error, scoring.ranking)} {scoring.ranking.unit}."
    if "radii" in outputs and scoring.has_depth:
        radii = outputs["radii"][view.window]
        first, last = _semi_axes(radii[0]), _semi_axes(radii[-1])
        text += f" Region semi-axes (x, y, z): {first} m at the first step, {last} m at the last."
    alternatives = []
    if "alternatives" in outputs:
        paths = view.drawable(outputs["alternatives"][view.window]).tolist()
        probabilities = outputs["probabilities"][view.window].round(3).tolist()
        alternatives = [{"path": path, "probability": p} for path, p in zip(paths, probabilities, strict=True)]
    return {"path": view.forecast(method).tolist(), "alternatives": alternatives, "text": text}


def browser_data(results: Results) -> list[dict[str, Any]]:
    """Each window that can be chosen, with every method's forecast. `id` is its name in the page's address."""
    errors = {method: results.first_seed_errors(method) for method in results.ranked}
    shown: list[dict[str, Any]] = []
    for window, reason in _chosen_windows(results).items():
        view = View(results, window)
        image = view.image
        sequence, first_fixation = results.windows.keys.iloc[window]
        caption = f"{sequence}, from fixation {first_fixation}."
        if image is None:
            caption += f" There is no image. The head's view spans {view.width_deg:.0f} degrees from left to right."
        shown.append(
            {
                "id": f"{sequence}.{first_fixation}",
                "label": f"{len(shown) + 1}. {reason}",
                "caption": caption,
                "image": None if image is None else _jpeg(image),
                "up": view.up.round(3).tolist(),
                "observed": view.observed.tolist(),
                "truth": view.truth.tolist(),
                "forecasts": {method: _forecast(view, method, errors[method][window]) for method in results.ranked},
            }
        )
    return shown
