"""Gaze and head samples at any rate, and what they say about any moment between them.

Everything here is in the level world: the user's world, turned so that z is up.
"""

from dataclasses import dataclass

import numpy as np

from scanpath3d.model.networks.horizon.arrays import Namespace, Values, constant, normalised
from scanpath3d.pipeline.geometry import SECOND, Array

# The columns of a sample's row. In a blink, those that describe gaze repeat the last valid sample's.
GAZE = slice(0, 3)  # unit, from the head
LOG_DISTANCE = slice(3, 4)  # of the gaze point, in units of USUAL_DISTANCE_M; 0 where unknown
HAS_DISTANCE = slice(4, 5)
FORWARD = slice(5, 8)  # of the head, unit
ROLL = slice(8, 9)  # how far the head's right axis points up
POSITION = slice(9, 12)  # of the head, metres
GAZE_AGE = slice(12, 13)  # seconds since the last valid gaze
PERIOD = slice(13, 14)  # seconds since the sample before
COLUMNS = 14
LAG = slice(14, 15)  # in a history alone: how long ago the moment really is, which is less in a young stream

USUAL_DISTANCE_M = 2.0
FIRST_PERIOD_S = 0.1  # what the first sample, with none before it, is given
MAX_GAP_S = 0.2  # gaze between samples that are further apart is unknown

# The moments that the network reads, in seconds ago: recent ones for motion, and earlier ones as places to return to.
RECENT_S = np.array([0, 14, 28, 42, 60, 80, 100, 130, 165, 200, 250, 300, 400, 500, 650, 800]) / 1000
RECENT_S = np.concatenate([RECENT_S, [1, 1.3, 1.6, 2, 2.5, 3.2, 4, 5]])
EARLIER_S = np.cumsum(np.linspace(0.15, 0.85, 40))
LAGS_S = np.concatenate([RECENT_S, EARLIER_S])
MEMORY_S = float(LAGS_S.max())
_SPARE_ROWS = 256  # that a live stream makes room for at a time


def _axes_from_products() -> Array:
    """`[16, 6]`: a rotation's z and x axes are linear in the products of its quaternion's parts."""
    x, y, z, w = np.eye(4)
    o = np.outer
    forward = [2 * (o(x, z) + o(y, w)), 2 * (o(y, z) - o(x, w)), o(w, w) + o(z, z) - o(x, x) - o(y, y)]
    right = [o(w, w) + o(x, x) - o(y, y) - o(z, z), 2 * (o(x, y) + o(z, w)), 2 * (o(x, z) - o(y, w))]
    return np.stack([*forward, *right], -1).reshape(16, 6)


_AXES = _axes_from_products()


def level_axes(xp: Namespace, up: Values) -> Values:
    """`[3, 3]`: world vectors times this are in the level world. Which way its x points changes no forecast."""
    up = normalised(up)
    axes = constant(xp, np.eye(3), up)
    across = xp.where(xp.abs(up[0]) < 0.7, axes[0], axes[1])
    x = normalised(across - up * (across * up).sum())
    y = xp.roll(up, -1, 0) * xp.roll(x, 1, 0) - xp.roll(up, 1, 0) * xp.roll(x, -1, 0)  # the cross product
    return xp.stack([x, y, up], -1)


def gaze_columns(xp: Namespace, directions: Values, distances: Values, level: Values) -> Values:
    """`[n, 5]`, from world directions `[n, 3]` and metres `[n]`, which are unknown unless positive."""
    known = distances[:, None] > 0
    metres = xp.where(known, distances[:, None], USUAL_DISTANCE_M).clip(0.05, 1000.0)
    has_distance = xp.ones_like(metres) * known
    return xp.concat([normalised(directions) @ level, xp.log(metres / USUAL_DISTANCE_M), has_distance], -1)


def head_columns(xp: Namespace, poses: Values, level: Values) -> Values:
    """`[n, 7]`, from the camera's world poses `[n, 7]`."""
    turns = normalised(poses[:, 3:])
    products = (turns[:, :, None] * turns[:, None]).reshape(-1, 16)
    axes = products @ constant(xp, _AXES, poses)
    forward = axes[:, :3] @ level
    roll = axes[:, 3:] @ level[:, 2:]
    return xp.concat([forward, roll, poses[:, :3] @ level], -1)


@dataclass(frozen=True)
class Stream:
    """A row for each sample that has a head pose, from the first with valid gaze on."""

    time_s: Array  # [n] rising, since the first
    rows: Array  # [n, COLUMNS]

    def _between(self, time_s: Array) -> tuple[Array, Array, Array]:
        """The rows before and at or after each time, and the weight of the second."""
        after = np.minimum(self.time_s.searchsorted(time_s), len(self.time_s) - 1)
        before = np.maximum(after - 1, 0)
        start = self.time_s[before]
        interval_s = np.maximum(self.time_s[after] - start, 1e-9)
        weight = np.minimum(np.maximum(time_s - start, 0) / interval_s, 1)
        return before, after, weight

    def _mixed(self, before: Array, after: Array, weight: Array) -> Array:
        first = self.rows.take(before, 0)
        rows = self.rows.take(after, 0)
        rows -= first
        rows *= weight[..., None].astype(rows.dtype)
        rows += first
        return np.asarray(rows)

    def history(self, samples: Array, span_s: Array | None = None) -> Array:
        """`[n, len(LAGS_S), COLUMNS + 1]`: the network's input at these samples. It reads none that is later.

        Positions are measured from the sample's own. `span_s` `[n]` hides whatever is older.
        """
        now_s = self.time_s[samples][:, None]
        lags_s = np.minimum(LAGS_S, now_s if span_s is None else np.minimum(now_s, span_s[:, None]))
        rows = self._mixed(*self._between(now_s - lags_s))
        rows[..., POSITION] -= self.rows[samples, None, POSITION]
        return np.concatenate([rows, lags_s[..., None]], -1, dtype=np.float32)

    def truth(self, time_s: Array) -> tuple[Array, Array]:
        """Rows `[..., COLUMNS]` at these times, and where gaze is known: not in a blink, a gap or after the end."""
        before, after, weight = self._between(time_s)
        rows = self._mixed(before, after, weight)
        rows[..., GAZE] = normalised(rows[..., GAZE])
        unbroken = self.time_s[after] - self.time_s[before] <= MAX_GAP_S
        eyes_open = rows[..., GAZE_AGE.start] < 1e-6
        recorded = time_s <= self.time_s[-1] + 1e-9
        return rows, unbroken & eyes_open & recorded


def with_blinks_filled(time_s: Array, gaze: Array, head: Array, valid: Array) -> Stream:
    """From `gaze_columns` and `head_columns`. The first sample must be valid."""
    latest = np.maximum.accumulate(np.where(valid, np.arange(len(valid)), 0))
    periods = np.concatenate([[FIRST_PERIOD_S], np.diff(time_s)])
    return Stream(time_s, np.column_stack([gaze[latest], head, time_s - time_s[latest], periods]))


@dataclass(frozen=True)
class Samples:
    """A whole recording, in its own world. Values are NaN where unknown."""

    time_ns: Array  # [n] rising
    poses: Array  # [n, 7] of the camera
    directions: Array  # [n, 3] of gaze, from the head
    distances: Array  # [n] metres along them
    up: Array  # [3]

    def taking(self, rows: Array) -> "Samples":
        return Samples(self.time_ns[rows], self.poses[rows], self.directions[rows], self.distances[rows], self.up)

    def usable(self) -> "Samples":
        """Those that a stream has a row for."""
        posed = np.isfinite(self.poses).all(axis=1)
        valid = posed & np.isfinite(self.directions[:, 0])
        return self.taking(posed & np.logical_or.accumulate(valid))

    def stream(self) -> Stream:
        """Of samples that are `usable`, at least one."""
        level = level_axes(np, self.up)
        valid = np.isfinite(self.directions[:, 0])
        gaze = gaze_columns(np, np.where(valid[:, None], self.directions, 1.0), self.distances, level)
        time_s = (self.time_ns - self.time_ns[0]) / SECOND
        return with_blinks_filled(time_s, gaze, head_columns(np, self.poses, level), valid)


class GrowingStream:
    """The part of a live stream that a forecast can still read."""

    def __init__(self, level: Array) -> None:
        self.level = level
        self._time_s = np.zeros(_SPARE_ROWS)
        self._rows = np.zeros((_SPARE_ROWS, COLUMNS))
        self._count = 0
        self._gaze = np.zeros(5)  # the `gaze_columns` of the last valid sample
        self._gaze_s = 0.0

    @property
    def stream(self) -> Stream:
        return Stream(self._time_s[: self._count], self._rows[: self._count])

    def append(self, time_s: float, pose: Array, direction: Array | None, distance_m: float) -> None:
        """`direction` is None in a blink, which the first sample may not be."""
        if self._count == len(self._time_s):
            self._make_room()
        if direction is not None:
            self._gaze = gaze_columns(np, direction[None], np.array([distance_m]), self.level)[0]
            self._gaze_s = time_s
        period_s = time_s - self._time_s[self._count - 1] if self._count else FIRST_PERIOD_S
        head = head_columns(np, pose[None], self.level)[0]
        self._rows[self._count] = np.concatenate([self._gaze, head, [time_s - self._gaze_s, period_s]])
        self._time_s[self._count] = time_s
        self._count += 1

    def _make_room(self) -> None:
        first = max(int(self._time_s.searchsorted(self._time_s[-1] - MEMORY_S)) - 1, 0)
        self._count -= first
        self._time_s = np.concatenate([self._time_s[first:], np.zeros(_SPARE_ROWS)])
        self._rows = np.concatenate([self._rows[first:], np.zeros((_SPARE_ROWS, COLUMNS))])
