"""Which gaze samples can be trusted. No rule uses a later sample, so stored and live data are judged alike."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from scanpath3d.pipeline.geometry import SECOND, Array, length

SENTINELS = (-1.0, -9999.0)  # what trackers write into every coordinate of a vector that they could not measure
MIN_DISTANCE_M = 0.05  # a nearer point is inside the head: an engine's ray has hit the eye that it starts from
MAX_DISTANCE_M = 99.0  # a ray that hits nothing ends at an engine's far plane, 100 m away or more
MAX_FROZEN_NS = 2 * SECOND
_THAWING_GAP_NS = SECOND // 2  # gaze that is lost for longer starts afresh, even at the same value
_UNCHANGED = 1e-7  # radians or metres: the same numbers again
_UNCHANGED_IN_HEAD = 2e-5  # radians; the rounding of the head's pose enters too


class Fault(IntEnum):
    """Why a sample is invalid. From `NO_DISTANCE` on, only its distance is: its direction holds."""

    NONE = 0
    NO_POSE = 1
    NO_GAZE = 2
    SENTINEL = 3
    INSIDE_HEAD = 4
    BEHIND_HEAD = 5
    FROZEN = 6
    NO_DISTANCE = 7
    MISSED = 8
    CAPPED = 9


def has_direction(faults: Array) -> Array:
    return np.asarray((faults == Fault.NONE) | (faults >= Fault.NO_DISTANCE))


@dataclass(frozen=True)
class Rays:
    """Consecutive gaze samples in the world, in metres. NaN where unknown."""

    time_ns: Array  # [n]
    poses: Array  # [n, 7] world_camera
    origins: Array  # [n, 3]
    directions: Array  # [n, 3] unit
    distances: Array  # [n]

    def points(self) -> Array:
        """`[n, 3]`."""
        return np.asarray(self.origins + self.distances[:, None] * self.directions)

    def in_head(self) -> Array:
        """The directions `[n, 3]` in the camera's frame. Unlike SciPy's rotations, this passes NaN through."""
        x, y, z, w = self.poses[:, 3:].T
        half_turn = np.array([[w, z, -y], [-z, w, x], [y, -x, w]])
        along = np.einsum("ni,ni->n", self.poses[:, 3:6], self.directions)
        turned = np.einsum("ijn,nj->ni", half_turn, self.directions)
        return np.asarray(2 * (w[:, None] * turned + along[:, None] * self.poses[:, 3:6]) - self.directions)


def _holds_only(vectors: Array, values: tuple[float, ...]) -> Array:
    """`[n]`: are all three coordinates one of `values`?"""
    distances = np.abs(vectors[:, :, None] - values).max(axis=1)
    return np.asarray(distances.min(axis=1) < 1e-6)


class SampleRules:
    """Judges one stream of samples, in blocks of any size. `to_source` is the recording's `Setup.to_source`."""

    def __init__(self, to_source: tuple[float, ...] | list[float] = (1.0, 1.0, 1.0)) -> None:
        self._to_source = np.array(to_source)
        self._last_ns = 0
        self._last_gaze = np.full((1, 3, 3), np.nan)
        self._unchanged_since_ns = np.zeros(3, np.int64)

    def check(self, rays: Rays) -> Array:
        """`[n]` the `Fault` of each of the next samples."""
        points, in_head = rays.points(), rays.in_head()
        faults = np.zeros(len(points), np.uint8)

        # Where a sample has several faults, the last of these names it.
        faults[np.isnan(rays.distances)] = Fault.NO_DISTANCE
        faults[rays.distances > MAX_DISTANCE_M] = Fault.MISSED
        faults[in_head[:, 2] <= 0] = Fault.BEHIND_HEAD
        faults[rays.distances < MIN_DISTANCE_M] = Fault.INSIDE_HEAD
        faults[self._is_sentinel(rays, points)] = Fault.SENTINEL
        faults[~np.isfinite(rays.directions).all(axis=1)] = Fault.NO_GAZE
        faults[~np.isfinite(rays.poses).all(axis=1)] = Fault.NO_POSE

        tracked = np.flatnonzero(has_direction(faults))
        if len(tracked):
            gaze = np.stack([rays.directions, points, in_head], axis=1)
            frozen = self._is_frozen(rays.time_ns[tracked], gaze[tracked])
            faults[tracked[frozen]] = Fault.FROZEN
        return faults

    def _is_sentinel(self, rays: Rays, points: Array) -> Array:
        in_point = _holds_only(points * self._to_source, (0.0, *SENTINELS))
        in_direction = _holds_only(rays.directions * np.sign(self._to_source), (-(3**-0.5),))
        in_position = _holds_only(rays.poses[:, :3] * self._to_source, SENTINELS)
        return np.asarray(in_point | in_direction | in_position)

    def _is_frozen(self, time_ns: Array, gaze: Array) -> Array:
        """`gaze` `[n, 3, 3]` has the three things that a stalled tracker may repeat.

        They are the direction in the world, the point, and the direction in the head.
        """
        steps = length(gaze - np.concatenate([self._last_gaze, gaze[:-1]]))
        intervals_ns = time_ns - np.concatenate([[self._last_ns], time_ns[:-1]])
        unchanged = (steps < (_UNCHANGED, _UNCHANGED, _UNCHANGED_IN_HEAD)) & (intervals_ns <= _THAWING_GAP_NS)[:, None]
        changed_ns = np.where(unchanged, np.iinfo(np.int64).min, time_ns[:, None])
        changed_ns[0, unchanged[0]] = self._unchanged_since_ns[unchanged[0]]
        since_ns = np.maximum.accumulate(changed_ns)

        self._last_ns, self._last_gaze, self._unchanged_since_ns = time_ns[-1], gaze[-1:], since_ns[-1]
        return np.asarray(time_ns - since_ns.min(axis=1) > MAX_FROZEN_NS)
