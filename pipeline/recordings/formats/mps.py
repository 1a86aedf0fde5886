"""The gaze and trajectory files that ADT and Meta's Machine Perception Services (MPS) share."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import (
    CLOCK_TOLERANCE_NS,
    Array,
    compose,
    length,
    nearest,
    rotation,
    typical_period_ns,
    unit,
)
from scanpath3d.pipeline.recordings.formats.columns import in_time_order, read_columns, stack
from scanpath3d.pipeline.recordings.formats.rig import Rig
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.recordings.recording import Recording, Setup, rate_of, samples_table

_TIME = "tracking_timestamp_us"
_POSE = [f"{part}_world_device" for part in ("tx", "ty", "tz", "qx", "qy", "qz", "qw")]
_GRAVITY = [f"gravity_{axis}_world" for axis in "xyz"]
_EYES = ("left", "right")
_PER_EYE = [f"{eye}_{angle}_rads_cpf" for eye in _EYES for angle in ("yaw", "pitch")]
_PER_EYE += [f"t{axis}_{eye}_eye_cpf" for eye in _EYES for axis in "xyz"]


@dataclass(frozen=True)
class Gaze:
    time_ns: Array  # [n]
    directions: Array  # [n, 3] unit, in the central pupil frame: x left, y up, z forward
    distances: Array  # [n] metres along the ray; 0 or NaN where unknown
    generation: int


@dataclass(frozen=True)
class Trajectory:
    time_ns: Array  # [n]
    poses: Array  # [n, 7] world_device
    up: Array  # [3] unit, world
    notes: dict[str, str]


def _spherical(yaw: Array, pitch: Array) -> Array:
    return np.stack([np.sin(yaw) * np.cos(pitch), np.sin(pitch), np.cos(yaw) * np.cos(pitch)], axis=-1)


def _vergence_distance(columns: dict[str, Array]) -> Array:
    """Where Gen2's two rays pass closest; NaN by Meta's limits: under 0.75 degrees, over 6 m, or 3 cm apart."""
    left, right = (_spherical(columns[f"{eye}_yaw_rads_cpf"], columns[f"{eye}_pitch_rads_cpf"]) for eye in _EYES)
    left_eye, right_eye = (stack(columns, [f"t{axis}_{eye}_eye_cpf" for axis in "xyz"]) for eye in _EYES)
    normal, base = np.cross(left, right), right_eye - left_eye
    sine = length(normal)
    along_left, along_right = ((np.cross(base, ray) * normal).sum(-1) / sine.clip(1e-9) ** 2 for ray in (right, left))
    a, b = left_eye + along_left[:, None] * left, right_eye + along_right[:, None] * right
    distance = length((a + b) / 2)
    sound = (sine >= np.sin(np.radians(0.75))) & (along_left > 0) & (distance <= 6) & (length(a - b) <= 0.03)
    return np.where(sound, distance, np.nan)


def read_gaze(file: Path) -> Gaze:
    """Any of the three formats: Gen1 with one yaw, Gen1 with a yaw for each eye, and Gen2."""
    columns = read_columns(file, [_TIME, "pitch_rads_cpf"], ["yaw_rads_cpf", "depth_m", *_PER_EYE])
    time_ns, columns = in_time_order(file, columns, _TIME, 1000)
    pitch = columns["pitch_rads_cpf"]
    if any((np.abs(values) > np.pi / 2).any() for name, values in columns.items() if "_rads_" in name):
        raise UserError(f"{file}: gaze angles pass 90 degrees. They must be radians, as Meta writes them.")
    if {"yaw_rads_cpf", *_PER_EYE} <= columns.keys():
        return Gaze(time_ns, _spherical(columns["yaw_rads_cpf"], pitch), _vergence_distance(columns), 2)
    if "yaw_rads_cpf" in columns:
        across = np.tan(columns["yaw_rads_cpf"])
    elif {"left_yaw_rads_cpf", "right_yaw_rads_cpf"} <= columns.keys():
        across = (np.tan(columns["left_yaw_rads_cpf"]) + np.tan(columns["right_yaw_rads_cpf"])) / 2
    else:
        raise UserError(f"{file} lacks the column yaw_rads_cpf. Use the file as Meta writes it.")
    if "depth_m" not in columns:
        raise UserError(f"{file} lacks the column depth_m. Use the file as Meta writes it.")
    return Gaze(time_ns, unit(np.stack([across, np.tan(pitch), np.ones_like(pitch)], -1)), columns["depth_m"], 1)


def read_trajectory(file: Path) -> Trajectory:
    columns = read_columns(file, [_TIME, *_POSE, *_GRAVITY, "graph_uid"], text=["graph_uid"])
    time_ns, columns = in_time_order(file, columns, _TIME, 1000)
    poses, gravity = stack(columns, _POSE), stack(columns, _GRAVITY)
    if not (np.isfinite(poses).all() and np.isfinite(gravity).all() and (abs(length(poses[:, 3:]) - 1) < 0.01).all()):
        raise UserError(f"{file}: a row has an empty cell or a quaternion that is no rotation. Download it again.")
    codes, graphs = pd.factorize(columns["graph_uid"])  # poses of different maps share no world
    largest = np.bincount(codes).argmax()
    kept = codes == largest
    notes = {"maps": f"the largest of {len(graphs)} is used", "map": graphs[largest]} if len(graphs) > 1 else {}
    return Trajectory(time_ns[kept], poses[kept], unit(-gravity[kept][0]), notes)


def pair_with_poses(pose_times: Array, times: Array) -> tuple[Array, Array]:
    """The nearest pose to each time, and whether tracking had begun and it is within half a pose period."""
    index = nearest(pose_times, times)
    close = np.abs(pose_times[index] - times) <= typical_period_ns(pose_times) / 2 + CLOCK_TOLERANCE_NS
    return index, close & (times >= pose_times[0])


def align(gaze: Gaze, trajectory: Trajectory, rig: Rig, video: Video | None, notes: dict[str, str]) -> Recording:
    index, tracked = pair_with_poses(trajectory.time_ns, gaze.time_ns)
    world_cpf, world_camera = (compose(trajectory.poses[index], pose) for pose in (rig.device_cpf, rig.device_camera))
    directions = rotation(world_cpf).apply(gaze.directions)
    for values in (world_camera, world_cpf, directions):
        values[~tracked] = np.nan
    samples = samples_table(gaze.time_ns, world_camera, world_cpf[:, :3], directions, gaze.distances)
    if video:
        video.check_whole()
    setup = Setup(trajectory.up.tolist(), rate_of(gaze.time_ns), rig.camera, notes=trajectory.notes | notes)
    return Recording(samples, setup, video.times_ns if video and video.has_rgb else None)
