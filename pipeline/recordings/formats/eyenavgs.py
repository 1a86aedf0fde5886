"""An EyeNavGS trace: a Quest Pro's head pose and gaze rotation, in a row for each eye, with OpenXR's axes."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array, has_unit_length, unit
from scanpath3d.pipeline.recordings.formats.columns import read_columns, stack
from scanpath3d.pipeline.recordings.formats.conventions import OPENXR
from scanpath3d.pipeline.recordings.formats.ordering import in_time_order
from scanpath3d.pipeline.recordings.recording import Recording, Setup, rate_of, samples_table

_TIMES = ["timestep", "Timestamp"]  # milliseconds, by NTHU's name and by Rutgers'
_POSITION = [f"Position{axis}" for axis in "XYZ"]
_HEAD = [f"Quaternion{axis}" for axis in "XYZW"]
_GAZE = [f"GazeQ{axis}" for axis in "XYZW"]
_FORWARD = np.array([0.0, 0.0, -1.0])
_UP = [0.0, 1.0, 0.0]


def _read_scene(file: Path, scene: str) -> tuple[Rotation, float]:
    """The rotation that levels a scene, and its units per metre."""
    columns = read_columns(file, ["Scene_Name", "Quaternion", "Scale"], text=["Scene_Name", "Quaternion"])
    try:
        row = list(columns["Scene_Name"]).index(scene)
        levelling = Rotation.from_quat([float(part) for part in columns["Quaternion"][row].split(",")])
    except ValueError:
        raise UserError(f"{file} gives no quaternion for the scene {scene}. Restore the file.") from None
    scale = float(columns["Scale"][row])
    if not scale > 0:
        raise UserError(f"{file} gives no scale for the scene {scene}. Restore the file.")
    return levelling, scale


def _read_frames(file: Path) -> tuple[Array, dict[str, Array]]:
    """The time `[n]` of each frame that has both eyes' rows, and its `left` and `right` rows `[n, 11]`.

    A row is the eye's position, the head's quaternion and the eye's. A frame's time is that of its first row.
    """
    columns = read_columns(file, ["ViewIndex", *_POSITION, *_HEAD, *_GAZE], _TIMES)
    time = next((name for name in _TIMES if name in columns), None)
    if time is None:
        raise UserError(f"{file} has neither of the columns {' and '.join(_TIMES)}. Restore the file.")
    eye = columns["ViewIndex"]
    first = np.flatnonzero((eye[:-1] == 0) & (eye[1:] == 1))
    rows = stack(columns, [*_POSITION, *_HEAD, *_GAZE])
    frames = {time: columns[time][first], "left": rows[first], "right": rows[first + 1]}
    return in_time_order(file, frames, time, 1_000_000)


def _rotations(quaternions: Array) -> tuple[Rotation, Array]:
    """Rotations from `[n, 4]`, and which of them `[n]` are real. The rest are the identity."""
    real = has_unit_length(quaternions)
    return Rotation.from_quat(np.where(real[:, None], quaternions, [0, 0, 0, 1])), real


def read(file: Path, scene_file: Path) -> Recording:
    levelling, scale = _read_scene(scene_file, file.parent.name)
    time_ns, frames = _read_frames(file)
    left, right = frames["left"], frames["right"]

    positions = levelling.apply((left[:, :3] + right[:, :3]) / 2) / scale
    head, head_tracked = _rotations(left[:, 3:7])
    poses = OPENXR.camera_poses(positions, levelling * head)
    poses[~head_tracked] = np.nan

    left_eye, left_tracked = _rotations(left[:, 7:])
    right_eye, right_tracked = _rotations(right[:, 7:])
    directions = unit(levelling.apply(left_eye.apply(_FORWARD) + right_eye.apply(_FORWARD)))
    directions[~(left_tracked & right_tracked)] = np.nan

    distances = np.full(len(time_ns), np.nan)  # the headset reports a constant vergence
    samples = samples_table(time_ns, poses, poses[:, :3], directions, distances)
    return Recording(samples, Setup(_UP, rate_of(time_ns), notes={"scene": file.parent.name}))
