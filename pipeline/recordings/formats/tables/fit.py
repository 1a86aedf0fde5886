"""How well one reading of a table fits the way that people look around.

Eyes stay near the head's forward direction, and while the head turns they often hold gaze still in the world.
`docs/tables.md` says how the limits here fare on real recordings.
"""

import math
from dataclasses import dataclass

import numpy as np

from scanpath3d.pipeline.geometry import Array, angle, length, rotation

STEP_S = 0.1  # movement is measured between samples this far apart
_TURNING_DEG_PER_S = 6.0
_INDEPENDENT_S = 0.15  # steps that are closer in time tell the same story
_MIN_TURNING_S = 1.0

_FORWARD = np.array([0.0, 0.0, 1.0])
_TOP = np.array([0.0, -1.0, 0.0])

_IMPOSSIBLE_OFFSET_DEG = 60.0
_USUAL_OFFSET_DEG = 35.0
_WIDE_SCATTER_DEG = 20.0
_UPSIDE_DOWN_DEG = 100.0
_USUAL_TILT_DEG = 55.0
_SAME_DEG = 3.0
_SAME_SCORE = 0.1

_UNSTEADY = 0.02
_STANDARD_ERRORS = 3.0
_LEAST_GAIN = 0.04  # of steadiness, as are the next two
_PLAIN_GAIN = 0.5
_TOLERATED_LOSS = 0.15

_HIGH_SLIP = 0.7
_SLIP_FACTOR = 1.2
_MIN_TURNING_FOR_SLIP_S = 3.0


@dataclass(frozen=True)
class Turns:
    """What gaze does in the world while the head turns. The defaults are for a head that hardly turns."""

    seconds: float = 0.0
    steadiness: float = 0.0  # the share of the time in which gaze holds still, less that in which it does so wrongly
    steadiness_error: float = 0.0  # its standard error
    slip: float = 0.0  # the lower quartile of gaze's speed over the head's

    @property
    def are_unsteady(self) -> bool:
        return self.steadiness < _UNSTEADY

    @property
    def are_slipping(self) -> bool:
        return self.seconds >= _MIN_TURNING_FOR_SLIP_S and self.slip > _HIGH_SLIP

    def are_steadier_than(self, other: "Turns", least_gain: float = _LEAST_GAIN) -> bool:
        chance = _STANDARD_ERRORS * math.hypot(self.steadiness_error, other.steadiness_error)
        gain = self.steadiness - other.steadiness
        return other.are_unsteady and self.steadiness > 0 and gain > max(least_gain, chance)

    def slip_less_than(self, other: "Turns") -> bool:
        holds_more = self.steadiness > max(other.steadiness, 0)
        return other.are_slipping and other.slip > _SLIP_FACTOR * self.slip and holds_more


@dataclass(frozen=True)
class Fit:
    offset_deg: float  # the median angle between gaze and the head's forward direction
    scatter_deg: float  # the mean angle between gaze in the head and its own mean, so a constant offset plays no part
    tilt_deg: float  # the median angle between the top of the head and up; 0 if up is not known
    turns: Turns

    @property
    def is_impossible(self) -> bool:
        return self.offset_deg > _IMPOSSIBLE_OFFSET_DEG

    @property
    def is_doubtful(self) -> bool:
        """Only then can another reading fit far better."""
        is_odd = self.scatter_deg > _WIDE_SCATTER_DEG or self.tilt_deg > _UPSIDE_DOWN_DEG
        return self.is_impossible or is_odd or self.turns.are_unsteady or self.turns.are_slipping

    @property
    def score(self) -> float:
        """To rank readings: higher is better."""
        return self.turns.steadiness - (self.offset_deg + self.tilt_deg / 2) / 100

    def is_about_as_good_as(self, other: "Fit") -> bool:
        return self.score > other.score - _SAME_SCORE

    def _is_tighter_than(self, other: "Fit") -> bool:
        """Gaze that rests on one thing while the head moves is scattered in the head too, but it is steady."""
        stays_steady = self.turns.steadiness > max(0, other.turns.steadiness - _TOLERATED_LOSS)
        return stays_steady and other.scatter_deg > max(_WIDE_SCATTER_DEG, 1.5 * self.scatter_deg)

    def is_far_better_than(self, other: "Fit") -> bool:
        if self.offset_deg > _USUAL_OFFSET_DEG or self.tilt_deg > max(_USUAL_TILT_DEG, other.tilt_deg):
            return False
        if other.is_impossible or (other.tilt_deg > _UPSIDE_DOWN_DEG and self.tilt_deg < _USUAL_TILT_DEG):
            return True
        if self.offset_deg > other.offset_deg + _SAME_DEG:
            # Eyes that rest in the head look steady under some wrong readings, so here the evidence must be plain.
            eyes_move = other.turns.steadiness < 0 and other.scatter_deg > _SAME_DEG
            return eyes_move and self.turns.are_steadier_than(other.turns, _PLAIN_GAIN)
        is_mirror_image = math.isclose(self.offset_deg, other.offset_deg, abs_tol=1e-6)
        if is_mirror_image and self.turns.slip_less_than(other.turns):
            return True
        return self.turns.are_steadier_than(other.turns) or self._is_tighter_than(other)


def _measure_turns(poses: Array, directions: Array, step_s: Array, spacing_s: float) -> Turns:
    head_angles = angle(rotation(poses[0]).apply(_FORWARD), rotation(poses[1]).apply(_FORWARD))
    turning = np.degrees(head_angles) / step_s > _TURNING_DEG_PER_S
    seconds = float(turning.sum() * min(spacing_s, _INDEPENDENT_S))
    if seconds < _MIN_TURNING_S:
        return Turns()
    before, after = directions[:, turning]
    head_turn = rotation(poses[1, turning]) * rotation(poses[0, turning]).inv()
    carried = head_turn.apply(before) - before  # how gaze would have moved, had the eyes not moved in the head

    def moves_by(gain: float) -> Array:
        return np.asarray(length(after - before - gain * carried) < 0.5 * length(carried), float)

    # Gaze that really holds still seems to move against the head if it is in the head's frame but read as the
    # world's. It seems to move twice as far as the head if it is the other way round, or if an axis is mirrored.
    scores = moves_by(0) - moves_by(-1) - moves_by(2)
    error = scores.std() / np.sqrt(seconds / _INDEPENDENT_S)
    slip = np.percentile(angle(before, after) / head_angles[turning], 25)
    return Turns(seconds, float(scores.mean()), float(error), float(slip))


def measure_fit(poses: Array, directions: Array, step_s: Array, spacing_s: float, up: Array | None) -> Fit:
    """From `n` steps: camera poses `[2, n, 7]` and world directions `[2, n, 3]` at their two ends.

    Each lasts `step_s` `[n]`, and they start `spacing_s` apart. `up` `[3]` is the world's, if it is known.
    """
    head = rotation(poses[0])
    in_head = head.inv().apply(directions[0])
    offset = np.median(angle(in_head, _FORWARD))
    scatter = angle(in_head, in_head.mean(axis=0)).mean()
    tilt = 0.0 if up is None else np.median(angle(head.apply(_TOP), up))
    offset_deg, scatter_deg, tilt_deg = np.degrees([offset, scatter, tilt]).tolist()
    return Fit(offset_deg, scatter_deg, tilt_deg, _measure_turns(poses, directions, step_s, spacing_s))
