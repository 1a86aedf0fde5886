"""Forecast by time after each sample of a recording."""

from collections.abc import Sequence

import numpy as np

from scanpath3d.model.inference.forecast_table import WORLD
from scanpath3d.model.inference.one_recording import OpenRecording
from scanpath3d.model.inference.prediction import Prediction
from scanpath3d.model.networks.horizon.forecast import check_ahead, forecast_along
from scanpath3d.model.networks.horizon.recorded import rays_table, samples_of
from scanpath3d.model.networks.horizon.saved import HorizonModel
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.gaze_points.scene import read_scene
from scanpath3d.pipeline.recordings.recording import DIRECTION, XYZ

USUAL_AHEAD_S = (0.1, 0.2, 0.3, 0.5, 1.0, 2.0)


def times_ahead(ahead_s: float | Sequence[float] | None) -> list[float]:
    """Checked, in order, and each once."""
    asked = np.ravel(USUAL_AHEAD_S if ahead_s is None else ahead_s).tolist()
    if not asked:
        raise UserError("Give at least one time ahead.")
    return sorted(set(map(check_ahead, asked)))


def predict_by_time(model: HorizonModel, opened: OpenRecording, ahead_s: list[float]) -> Prediction:
    entry = opened.entry
    recording = opened.recording
    points = opened.gaze_points(opened.intersection)
    samples = samples_of(recording, points, opened.intersection.method)
    rays = forecast_along(model.layers, samples, np.array(ahead_s))
    table = rays_table(samples.time_ns, np.array(ahead_s), rays)
    to_source = recording.setup.to_source
    if to_source != [1, 1, 1]:
        table[[f"source_{axis}" for axis in XYZ]] = table[WORLD].to_numpy() * to_source
        table[[f"source_{column}" for column in DIRECTION]] = table[DIRECTION].to_numpy() * np.sign(to_source)
    return Prediction(entry, recording, read_scene(entry.path) if entry.has_objects else [], points, None, table)
