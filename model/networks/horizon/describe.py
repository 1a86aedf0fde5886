"""A history as the network sees it: angles and their changes, on scales where a tremor and a head turn both show.

No number depends on where the person stands or which way they face.
"""

from dataclasses import dataclass

import numpy as np

from scanpath3d.model.networks.horizon import stream
from scanpath3d.model.networks.horizon.arrays import Namespace, Values, constant, norm, to_angles, turned, wrapped

RECENT = len(stream.RECENT_S)
_STEPS_S = np.diff(stream.RECENT_S)[:, None]
_FINE = 12  # the head's speed and acceleration are also read over this many of the latest steps


@dataclass(frozen=True)
class Description:
    """Angles are yaw and pitch, in radians."""

    motion: Values  # [batch, features] of the last five seconds
    places: Values  # [batch, earlier moments, features] where gaze was then
    to_places: Values  # [batch, earlier moments, 2] the turn that would take gaze back there
    trends: Values  # [batch, trends, 2] turns that the forecast may continue or undo
    gaze: Values  # [batch, 1, 2] now
    heading: Values  # [batch, 1] the head's yaw now


def describe(xp: Namespace, history: Values) -> Description:
    """`history` is `Stream.history`'s."""

    def squashed(values: Values, scale: float) -> Values:
        """Linear below `scale`, logarithmic above."""
        return xp.asinh(values * (0.5 / scale))

    now = history[:, :1]
    recent = history[:, :RECENT]
    earlier = history[:, RECENT:]
    steps_s = constant(xp, _STEPS_S, history)

    head = to_angles(xp, history[..., stream.FORWARD])
    eyes = wrapped(to_angles(xp, history[..., stream.GAZE]) - head)
    gaze = head + eyes
    heading = head[:, :1, 0]
    resting_eyes = eyes[:, RECENT:].mean(1)[:, None]  # differs by person, and by how the device sits
    eyes_off_rest = eyes - resting_eyes
    positions = turned(xp, history[..., stream.POSITION], -heading)
    log_distance = history[..., stream.LOG_DISTANCE].clip(-4.0, 2.0)
    further = log_distance - log_distance[:, :1]

    head_steps = wrapped(head[:, : RECENT - 1] - head[:, 1:RECENT])
    gaze_steps = head_steps + eyes[:, : RECENT - 1] - eyes[:, 1:RECENT]
    head_turn = head_steps.cumsum(1)
    gaze_turn = gaze_steps.cumsum(1)
    head_velocity = head_steps / steps_s
    gaze_velocity = gaze_steps / steps_s
    head_acceleration = head_velocity[:, :_FINE] - head_velocity[:, 1 : _FINE + 1]
    walk = ((positions[:, : RECENT - 1] - positions[:, 1:RECENT]) / steps_s).clip(-10.0, 10.0)
    roll_velocity = (recent[:, :-1, stream.ROLL] - recent[:, 1:, stream.ROLL]) / steps_s

    # Earlier gaze points, as seen from here. Without a distance they are as good as infinitely far.
    reach = earlier[..., stream.GAZE] * (stream.USUAL_DISTANCE_M * xp.exp(earlier[..., stream.LOG_DISTANCE]))
    seen = reach + earlier[..., stream.POSITION] * earlier[..., stream.HAS_DISTANCE]
    to_places = wrapped(to_angles(xp, seen) - gaze[:, :1])

    motion = [
        0.5 * squashed(gaze_turn, 0.02),
        0.5 * squashed(head_turn, 0.05),
        0.6 * squashed(gaze_velocity, 0.1),
        0.7 * squashed(head_velocity, 0.1),
        0.7 * squashed(norm(gaze_turn), 0.02) - 1.5,
        squashed(norm(gaze_velocity), 0.1) - 1.5,
        squashed(norm(head_velocity), 0.05) - 1.5,
        head_velocity[:, :_FINE].clip(-10.0, 10.0),
        squashed(head_acceleration, 0.03),
        squashed(walk[:, ::2], 0.1),
        squashed(roll_velocity[:, ::2], 0.1),
        0.5 * squashed(further[:, 1:RECENT:2], 0.1),
        squashed(recent[:, ::3, stream.GAZE_AGE].clip(0.0, 2.0), 0.05),
        5 * eyes_off_rest[:, :RECENT],
        5 * eyes[:, 0],
        5 * resting_eyes,
        5 * now[..., stream.ROLL],
        3 * gaze[:, 0, 1],
        3 * head[:, 0, 1],
        3 * gaze[:, RECENT:, 1].mean(1),
        xp.log(xp.abs(eyes_off_rest[:, RECENT:]).mean(1) + 0.01) + 2,
        xp.log(xp.abs(to_places).mean(1) + 0.01) + 1,
        log_distance[:, 0],
        now[..., stream.HAS_DISTANCE],
        xp.log(now[..., stream.PERIOD].clip(0.014, 0.2) / 0.03),  # faster samples add nothing to the moments read
        xp.log((history[:, -1, stream.LAG] + 0.1) / stream.MEMORY_S),
    ]
    places = [
        squashed(to_places, 0.05),
        squashed(norm(to_places), 0.02) - 2,
        5 * eyes_off_rest[:, RECENT:],
        2 * gaze[:, RECENT:, 1:],
        squashed(positions[:, RECENT:].clip(-30.0, 30.0), 0.3),
        further[:, RECENT:],
    ]
    trends = [
        gaze_turn[:, 0:7:2],
        gaze_turn[:, 9:13:3],
        0.2 * head_velocity[:, 0:5:2],
        0.2 * (head_velocity[:, :1] - head_velocity[:, 3:4]),
        eyes_off_rest[:, :1],
        0.1 * walk[:, 4:5, 1:] * xp.exp(-log_distance[:, :1].clip(-2.0, 2.0)),  # parallax
    ]
    return Description(
        motion=xp.concat([part.reshape(history.shape[0], -1) for part in motion], -1),
        places=xp.concat(places, -1),
        to_places=to_places,
        trends=xp.concat(trends, 1),
        gaze=gaze[:, :1],
        heading=heading,
    )
