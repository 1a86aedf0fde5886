"""The quality check that every recording gets, whatever its source: its samples' faults, and verdicts on the whole."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scanpath3d.pipeline.geometry import SECOND, Array, angle, evenly_spread, rotation
from scanpath3d.pipeline.recordings.recording import BLOCK_ROWS, DIRECTION, EYE, POSE, Recording
from scanpath3d.pipeline.recordings.sample_rules import Fault, Rays, SampleRules, has_direction
from scanpath3d.pipeline.recordings.verdicts import CAUSES, Cause, QualitySummary
from scanpath3d.pipeline.streams import chunks

_MIN_JUDGED_S = 10.0  # in a shorter recording, a quiet wearer cannot be told from a faulty tracker
_MAX_JUDGED_SAMPLES = 100_000  # ranges are measured on this many, evenly spread

# A range runs from the 10th to the 90th percentile. `docs/quality.md` has the data that these limits lie between.
_OFF_PITCH_DEG = 1.0
_FOLLOWING_PITCH_DEG = 4.5
_FOLLOWING_YAW_DEG = 10.0
_MOVING_HEAD_DEG = 10.0

_CAP_WIDTH_M = 0.003  # files round their points, often to a millimetre
_BELOW_CAP_M = 0.03
_MIN_CAPPED_DIRECTIONS = 5  # about 6 degrees apart, so that one long look at a far wall is no cap


@dataclass(frozen=True)
class Quality:
    faults: Array  # [samples] of `Fault`
    cause: Cause | None = None  # why the whole recording cannot be used
    evidence: str = ""
    cap_m: float | None = None  # where the tracker's distances stop

    @property
    def left_out(self) -> str | None:
        return f"{CAUSES[self.cause]}: {self.evidence}" if self.cause else None

    @property
    def has_distance(self) -> bool:
        return bool((self.faults == Fault.NONE).any())

    def counts(self) -> dict[str, int]:
        """The name of each fault that occurs, in lower case -> its number of samples."""
        counts = np.bincount(self.faults, minlength=len(Fault))
        return {fault.name.lower(): int(counts[fault]) for fault in Fault if fault and counts[fault]}


def _columns(samples: pd.DataFrame, names: list[str], rows: slice | Array) -> Array:
    """`[rows, len(names)]`. Selecting a table from pandas would take longer than all the rules do."""
    return np.array([samples[name].to_numpy()[rows] for name in names], float).T


def rays_of(samples: pd.DataFrame, rows: slice | Array = slice(None)) -> Rays:
    """From `Recording.samples`."""
    return Rays(
        time_ns=samples["time_ns"].to_numpy()[rows],
        poses=_columns(samples, POSE, rows),
        origins=_columns(samples, EYE, rows),
        directions=_columns(samples, DIRECTION, rows),
        distances=samples["distance_m"].to_numpy(float)[rows],
    )


def _range_deg(radians: Array) -> float:
    low, high = np.percentile(radians, [10, 90])
    return float(np.degrees(high - low))


def _verdict(samples: pd.DataFrame, faults: Array) -> tuple[Cause | None, str]:
    """Why a recording's gaze means nothing, and the evidence."""
    tracked = np.flatnonzero(has_direction(faults) | (faults == Fault.FROZEN) | (faults == Fault.BEHIND_HEAD))
    if len(tracked) < 2:
        has_poses_alone = np.isin(faults, [Fault.NO_GAZE, Fault.SENTINEL]).mean() > 0.5
        return ("off", "its samples have a head pose, but no gaze") if has_poses_alone else (None, "")
    rays = rays_of(samples, evenly_spread(tracked, _MAX_JUDGED_SAMPLES))
    right, down, ahead = rays.in_head().T
    pitch_deg = _range_deg(np.arcsin(down.clip(-1, 1)))
    yaw_deg = _range_deg(np.arctan2(right, ahead))
    forward = rotation(rays.poses).apply([0, 0, 1])
    head_deg = np.degrees(np.percentile(angle(forward, forward.mean(axis=0)), 90))
    frozen = int((faults == Fault.FROZEN).sum())
    frozen_share = frozen / max(frozen + int(has_direction(faults).sum()), 1)

    evidence = f"gaze pitch in the head spans {pitch_deg:.2f} degrees"
    if pitch_deg < _OFF_PITCH_DEG and yaw_deg < _FOLLOWING_YAW_DEG:
        return "off", evidence
    if frozen_share > 0.5:
        return "frozen", f"{frozen_share:.0%} of its samples repeat a value that is over 2 s old"
    if pitch_deg < _FOLLOWING_PITCH_DEG and yaw_deg < _FOLLOWING_YAW_DEG and head_deg > _MOVING_HEAD_DEG:
        return "follows_head", evidence
    return None, ""


def _capped(samples: pd.DataFrame, faults: Array) -> Array:
    """The rows at the distance where the tracker's range ends, if it has such an end.

    Real distances thin out towards the largest. Capped ones pile up there, and in many directions.
    """
    measured = np.flatnonzero(faults == Fault.NONE)
    distances = samples["distance_m"].to_numpy()[measured]
    shortfall = distances.max(initial=0) - distances
    at_cap = measured[shortfall <= _CAP_WIDTH_M]
    just_below = (shortfall <= _BELOW_CAP_M).sum() - len(at_cap)
    directions = _columns(samples, DIRECTION, evenly_spread(at_cap, _MAX_JUDGED_SAMPLES))
    distinct_directions = len(np.unique(directions.round(1), axis=0))
    piled_up = len(at_cap) > just_below and distinct_directions >= _MIN_CAPPED_DIRECTIONS
    return np.asarray(at_cap if piled_up else at_cap[:0])


def _is_long_enough_to_judge(samples: pd.DataFrame) -> bool:
    time_ns = samples["time_ns"].to_numpy()
    return bool(time_ns[-1] - time_ns[0] > _MIN_JUDGED_S * SECOND)


def find_faults(recording: Recording) -> Array:
    """`[samples]` the `Fault` of each."""
    samples = recording.samples
    rules = SampleRules(recording.setup.to_source)
    faults = np.concatenate([rules.check(rays_of(samples, block)) for block in chunks(len(samples), BLOCK_ROWS)])
    if _is_long_enough_to_judge(samples):
        faults[_capped(samples, faults)] = Fault.CAPPED
    return faults


def assess(recording: Recording) -> Quality:
    samples = recording.samples
    faults = find_faults(recording)
    if not _is_long_enough_to_judge(samples):
        return Quality(faults)
    cause, evidence = _verdict(samples, faults)
    capped_m = samples["distance_m"].to_numpy()[faults == Fault.CAPPED]
    return Quality(faults, cause, evidence, cap_m=float(capped_m.max()) if len(capped_m) else None)


def summarise(recording: Recording, quality: Quality) -> QualitySummary:
    return QualitySummary(
        samples=len(quality.faults),
        rate_hz=recording.setup.rate_hz,
        faults=quality.counts(),
        dropped_by_reader=recording.setup.invalid,
        has_distance=quality.has_distance,
        cap_m=quality.cap_m,
        cause=quality.cause,
        left_out=quality.left_out,
    )
