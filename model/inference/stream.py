"""Turn what a live tracker delivers into samples that can be trusted: checked, in time order, and judged."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import SECOND, Array, has_unit_length, length, unit
from scanpath3d.pipeline.recordings.recording import rate_of
from scanpath3d.pipeline.recordings.sample_rules import SENTINELS, Fault, Rays, SampleRules, has_direction

_RATE_SAMPLES = 64  # the rate is judged on this many of the first samples
_BURST = 8  # samples that may be delivered, and stamped, almost at once
_MAX_RATE_HZ = 2500
_LEAP_NS = 10 * SECOND  # a stamp this far ahead is believed only if the next one follows it
_RESET_NS = 2 * SECOND  # stamps this far behind are not late: the clock was set back
_RESET_SAMPLES = 5  # in a row
_LOST_POSITIONS = [[sentinel] * 3 for sentinel in SENTINELS]
_LOST_QUATERNIONS = [[sentinel] * 4 for sentinel in (0, *SENTINELS)]


@dataclass(frozen=True)
class Sample:
    """World coordinates, in metres."""

    time_ns: int
    pose: Array  # [7] world_camera; NaN where it was lost
    direction: Array | None  # [3] unit, from the head; None where the sample is invalid
    point: Array | None  # [3]; None where it is invalid or has no distance
    missed: bool = False  # a point was given, but its ray has hit nothing
    restarts: bool = False  # the clock was set back, so earlier samples must be forgotten


def _vector(values: ArrayLike | None, size: int, meaning: str) -> Array:
    """NaN throughout, where any value is missing."""
    if values is None:
        return np.full(size, np.nan)
    try:
        vector = np.array(values, float)
    except (TypeError, ValueError):
        raise UserError(f"push takes {meaning} as numbers, not {values!r}.") from None
    is_lone_nan = vector.ndim == 0 and not np.isfinite(vector)
    if vector.shape != (size,) and not is_lone_nan:
        raise UserError(f"push takes {meaning}, not an array of shape {vector.shape}.")
    return vector if np.isfinite(vector).all() else np.full(size, np.nan)


def _pose(values: ArrayLike | None) -> Array:
    """NaN throughout, where the tracker has lost the head."""
    pose = _vector(values, 7, "a pose x, y, z, qx, qy, qz, qw")
    quaternion = pose[3:]
    if np.isnan(pose[0]) or pose[:3].tolist() in _LOST_POSITIONS or quaternion.tolist() in _LOST_QUATERNIONS:
        return np.full(7, np.nan)
    if not has_unit_length(quaternion):
        raise UserError(f"push takes a pose x, y, z, qx, qy, qz, qw with a unit quaternion, not {quaternion}.")
    pose[3:] = unit(quaternion)
    return pose


def _ray(time_ns: int, pose: ArrayLike | None, gaze: ArrayLike | None, direction: ArrayLike | None) -> Rays:
    """One ray from the head. A gaze point, where there is one, sets its direction."""
    if not isinstance(time_ns, Integral) or not abs(int(time_ns)) < 1 << 63:
        raise UserError(f"push takes the time in whole nanoseconds, not {time_ns!r}. Use round(seconds * 1e9).")
    poses = _pose(pose)[None]
    heads = poses[:, :3]
    offsets = _vector(gaze, 3, "a gaze point x, y, z") - heads
    distances = length(offsets)
    given = _vector(direction, 3, "a direction x, y, z")[None]
    if not np.isfinite(distances[0]):
        offsets = given
    return Rays(np.array([time_ns], np.int64), poses, heads, unit(offsets), distances)


class SampleStream:
    """`check_rate` is given the stream's samples a second, once that is known, and raises if they are too few."""

    def __init__(self, check_rate: Callable[[float], None] = lambda rate_hz: None) -> None:
        self.ignored = 0  # samples whose time was not believed
        self._check_rate = check_rate
        self._first_times: list[int] = []
        self._refusal: UserError | None = None
        self._rules = SampleRules()
        self._latest_ns: int | None = None
        self._leapt: Rays | None = None  # far ahead, and waiting for the next stamp
        self._behind: list[Rays] = []  # far behind, in a row

    def push(
        self, time_ns: int, pose: ArrayLike | None, gaze: ArrayLike | None = None, direction: ArrayLike | None = None
    ) -> list[Sample]:
        """Usually this one sample. None if its time is not believed, and several once held ones prove right."""
        ray = _ray(time_ns, pose, gaze, direction)
        now_ns = int(time_ns)
        self._judge_rate(now_ns)

        believed = []
        if self._leapt is not None and now_ns > self._leapt.time_ns[0]:
            self.ignored -= 1
            believed.append(self._accept(self._leapt))
        self._leapt = None
        ahead_ns = now_ns - self._latest_ns if self._latest_ns is not None else 1
        if ahead_ns < -_RESET_NS:
            return self._after_reset(ray)
        self._behind.clear()
        if 0 < ahead_ns <= _LEAP_NS:
            return [*believed, self._accept(ray)]
        if ahead_ns > 0:
            self._leapt = ray
        self.ignored += 1
        return believed

    def _after_reset(self, ray: Rays) -> list[Sample]:
        if self._behind and ray.time_ns[0] <= self._behind[-1].time_ns[0]:
            self._behind.clear()
        self._behind.append(ray)
        self.ignored += 1
        if len(self._behind) < _RESET_SAMPLES:
            return []
        self._rules = SampleRules()
        first, *later = map(self._accept, self._behind)
        self.ignored -= len(self._behind)
        self._behind.clear()
        return [replace(first, restarts=True), *later]

    def _accept(self, ray: Rays) -> Sample:
        self._latest_ns = int(ray.time_ns[0])
        faults = self._rules.check(ray)
        direction = ray.directions[0] if has_direction(faults)[0] else None
        point = ray.points()[0] if faults[0] == Fault.NONE else None
        return Sample(self._latest_ns, ray.poses[0], direction, point, missed=bool(faults[0] == Fault.MISSED))

    def _judge_rate(self, time_ns: int) -> None:
        """A refusal is repeated at every later sample."""
        if len(self._first_times) < _RATE_SAMPLES:
            self._first_times.append(time_ns)
            if len(self._first_times) == _RATE_SAMPLES:
                try:
                    self._check_times(np.sort(self._first_times))
                except UserError as refusal:
                    self._refusal = refusal
        if self._refusal:
            raise self._refusal.with_traceback(None)

    def _check_times(self, times_ns: Array) -> None:
        period_ns = np.median(times_ns[_BURST:] - times_ns[:-_BURST]) / _BURST
        if period_ns < SECOND / _MAX_RATE_HZ:
            raise UserError(
                f"The pushed times rise by about {period_ns:,.0f} a sample, so they are not nanoseconds. Multiply "
                "microseconds by 1,000, milliseconds by 1,000,000, and seconds by 1e9 before rounding."
            )
        self._check_rate(rate_of(np.unique(times_ns)))
