"""Forecast by time after each sample of a recording."""

from collections.abc import Sequence

import numpy as np

from scanpath3d.model.inference.one_recording import OpenRecording
from scanpath3d.model.inference.prediction import Prediction
from scanpath3d.model.networks.horizon.forecast import check_ahead, forecast_along
from scanpath3d.model.networks.horizon.recorded import rays_table, samples_of
from scanpath3d.model.networks.horizon.saved import HorizonModel
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array

USUAL_AHEAD_S = (0.1, 0.2, 0.3, 0.5, 1.0, 2.0)


def times_ahead(ahead_s: float | Sequence[float] | None) -> Array:
    """Checked, in order, and each once."""
    asked = np.ravel(USUAL_AHEAD_S if ahead_s is None else ahead_s).tolist()
    if not asked:
        raise UserError("Give at least one time ahead.")
    return np.unique([check_ahead(seconds) for seconds in asked])


def predict_by_time(model: HorizonModel, opened: OpenRecording, ahead_s: Array) -> Prediction:
    points = opened.gaze_points(opened.intersection)
    samples = samples_of(opened.recording, points, opened.intersection.method)
    rays = forecast_along(model.layers, samples, ahead_s)
    table = rays_table(samples.time_ns, ahead_s, rays)
    opened.add_source_columns(table)
    return Prediction(opened.entry, opened.recording, opened.scene(), points, None, table)
