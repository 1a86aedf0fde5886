"""What the network computes: a residual MLP over recent motion, which attends to where gaze was in the last 20 s."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from scanpath3d.model.networks.horizon import stream
from scanpath3d.model.networks.horizon.arrays import (
    Layer,
    Namespace,
    Values,
    constant,
    float32,
    from_angles,
    norm,
    turned,
)
from scanpath3d.model.networks.horizon.describe import describe

# The times ahead that it forecasts. Others are interpolated.
KNOTS_S = np.array([0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1.0, 1.5, 2.0])
MAX_AHEAD_S = float(KNOTS_S[-1])
_GROWTH = 0.7
USUAL_TURN = 0.3 * KNOTS_S[:, None] ** _GROWTH  # radians that gaze moves by each: the unit of outputs and of the loss
COVERAGE = 0.9  # of the cone

PLACE_WIDTH = 32
READS = 4  # attention heads that tell the MLP about earlier places
RETURNS = 3  # attention heads that each pick a place to return to
FIXED_OUTPUTS = 8  # of each knot, before those for the returns and the trends
COMPONENTS = 5
COMPONENT_OUTPUTS = 7  # a logit, three centres and three scales
_COMPONENT_UNITS = USUAL_TURN[:, None] * np.exp(np.linspace(-2.5, 0.5, COMPONENTS))[:, None] * [1, 1, 2]
_NARROWEST = np.array([0.004, 0.004, 0.015])


@dataclass(frozen=True)
class Knots:
    """The forecast at each of `KNOTS_S`, in the level world, with positions measured from the head's now."""

    direction: Values  # [batch, knots, 3] unit, from where the head will be
    log_distance: Values  # [batch, knots, 1]
    held_direction: Values  # the same two, if gaze stays on its point; or, without a distance, in its direction
    held_log_distance: Values
    position: Values  # [batch, knots, 3] of the head
    log_radius: Values  # [batch, knots, 1] of the cone, radians
    gaze: Values  # [batch, 1, 2] yaw and pitch now
    staleness: Values  # [batch, knots, 1] 1, or more in a blink: gaze has had that much longer to move
    state: Values  # [batch, width] what `mixture` reads


@dataclass(frozen=True)
class Mixture:
    """Laplace distributions over the change, from now, of gaze's yaw, pitch and log distance."""

    logits: Values  # [batch, knots, components]
    centres: Values  # [batch, knots, components, 3]
    scales: Values  # [batch, knots, components, 3]


def forecast_knots(xp: Namespace, layers: Mapping[str, Layer], history: Values) -> Knots:
    batch = history.shape[0]
    seen = describe(xp, history)
    now = history[:, :1]
    usual = constant(xp, USUAL_TURN, history)
    gaze_age_s = now[..., stream.GAZE_AGE].clip(0.0, 2.0)
    staleness = (1 + gaze_age_s / constant(xp, KNOTS_S[:, None], history)) ** _GROWTH
    places = layers["places"](seen.places)

    def attend(queries: Values) -> Values:
        return layers["softmax"](queries.reshape(batch, -1, PLACE_WIDTH) @ places.mT * PLACE_WIDTH**-0.5)

    state = layers["motion"](seen.motion)
    state = state + layers["block0"](state)
    reads = attend(layers["ask"](state))
    answers = xp.concat([reads @ places, reads @ seen.places[..., :2]], -1)
    state = state + layers["answer"](answers.reshape(batch, -1))
    for block in sorted(name for name in layers if name.startswith("block"))[1:]:
        state = state + layers[block](state)
    state = layers["norm"](state)

    outputs = float32(layers["outputs"](state)).reshape(batch, len(KNOTS_S), -1)
    step = outputs[..., 0:2]
    log_step_size = outputs[..., 2:3]
    move = outputs[..., 3:6]
    further = outputs[..., 6:7]
    log_radius = outputs[..., 7:8]
    return_logits = outputs[..., FIXED_OUTPUTS : FIXED_OUTPUTS + RETURNS]
    trend_weights = outputs[..., FIXED_OUTPUTS + RETURNS :]

    # Gaze turns by a free step, goes on with its own and the head's trends, and returns to earlier places.
    free_step = step * xp.exp(log_step_size.clip(-6.0, 3.0))
    trend = 3 * (trend_weights @ seen.trends)
    to_chosen_places = attend(layers["returns"](state)) @ seen.to_places
    back = layers["sigmoid"](return_logits - 3) @ to_chosen_places
    turn = usual * staleness * (free_step + trend) + back

    position = turned(xp, move * usual, seen.heading)
    distance = stream.USUAL_DISTANCE_M * xp.exp(now[..., stream.LOG_DISTANCE])
    held = now[..., stream.GAZE] * distance - position * now[..., stream.HAS_DISTANCE]
    held_distance = norm(held)
    return Knots(
        direction=from_angles(xp, seen.gaze + turn),
        log_distance=now[..., stream.LOG_DISTANCE] + 0.3 * further,
        held_direction=held / held_distance,
        held_log_distance=xp.log(held_distance / stream.USUAL_DISTANCE_M),
        position=position,
        log_radius=log_radius + xp.log(usual * staleness),
        gaze=seen.gaze,
        staleness=staleness,
        state=state,
    )


def mixture(xp: Namespace, layers: Mapping[str, Layer], knots: Knots) -> Mixture:
    outputs = float32(layers["mixture"](knots.state)).reshape(-1, len(KNOTS_S), COMPONENTS, COMPONENT_OUTPUTS)
    units = constant(xp, _COMPONENT_UNITS, outputs) * knots.staleness[..., None]
    scales = 0.5 * units * xp.exp(outputs[..., 4:].clip(-6.0, 4.0)) + constant(xp, _NARROWEST, outputs)
    return Mixture(outputs[..., 0], units * outputs[..., 1:4], scales)
