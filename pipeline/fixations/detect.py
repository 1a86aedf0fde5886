"""Group consecutive gaze points that lie close together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scanpath3d.pipeline.geometry import SECOND, Array, length
from scanpath3d.pipeline.recordings.formats.columns import stack
from scanpath3d.pipeline.recordings.recording import POSE, XYZ
from scanpath3d.pipeline.settings import Fixations

RATE_TOLERANCE = 0.9  # a source at this share of a rate counts as having that rate


@dataclass(frozen=True)
class Rule:
    """How samples become fixations. Each test looks at a sample and the one before, so it runs live too."""

    threshold_m: float
    rate_hz: float
    max_gap_periods: float = 3.0

    @classmethod
    def for_source(cls, options: Fixations, threshold_m: float, source_hz: float) -> "Rule":
        fast_enough = source_hz >= RATE_TOLERANCE * options.rate_hz
        return cls(threshold_m, options.rate_hz if fast_enough else max(round(source_hz), 1), options.max_gap_periods)

    @property
    def period_ns(self) -> int:
        return round(SECOND / self.rate_hz)

    def keeps(self, before_ns: Array | int, now_ns: Array | int) -> Array:
        """Thinning: is a sample the first in its tick? Times count from the first valid sample.

        A sample most of a period after the last is always kept, so a source at the rate itself loses none to jitter.
        """
        period = self.period_ns
        new_tick = (now_ns + period // 4) // period > (before_ns + period // 4) // period
        return np.asarray(new_tick | (now_ns - before_ns >= 0.85 * period))

    def is_gap(self, before_ns: Array | int, now_ns: Array | int) -> Array:
        return np.asarray(now_ns - before_ns > self.max_gap_periods * self.period_ns + 1_000_000)

    def is_jump(self, before: Array, now: Array) -> Array:
        return length(now - before) > self.threshold_m

    def duration_ns(self, first_ns: Array | int, last_ns: Array | int) -> Array:
        """To the end of the last sample."""
        return np.asarray(last_ns - first_ns + self.period_ns)


@dataclass(frozen=True)
class Samples:
    """Valid gaze samples in time order."""

    time_ns: Array  # [n]
    points: Array  # [n, 3] world, metres
    poses: Array  # [n, 7] world_camera


def thinned(gaze_points: pd.DataFrame, rule: Rule) -> Samples:
    rows = np.flatnonzero(gaze_points["valid"])
    time_ns = gaze_points["time_ns"].to_numpy()
    since = time_ns[rows] - time_ns[rows[:1]]
    rows = np.concatenate([rows[:1], rows[1:][rule.keeps(since[:-1], since[1:])]])
    return Samples(time_ns[rows], stack(gaze_points, XYZ)[rows], stack(gaze_points, POSE)[rows])


def find_fixations(samples: Samples, rule: Rule) -> pd.DataFrame:
    """A row per fixation; `docs/formats.md` lists the columns. `segment` counts the tracking gaps before it."""
    time_ns, points = samples.time_ns, samples.points
    gaps, starts = np.zeros(len(time_ns), bool), np.ones(len(time_ns), bool)
    gaps[1:] = rule.is_gap(time_ns[:-1], time_ns[1:])
    starts[1:] = gaps[1:] | rule.is_jump(points[:-1], points[1:])
    first = np.flatnonzero(starts)
    count = np.diff(first, append=len(time_ns))
    last = first + count - 1
    duration_ns = rule.duration_ns(time_ns[first], time_ns[last])
    return pd.DataFrame(
        {"start_ns": time_ns[first], "end_ns": time_ns[first] + duration_ns, "duration_s": duration_ns / SECOND}
        | dict(zip(XYZ, np.add.reduceat(points, first).T / count, strict=True))
        | dict(zip(POSE, samples.poses[last].T, strict=True))
        | {"last_ns": time_ns[last], "samples": count, "segment": np.cumsum(gaps)[first]}
    )
