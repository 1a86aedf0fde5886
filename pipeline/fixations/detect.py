"""Group consecutive gaze samples into fixations, by the paper's step rule or by I-VT."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd

from scanpath3d.pipeline.geometry import SECOND, Array, angle, length
from scanpath3d.pipeline.parquet import read_parquet
from scanpath3d.pipeline.recordings.recording import POSE, XYZ
from scanpath3d.pipeline.settings import Fixations

_JITTER_NS = 1_000_000
_ROUNDING_NS = 1000
_MIN_BLINK_NS = 75_000_000  # between two valid samples; a shorter loss is the tracker's, not the eyelid's
_EYELID_S = 0.1  # how long the eyelid may drag gaze, on each side of a blink


@dataclass(frozen=True)
class Samples:
    """Valid gaze samples in time order."""

    time_ns: Array  # [n]
    points: Array  # [n, 3] world, metres
    poses: Array  # [n, 7] world_camera

    @classmethod
    def concatenate(cls, parts: Sequence["Samples"]) -> Self:
        return cls(
            time_ns=np.concatenate([part.time_ns for part in parts]),
            points=np.concatenate([part.points for part in parts]),
            poses=np.concatenate([part.poses for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.time_ns)

    def __getitem__(self, rows: slice) -> "Samples":
        return Samples(self.time_ns[rows], self.points[rows], self.poses[rows])


@dataclass(frozen=True)
class Rule:
    """How samples become fixations. Each test looks at a sample and the one before, so it runs live too.

    A model's metadata holds its rule. A field that the metadata lacks takes its default, which must therefore never
    change.
    """

    threshold_m: float
    rate_hz: float
    max_gap_periods: float = 3.0
    max_blink_s: float = 0.0
    method: Literal["step", "ivt"] = "step"
    ivt_velocity_deg_s: float = 30.0
    ivt_min_duration_s: float = 0.1
    distance_m: float | None = None  # for gaze with no distance: how far along its ray each point was put

    @classmethod
    def from_settings(cls, options: Fixations, threshold_m: float, rate_hz: float, distance_m: float | None) -> Self:
        """`threshold_m` and `rate_hz` are those in force, which the data may have chosen."""
        return cls(
            threshold_m=threshold_m,
            rate_hz=rate_hz,
            max_gap_periods=options.max_gap_periods,
            max_blink_s=options.max_blink_s,
            method=options.method,
            ivt_velocity_deg_s=options.ivt_velocity_deg_s,
            ivt_min_duration_s=options.ivt_min_duration_s,
            distance_m=distance_m,
        )

    def scaled(self, multiple: float) -> Self:
        """With a multiple of either method's threshold."""
        velocity = multiple * self.ivt_velocity_deg_s
        return replace(self, threshold_m=multiple * self.threshold_m, ivt_velocity_deg_s=velocity)

    @property
    def period_ns(self) -> int:
        return round(SECOND / self.rate_hz)

    @property
    def eyelid_samples(self) -> int:
        """How many samples on each side of a blink may have been dragged by the eyelid."""
        return round(_EYELID_S * self.rate_hz) if self.max_blink_s else 0

    @property
    def lead_in(self) -> int:
        """How many samples at the start of a run of linked ones are not part of its fixation.

        In I-VT the first was reached too fast, or has no velocity.
        """
        return 1 if self.method == "ivt" else 0

    def keeps(self, before_ns: Array | int, now_ns: Array | int) -> Array:
        """Thinning: is a sample the first in its tick? Times count from the first valid sample.

        A sample most of a period after the last is always kept, so a source at the rate itself loses none to jitter.
        """
        period = self.period_ns
        new_tick = (now_ns + period // 4) // period > (before_ns + period // 4) // period
        return np.asarray(new_tick | (now_ns - before_ns >= 0.85 * period))

    def is_gap(self, interval_ns: Array) -> Array:
        """Does this much time between two samples end a fixation?"""
        return np.asarray(interval_ns > self.max_gap_periods * self.period_ns + _JITTER_NS)

    def is_break(self, interval_ns: Array) -> Array:
        """Does it end a segment, the stretch within which windows lie?

        The interval is longer than the blink by one period, and by up to half of another that thinning took.
        """
        longest_ns = self.max_blink_s * SECOND + 1.5 * self.period_ns if self.max_blink_s else 0
        return np.asarray(self.is_gap(interval_ns) & (interval_ns > longest_ns))

    def eye_may_have_closed(self, interval_ns: Array) -> Array:
        return np.asarray(interval_ns > max(_MIN_BLINK_NS, 1.5 * self.period_ns))

    def velocities_deg_s(self, samples: Samples) -> Array:
        """`[n - 1]`: how fast gaze has moved in the world, from the sample before to each later one.

        Both points are seen from where the head now is, so a point that is held while walking has no velocity. Gaze
        with no distance has only its change of direction to go by.
        """
        heads = samples.poses[:, :3]
        seen_from = heads[1:] if self.distance_m is None else heads[:-1]
        turned = angle(samples.points[:-1] - seen_from, samples.points[1:] - heads[1:])
        return np.asarray(np.degrees(turned) * SECOND / np.diff(samples.time_ns))

    def links(self, samples: Samples) -> Array:
        """`[n - 1]`: does each later sample carry on from the one before?"""
        if self.method == "ivt":
            still = self.velocities_deg_s(samples) < self.ivt_velocity_deg_s
        else:
            still = length(np.diff(samples.points, axis=0)) <= self.threshold_m
        return np.asarray(still & ~self.is_gap(np.diff(samples.time_ns)))

    def is_long_enough(self, first_ns: Array | int, last_ns: Array | int) -> Array:
        shortest_ns = self.ivt_min_duration_s * SECOND if self.method == "ivt" else 0
        return np.asarray(last_ns - first_ns >= shortest_ns - _ROUNDING_NS)

    def duration_ns(self, first_ns: Array | int, last_ns: Array | int) -> Array:
        """To the end of the last sample."""
        return np.asarray(last_ns - first_ns + self.period_ns)


def thinned(gaze_points: pd.DataFrame, rule: Rule) -> Samples:
    """The valid rows of a gaze-points table, at the rule's rate."""
    rows = np.flatnonzero(gaze_points["valid"])
    time_ns = gaze_points["time_ns"].to_numpy()
    since_ns = time_ns[rows] - time_ns[rows[:1]]
    rows = np.concatenate([rows[:1], rows[1:][rule.keeps(since_ns[:-1], since_ns[1:])]])

    def take(columns: list[str]) -> Array:
        return np.stack([gaze_points[column].to_numpy(float)[rows] for column in columns], axis=-1)

    return Samples(time_ns[rows], take(XYZ), take(POSE))


def read_samples(file: Path, rule: Rule) -> Samples:
    """`thinned`, from a file of gaze points."""
    return thinned(read_parquet(file, ["time_ns", "valid", *XYZ, *POSE]), rule)


def blinks(samples: Samples, rule: Rule) -> Array:
    """`[blinks, 2]`: the times of the samples on either side of each blink that windows carry on across."""
    intervals_ns = np.diff(samples.time_ns)
    before = np.flatnonzero(rule.eye_may_have_closed(intervals_ns) & ~rule.is_break(intervals_ns))
    return np.column_stack([samples.time_ns[before], samples.time_ns[before + 1]])


def _clear_of_eyelid(samples: Samples, rule: Rule, finished: bool) -> Array:
    """`[n]`: has the eye been open for `rule.eyelid_samples` on both sides of each sample?"""
    reach = rule.eyelid_samples
    closures = np.zeros(len(samples), int)  # before each sample
    closures[1:] = np.cumsum(rule.eye_may_have_closed(np.diff(samples.time_ns)))
    index = np.arange(len(samples))
    clear = closures[(index - reach).clip(min=0)] == closures[(index + reach).clip(max=len(samples) - 1)]
    return np.asarray(clear if finished else clear & (index + reach < len(samples)))


def detect_fixations(samples: Samples, rule: Rule, finished: bool = True) -> pd.DataFrame:
    """A row per fixation; `docs/formats.md` lists the columns. `segment` counts the breaks before it.

    Unless the recording is `finished`, those fixations are left out that a further sample could still change.
    """
    time_ns = samples.time_ns
    starts_run = np.ones(len(samples), bool)
    starts_run[1:] = ~rule.links(samples)
    run_starts = np.flatnonzero(starts_run)
    run_ends = run_starts + np.diff(run_starts, append=len(samples))
    first, last = run_starts + rule.lead_in, run_ends - 1
    has_samples = first <= last
    first, last = first[has_samples], last[has_samples]

    clear_before = np.append(0, np.cumsum(_clear_of_eyelid(samples, rule, finished)))
    has_clear_sample = clear_before[last + 1] > clear_before[first]
    kept = rule.is_long_enough(time_ns[first], time_ns[last]) & has_clear_sample
    if not finished:
        kept &= last < len(samples) - 1
    first, last = first[kept], last[kept]

    count = last - first + 1
    padded = np.vstack([samples.points, np.zeros(3)])
    sums = np.add.reduceat(padded, np.column_stack([first, last + 1]).ravel())[::2]  # the odd ones lie between
    duration_ns = rule.duration_ns(time_ns[first], time_ns[last])
    breaks_before = np.append(0, np.cumsum(rule.is_break(np.diff(time_ns))))
    return pd.DataFrame(
        {"start_ns": time_ns[first], "end_ns": time_ns[first] + duration_ns, "duration_s": duration_ns / SECOND}
        | dict(zip(XYZ, sums.T / count, strict=True))
        | dict(zip(POSE, samples.poses[last].T, strict=True))
        | {"last_ns": time_ns[last], "samples": count, "segment": breaks_before[first]}
    )
