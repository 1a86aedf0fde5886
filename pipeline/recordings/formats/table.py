"""Any tracker's recording as one CSV or Parquet table."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import SECOND, Array, compose, length, pose_of, rotation, unit, upright_axis
from scanpath3d.pipeline.recordings.formats.columns import in_time_order, read_columns, stack
from scanpath3d.pipeline.recordings.recording import (
    DIRECTION,
    POSE,
    Recording,
    Setup,
    rate_of,
    samples_from_points,
    samples_table,
)
from scanpath3d.pipeline.recordings.sources.source import Entry
from scanpath3d.pipeline.recordings.sources.table import TableSource

UNITY_FLIP = np.array([1.0, -1.0, 1.0])
_HEAD = [f"head_{part}" for part in ("x", "y", "z", "qx", "qy", "qz", "qw")]
_POINT = ["gaze_x", "gaze_y", "gaze_z"]
_RAY = ["gaze_dx", "gaze_dy", "gaze_dz"]
_KNOWN = ["time_s", *_HEAD, *_POINT, *_RAY, "gaze_distance"]
_NANOSECONDS = {"s": SECOND, "ms": 1_000_000, "us": 1000, "ns": 1}
_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_OPENXR_CAMERA = pose_of(np.zeros(3), Rotation.from_euler("x", 180, degrees=True))


def from_unity(poses: Array) -> Array:
    """Left-handed poses `[n, 7]` with y up, as right-handed ones with y down: the world's y is mirrored."""
    return np.asarray(poses * [*UNITY_FLIP, *-UNITY_FLIP, 1])


def _read_columns(file: Path, source: TableSource) -> tuple[Array, dict[str, Array]]:
    if unknown := source.columns.keys() - set(_KNOWN):
        raise UserError(f"source.columns: unknown key {min(unknown)}. The keys are {', '.join(_KNOWN)}.")
    theirs = [source.columns.get(column, column) for column in _KNOWN]
    time_ns, found = in_time_order(
        file, read_columns(file, theirs[:8], theirs[8:]), theirs[0], _NANOSECONDS[source.time_unit]
    )
    if missing := set(source.columns.values()) - found.keys():
        raise UserError(f"{file} lacks the column {min(missing)}, which source.columns names.")
    return time_ns, {ours: found[name] for ours, name in zip(_KNOWN, theirs, strict=True) if name in found}


def _check_plausible(file: Path, recording: Recording) -> None:
    if not 2 <= recording.setup.rate_hz <= 5000:
        raise UserError(
            f"{file}: the times imply {recording.setup.rate_hz:.3g} samples a second. Set source.time_unit."
        )
    samples = recording.samples.dropna(subset=[*POSE, *DIRECTION])
    if samples.empty:
        raise UserError(f"{file}: no row has both a head pose and gaze. Check source.columns.")
    distance = samples["distance_m"].median()
    if distance > 25 or distance < 0.1:
        raise UserError(
            f"{file}: gaze is typically {distance:.3g} m from the head. Set source.length_unit, and check that head "
            "and gaze are in the same unit and the same world."
        )
    forward = rotation(samples[POSE].to_numpy(copy=True)).as_matrix()[:, :, 2]
    ahead = (forward * samples[DIRECTION].to_numpy()).sum(axis=1)
    if np.median(ahead) < 0.5:
        raise UserError(
            f"{file}: gaze lies mostly {'behind' if np.median(ahead) < 0 else 'far to the side of'} the head. Likely "
            'causes: the head looks along -z (set source.convention = "openxr"), the quaternion columns are in '
            "another order (source.columns), or gaze is in the head's frame (source.direction_frame)."
        )


def read(entry: Entry, source: TableSource) -> Recording:
    file, metres = entry.path, _METRES[source.length_unit]
    time_ns, columns = _read_columns(file, source)
    poses = stack(columns, _HEAD)
    norms = length(poses[:, 3:])
    tracked = np.isfinite(poses).all(axis=1) & (norms > 0)
    if not tracked.any() or (np.abs(norms[tracked] - 1) > 0.05).any():
        raise UserError(f"{file}: head_qx to head_qw are not unit quaternions in every row. Check source.columns.")
    poses[~tracked] = [0, 0, 0, 0, 0, 0, 1]  # SciPy takes no NaN; these rows are emptied below
    poses = pose_of(poses[:, :3] * metres, rotation(poses))

    flip, turns = UNITY_FLIP if source.convention == "unity" else np.ones(3), rotation(poses)
    poses = {"unity": from_unity(poses), "openxr": compose(poses, _OPENXR_CAMERA)}.get(source.convention, poses)
    poses[~tracked] = np.nan
    if set(_POINT) <= columns.keys():
        points = stack(columns, _POINT) * metres * flip
        points[(points == 0).all(axis=1)] = np.nan  # what many trackers write when they have no point
        samples = samples_from_points(time_ns, poses, points)
    elif set(_RAY) <= columns.keys():
        rays = turns.apply(stack(columns, _RAY)) if source.direction_frame == "head" else stack(columns, _RAY)
        distances = columns.get("gaze_distance", np.full(len(rays), np.nan)) * metres
        samples = samples_table(time_ns, poses, poses[:, :3], unit(rays * flip), distances)
    else:
        raise UserError(
            f"{file} needs {', '.join(_POINT)}, or {', '.join(_RAY)} and gaze_distance. Set source.columns."
        )

    up = upright_axis(poses[tracked])
    if axis := source.up or (source.convention != "opencv" and "+y"):
        up = np.eye(3)["xyz".index(axis[1])] * float(f"{axis[0]}1") * flip
    recording = Recording(samples, Setup(up.tolist(), rate_of(time_ns), None, (flip / metres).tolist()))
    _check_plausible(file, recording)
    return recording
