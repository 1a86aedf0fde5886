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
from scanpath3d.pipeline.recordings.formats.columns import read_columns, stack
from scanpath3d.pipeline.recordings.formats.ordering import in_time_order
from scanpath3d.pipeline.recordings.formats.rig import Rig
from scanpath3d.pipeline.recordings.formats.vergence import vergence
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.recordings.recording import FLAGGED, Recording, Setup, rate_of, samples_table
from scanpath3d.pipeline.recordings.sources.aria import OPEN_LOOP

_TIME = "tracking_timestamp_us"
_EYES = ("left", "right")
_EYE_ANGLES = [f"{eye}_{angle}_rads_cpf" for eye in _EYES for angle in ("yaw", "pitch")]
_EYE_ORIGINS = {eye: [f"t{axis}_{eye}_eye_cpf" for axis in "xyz"] for eye in _EYES}
_PER_EYE = [*_EYE_ANGLES, *_EYE_ORIGINS["left"], *_EYE_ORIGINS["right"]]
_FLAGS = [f"{eye}_eye_valid" for eye in _EYES]

# Meta's limits on a distance from vergence.
_MIN_VERGENCE_DEG = 0.75
_MAX_DISTANCE_M = 6.0
_MAX_RAY_GAP_M = 0.03


@dataclass(frozen=True)
class Gaze:
    time_ns: Array  # [n]
    directions: Array  # [n, 3] unit, in the central pupil frame: x left, y up, z forward
    distances: Array  # [n] metres along the ray; 0 or NaN where unknown
    generation: int
    flagged: int = 0  # rows that the tracker marks as invalid; their directions and distances are NaN


@dataclass(frozen=True)
class Trajectory:
    time_ns: Array  # [n]
    poses: Array  # [n, 7] world_device
    up: Array  # [3] unit, world
    notes: dict[str, str]


def _spherical(yaw: Array, pitch: Array) -> Array:
    return np.stack([np.sin(yaw) * np.cos(pitch), np.sin(pitch), np.cos(yaw) * np.cos(pitch)], axis=-1)


def _vergence_distances(columns: dict[str, Array]) -> Array:
    """`[n]` metres to where Gen2's two rays pass closest; NaN outside Meta's limits."""
    left, right = (_spherical(columns[f"{eye}_yaw_rads_cpf"], columns[f"{eye}_pitch_rads_cpf"]) for eye in _EYES)
    crossing = vergence(stack(columns, _EYE_ORIGINS["left"]), left, stack(columns, _EYE_ORIGINS["right"]), right)
    distances = length(crossing.points)
    converge = crossing.sines >= np.sin(np.radians(_MIN_VERGENCE_DEG))
    meet = converge & (distances <= _MAX_DISTANCE_M) & (crossing.gaps <= _MAX_RAY_GAP_M)
    return np.where(meet, distances, np.nan)


def _gen1_directions(file: Path, columns: dict[str, Array]) -> Array:
    """`[n, 3]`. Gen1's angles are those of the ray's shadows on two planes, not spherical ones."""
    if "yaw_rads_cpf" in columns:
        across = np.tan(columns["yaw_rads_cpf"])
    elif {"left_yaw_rads_cpf", "right_yaw_rads_cpf"} <= columns.keys():
        across = (np.tan(columns["left_yaw_rads_cpf"]) + np.tan(columns["right_yaw_rads_cpf"])) / 2
    else:
        raise UserError(f"{file} lacks the column yaw_rads_cpf. Use the file as Meta writes it.")
    upward = np.tan(columns["pitch_rads_cpf"])
    return unit(np.stack([across, upward, np.ones_like(upward)], axis=-1))


def read_gaze(file: Path) -> Gaze:
    """Any of the three formats: Gen1 with one yaw, Gen1 with a yaw for each eye, and Gen2."""
    columns = read_columns(file, [_TIME, "pitch_rads_cpf"], ["yaw_rads_cpf", "depth_m", *_PER_EYE, *_FLAGS])
    time_ns, columns = in_time_order(file, columns, _TIME, 1000)
    flagged = np.zeros(len(time_ns), bool)
    for flag in columns.keys() & _FLAGS:  # as in Meta's reader, both eyes are needed, and an empty flag is no fault
        flagged |= columns[flag] == 0
    columns = {name: np.where(flagged, np.nan, values) for name, values in columns.items()}
    if any((np.abs(values) > np.pi / 2).any() for name, values in columns.items() if "_rads_" in name):
        raise UserError(f"{file}: gaze angles pass 90 degrees. They must be radians, as Meta writes them.")

    if {"yaw_rads_cpf", *_PER_EYE} <= columns.keys():
        directions = _spherical(columns["yaw_rads_cpf"], columns["pitch_rads_cpf"])
        return Gaze(time_ns, directions, _vergence_distances(columns), generation=2, flagged=int(flagged.sum()))
    directions = _gen1_directions(file, columns)
    if "depth_m" not in columns:
        raise UserError(f"{file} lacks the column depth_m. Use the file as Meta writes it.")
    return Gaze(time_ns, directions, columns["depth_m"], generation=1, flagged=int(flagged.sum()))


def read_trajectory(file: Path) -> Trajectory:
    """A closed-loop trajectory, or an open-loop one, whose world is called odometry."""
    world, map_column = ("odometry", "session_uid") if file.name == OPEN_LOOP else ("world", "graph_uid")
    pose_names = [f"{part}_{world}_device" for part in ("tx", "ty", "tz", "qx", "qy", "qz", "qw")]
    gravity_names = [f"gravity_{axis}_{world}" for axis in "xyz"]
    columns = read_columns(file, [_TIME, *pose_names, *gravity_names, map_column], text=[map_column])
    time_ns, columns = in_time_order(file, columns, _TIME, 1000)
    poses = stack(columns, pose_names)
    gravity = stack(columns, gravity_names)
    are_rotations = (np.abs(length(poses[:, 3:]) - 1) < 0.01).all()
    if not (np.isfinite(poses).all() and np.isfinite(gravity).all() and are_rotations):
        raise UserError(f"{file}: a row has an empty cell or a quaternion that is no rotation. Download it again.")

    map_of_row, maps = pd.factorize(columns[map_column])  # poses of different maps share no world
    largest = np.bincount(map_of_row).argmax()
    kept = map_of_row == largest
    notes = {"maps": f"the largest of {len(maps)} is used", "map": maps[largest]} if len(maps) > 1 else {}
    return Trajectory(time_ns[kept], poses[kept], unit(-gravity[kept][0]), notes)


def pair_with_poses(pose_times: Array, times: Array) -> tuple[Array, Array]:
    """The nearest pose to each time, and whether tracking had begun and it is within half a pose period."""
    index = nearest(pose_times, times)
    close = np.abs(pose_times[index] - times) <= typical_period_ns(pose_times) / 2 + CLOCK_TOLERANCE_NS
    return index, close & (times >= pose_times[0])


def align(gaze: Gaze, trajectory: Trajectory, rig: Rig, video: Video | None, notes: dict[str, str]) -> Recording:
    index, tracked = pair_with_poses(trajectory.time_ns, gaze.time_ns)
    world_device = trajectory.poses[index]
    world_cpf = compose(world_device, rig.device_cpf)
    world_camera = compose(world_device, rig.device_camera)
    directions = rotation(world_cpf).apply(gaze.directions)
    for values in (world_camera, world_cpf, directions):
        values[~tracked] = np.nan
    samples = samples_table(gaze.time_ns, world_camera, world_cpf[:, :3], directions, gaze.distances)
    if video:
        video.check_intact()
    invalid = {FLAGGED: gaze.flagged} if gaze.flagged else {}
    notes = trajectory.notes | notes
    setup = Setup(trajectory.up.tolist(), rate_of(gaze.time_ns), rig.camera, notes=notes, invalid=invalid)
    return Recording(samples, setup, video.times_ns if video and video.has_rgb else None)
