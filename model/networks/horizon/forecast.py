"""From the network's knots to a forecast for any time ahead, and such forecasts along a whole recording."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from scanpath3d.model.inference.outputs import joined, require_finite
from scanpath3d.model.networks.horizon import stream
from scanpath3d.model.networks.horizon.adapt import TICK_S, Adapter, Correction, blended
from scanpath3d.model.networks.horizon.arrays import Layer, Namespace, Values, constant, normalised
from scanpath3d.model.networks.horizon.knots import KNOTS_S, MAX_AHEAD_S, Knots, forecast_knots
from scanpath3d.model.networks.horizon.stream import Samples, level_axes
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.streams import chunks

_TIMES_S = np.concatenate([[0], KNOTS_S])
_RISE_S = np.diff(_TIMES_S, prepend=-1)
_FALL_S = np.diff(_TIMES_S, append=MAX_AHEAD_S + 1)
_BATCH = 512

# The columns of the curve that is interpolated between the knots.
_DIRECTION = slice(0, 3)
_LOG_DISTANCE = slice(3, 4)
_LOG_RADIUS = slice(4, 5)
_MOVE = slice(5, 8)  # of the head, from now


@dataclass(frozen=True)
class Rays:
    """Forecasts for `[samples, times ahead]`, in the user's world."""

    head: Values  # [samples, times, 3] where the head will be, metres
    direction: Values  # [samples, times, 3] unit
    point: Values  # [samples, times, 3] NaN if the last valid gaze had no distance
    radius_deg: Values  # [samples, times] of the cone around `direction`

    def require_finite(self) -> None:
        require_finite({"head": self.head, "direction": self.direction, "radius_deg": self.radius_deg})


def check_ahead(seconds: object) -> float:
    if not isinstance(seconds, int | float | np.integer | np.floating) or not 0 <= seconds <= MAX_AHEAD_S + 1e-6:
        raise UserError(f"The time ahead is in seconds, from 0 to {MAX_AHEAD_S:g}, not {seconds!r}.")
    return float(seconds)


def time_weights(xp: Namespace, ahead_s: Values) -> Values:
    """`[times, 1 + knots]`: the weights of now and of each knot, which interpolate to `ahead_s` `[times]`."""
    past = ahead_s[:, None].clip(0.0, MAX_AHEAD_S) - constant(xp, _TIMES_S, ahead_s)
    slope = xp.where(past < 0, -constant(xp, _RISE_S, ahead_s), constant(xp, _FALL_S, ahead_s))
    return (1 - past / slope).clip(0.0, 1.0)


def rays_at(xp: Namespace, knots: Knots, rows: Values, correction: Correction, ahead_s: Values, level: Values) -> Rays:
    """`rows` `[samples, COLUMNS]` are the samples at which `knots` were forecast."""
    now = rows[:, None]
    later = [
        blended(knots.held_direction, knots.direction, correction.share),
        blended(knots.held_log_distance, knots.log_distance, correction.share),
        knots.log_radius + correction.log_widening,
        knots.position,
    ]
    curve = xp.concat(later, -1)
    first_knot = curve[:, :1]
    no_move = 0 * now[..., stream.POSITION]
    seen = [now[..., stream.GAZE], now[..., stream.LOG_DISTANCE], first_knot[..., _LOG_RADIUS], no_move]
    start = xp.where(now[..., stream.GAZE_AGE] > 0, first_knot, xp.concat(seen, -1))  # in a blink, now is a guess
    curve = time_weights(xp, ahead_s) @ xp.concat([start, curve], 1)

    direction = normalised(curve[..., _DIRECTION]) @ level.T
    distance = stream.USUAL_DISTANCE_M * xp.exp(curve[..., _LOG_DISTANCE])
    distance = xp.where(now[..., stream.HAS_DISTANCE] > 0, distance, math.nan)
    head = (now[..., stream.POSITION] + curve[..., _MOVE]) @ level.T
    radius_deg = (xp.exp(curve[..., _LOG_RADIUS.start]) * (180 / math.pi)).clip(0.0, 180.0)
    return Rays(head, direction, head + direction * distance, radius_deg)


def scored_samples(time_s: Array) -> Array:
    """The indices of the samples at which a forecaster scores itself."""
    following = time_s.searchsorted(time_s + TICK_S).tolist()
    scored = [0]
    while following[scored[-1]] < len(time_s):
        scored.append(following[scored[-1]])
    return np.array(scored)


def forecast_along(layers: Mapping[str, Layer], samples: Samples, ahead_s: Array, wanted: Array | None = None) -> Rays:
    """What a live forecaster says after each of the `usable` samples, or after the `wanted` ones, which rise."""
    whole = samples.stream()
    level = level_axes(np, samples.up)
    adapter = Adapter()
    wanted = np.arange(len(whole.time_s)) if wanted is None else wanted
    scored = scored_samples(whole.time_s)
    needed = np.union1d(wanted, scored)
    is_scored = np.isin(needed, scored)
    parts = []
    for batch in chunks(len(needed), _BATCH):
        indices = needed[batch]
        knots = forecast_knots(np, layers, whole.history(indices))
        corrections = []
        for row, (index, ticks) in enumerate(zip(indices, is_scored[batch], strict=True)):
            if ticks:
                adapter.tick(whole, whole.time_s[index], knots, row)
            corrections.append((adapter.correction.share, adapter.correction.log_widening))
        correction = Correction(*np.array(corrections).swapaxes(0, 1))
        rays = rays_at(np, knots, whole.rows[indices], correction, ahead_s, level)
        rays.require_finite()
        parts.append(vars(rays))
    is_wanted = np.isin(needed, wanted)
    return Rays(**{name: values[is_wanted] for name, values in joined(parts).items()})
