"""People's own Aria recordings: an MPS folder, with or without its VRS."""

import json
import shlex
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import compose, pose_of
from scanpath3d.pipeline.recordings.formats.mps import align, read_gaze, read_trajectory
from scanpath3d.pipeline.recordings.formats.rig import Rig, rig_from_calibration
from scanpath3d.pipeline.recordings.formats.video import Video, quiet
from scanpath3d.pipeline.recordings.recording import Recording
from scanpath3d.pipeline.recordings.sources.aria import (
    ONLINE_CALIBRATION,
    OPEN_LOOP,
    TRAJECTORIES,
    AriaSource,
    mps_gaze_file,
    mps_slam_file,
)
from scanpath3d.pipeline.recordings.sources.source import Entry

# On Gen1 the central pupil frame is a design constant. This is the large frame's; the small one's is 2.4 mm away.
GEN1_DEVICE_CPF = np.array([0.00499302, -0.05146009, -0.04994988, 0.20968651, -0.2447417, 0.67530109, 0.66340146])
_STORED_UPRIGHT = pose_of(np.zeros(3), Rotation.from_euler("z", -90, degrees=True))
_GEN2_CAMERA = "slam-front-left"
_MULTI_SLAM_INDEX = "vrs_to_multi_slam.json"


def _rig_from_file(file: Path) -> Rig:
    from projectaria_tools.core.calibration import device_calibration_from_json_string

    try:
        with quiet():
            return rig_from_calibration(device_calibration_from_json_string(file.read_text("utf-8-sig")), file)
    except (OSError, RuntimeError, ValueError):
        raise UserError(f"{file} is not a device calibration. docs/aria.md shows how to save one.") from None


def _gen2_error(folder: Path) -> UserError:
    return UserError(
        f"{folder}: it is from Gen2 glasses, whose eye frame differs by device. Put the VRS in that folder, "
        "or set source.calibration."
    )


def _gen1_rig(folder: Path) -> Rig:
    file = mps_slam_file(folder, ONLINE_CALIBRATION)
    if file is None:
        raise UserError(f"{folder} has no VRS and no slam/{ONLINE_CALIBRATION}. Add one, or set source.calibration.")
    try:
        with file.open("rb") as lines:
            cameras = {camera["Label"]: camera for camera in json.loads(lines.readline())["CameraCalibrations"]}
        if _GEN2_CAMERA in cameras:  # its on-device export writes gaze in Gen1's format
            raise _gen2_error(folder)
        pose = cameras["camera-rgb"]["T_Device_Camera"]
        w, xyz = pose["UnitQuaternion"]
        device_stored = np.array([*pose["Translation"], *xyz, w])
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{file} gives no pose for camera-rgb. Add the VRS, or set source.calibration.") from None
    return Rig(GEN1_DEVICE_CPF, compose(device_stored, _STORED_UPRIGHT), None)


def _multi_slam_folder(folder: Path, root: Path) -> Path | None:
    """SLAM that has run on several recordings together keeps each one's output in a numbered folder of its own."""
    for index in [*root.rglob(_MULTI_SLAM_INDEX), *root.parent.glob(f"*/*/{_MULTI_SLAM_INDEX}")]:
        try:
            numbers = dict(json.loads(index.read_bytes()))
        except (OSError, ValueError, TypeError):
            continue
        for video, number in numbers.items():
            if folder.name == f"mps_{Path(video).stem}_vrs":
                return index.parent / str(number)
    return None


def _no_trajectory_error(folder: Path, source: AriaSource) -> UserError:
    numbered = _multi_slam_folder(folder, source.path)
    if numbered is None:
        return UserError(
            f"{folder}: it has no slam/{TRAJECTORIES[0]}, which holds the head's pose. Request MPS SLAM for the "
            "recording or, if its slam folder lies elsewhere, link it there."
        )
    command = shlex.join(["ln", "-s", str(numbered / "slam"), str(folder / "slam")])
    return UserError(
        f"{folder} has gaze, and its SLAM is in {numbered}, as {_MULTI_SLAM_INDEX} says. Link the two, or copy the "
        f"folder: {command}"
    )


def read(entry: Entry, source: AriaSource) -> Recording:
    gaze_file = mps_gaze_file(entry.path)
    if gaze_file is None:
        raise UserError(
            f"{entry.path}: it has no eye_gaze/general_eye_gaze.csv. Request MPS eye gaze for the recording or, if its "
            "eye_gaze folder lies elsewhere, link it there."
        )
    pose_file = mps_slam_file(entry.path, *TRAJECTORIES)
    if pose_file is None:
        raise _no_trajectory_error(entry.path, source)

    gaze = read_gaze(gaze_file)
    video = Video(entry.video) if entry.video else None
    if video:
        rig, origin = video.rig(), "the VRS"
    elif source.calibration:
        rig, origin = _rig_from_file(source.calibration), source.calibration.name
    elif gaze.generation == 1:
        rig, origin = _gen1_rig(entry.path), f"{ONLINE_CALIBRATION} and Gen1's design constant"
    else:
        raise _gen2_error(entry.path)

    notes = {"gaze_file": gaze_file.name, "calibration": origin}
    if pose_file.name == OPEN_LOOP:
        notes["trajectory"] = "open loop"
    if gaze.flagged:
        notes["revision"] = "2"  # version 1 of this reader kept those rows, so later stages are redone
    return align(gaze, read_trajectory(pose_file), rig, video, notes)
