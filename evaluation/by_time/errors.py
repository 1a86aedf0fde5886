"""The angle between forecast and true gaze, for a model and for simple rules."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from scanpath3d.model.networks.horizon import stream
from scanpath3d.model.networks.horizon.arrays import Layer, normalised
from scanpath3d.model.networks.horizon.augment import thinned
from scanpath3d.model.networks.horizon.forecast import forecast_along, scored_samples
from scanpath3d.model.networks.horizon.recorded import rays_table
from scanpath3d.model.networks.horizon.stream import Samples, Stream, level_axes
from scanpath3d.pipeline.geometry import SECOND, Array, angle

AHEAD_S = np.array([0.1, 0.2, 0.3, 0.5, 0.75, 1.0, 1.5, 2.0])
_VELOCITY_OVER_S = 0.1


def _carried_on(before: Array, now: Array, steps: Array) -> Array:
    """`[n, times, 3]`: unit directions `[n, 3]` go on along their great circle, for `steps` `[times]` more."""
    onward = normalised(now * (now * before).sum(-1, keepdims=True) - before)
    turn = np.minimum(angle(before, now)[:, None] * steps, np.pi)[..., None]
    return np.asarray(now[:, None] * np.cos(turn) + onward[:, None] * np.sin(turn))


def rule_directions(seen: Stream, samples: Array, ahead_s: Array, later_heads: Array) -> dict[str, Array]:
    """`[samples, times, 3]` for each rule, in the level world.

    Holding keeps the last valid gaze point, if it has a distance. It is seen from `later_heads`, where the head truly
    goes, so that holding is not blamed for the person's walking.
    """
    now = seen.rows[samples, None]
    reach = now[..., stream.GAZE] * stream.USUAL_DISTANCE_M * np.exp(now[..., stream.LOG_DISTANCE])
    walked = (later_heads - now[..., stream.POSITION]) * now[..., stream.HAS_DISTANCE]
    before, _ = seen.truth(seen.time_s[samples] - _VELOCITY_OVER_S)
    return {
        "hold": reach - walked,
        "head_direction": now[..., stream.FORWARD].repeat(len(ahead_s), 1),
        "constant_velocity": _carried_on(before[:, stream.GAZE], now[:, 0, stream.GAZE], ahead_s / _VELOCITY_OVER_S),
    }


def scored_forecasts(
    layers: Mapping[str, Layer], samples: Samples, ahead_s: Array = AHEAD_S, rate_hz: float | None = None
) -> pd.DataFrame:
    """`rays_table` at about ten valid samples a second, with `error_deg` and each rule's `<rule>_error_deg`.

    Times whose truth is unknown are left out. With `rate_hz`, every method is given only that many samples a second.
    """
    real = samples.stream()
    given = samples.taking(thinned(real.time_s, rate_hz)) if rate_hz else samples
    seen = given.stream() if rate_hz else real
    scored = scored_samples(seen.time_s)
    scored = scored[seen.rows[scored, stream.GAZE_AGE.start] == 0]
    truth, known = real.truth((given.time_ns[scored, None] - samples.time_ns[0]) / SECOND + ahead_s)

    rays = forecast_along(layers, given, ahead_s, scored)
    table = rays_table(given.time_ns[scored], ahead_s, rays)
    table["error_deg"] = np.degrees(angle(rays.direction @ level_axes(np, samples.up), truth[..., stream.GAZE])).ravel()
    for rule, directions in rule_directions(seen, scored, ahead_s, truth[..., stream.POSITION]).items():
        table[f"{rule}_error_deg"] = np.degrees(angle(directions, truth[..., stream.GAZE])).ravel()
    return table[known.ravel()]
