"""People's own Aria recordings: an MPS folder, with or without its VRS."""

import json
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import compose, pose_of
from scanpath3d.pipeline.recordings.formats.mps import align, read_gaze, read_trajectory
from scanpath3d.pipeline.recordings.formats.rig import Rig, rig_from_calibration
from scanpath3d.pipeline.recordings.formats.video import Video, quiet
from scanpath3d.pipeline.recordings.recording import Recording
from scanpath3d.pipeline.recordings.sources.aria import AriaSource, mps_gaze_file, mps_slam_file
from scanpath3d.pipeline.recordings.sources.source import Entry

# On Gen1 the central pupil frame is a design constant. This is the large frame's; the small one's is 2.4 mm away.
GEN1_DEVICE_CPF = np.array([0.00499302, -0.05146009, -0.04994988, 0.20968651, -0.2447417, 0.67530109, 0.66340146])
_STORED_UPRIGHT = pose_of(np.zeros(3), Rotation.from_euler("z", -90, degrees=True))


def _rig_from_file(file: Path) -> Rig:
    from projectaria_tools.core.calibration import device_calibration_from_json_string

    try:
        with quiet():
            return rig_from_calibration(device_calibration_from_json_string(file.read_text("utf-8-sig")), file)
    except (OSError, RuntimeError, ValueError):
        raise UserError(f"{file} is not a device calibration. docs/aria.md shows how to save one.") from None


def _gen1_rig(folder: Path) -> Rig:
    file = mps_slam_file(folder, "online_calibration.jsonl")
    if file is None:
        raise UserError(
            f"{folder} has no VRS and no slam/online_calibration.jsonl. Add one, or set source.calibration."
        )
    try:
        with file.open("rb") as lines:
            cameras = {camera["Label"]: camera for camera in json.loads(lines.readline())["CameraCalibrations"]}
        pose = cameras["camera-rgb"]["T_Device_Camera"]
        w, xyz = pose["UnitQuaternion"]
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{file} gives no pose for camera-rgb. Add the VRS, or set source.calibration.") from None
    return Rig(GEN1_DEVICE_CPF, compose(np.array([*pose["Translation"], *xyz, w]), _STORED_UPRIGHT), None)


def read(entry: Entry, source: AriaSource) -> Recording:
    gaze_file, pose_file = mps_gaze_file(entry.path), mps_slam_file(entry.path, "closed_loop_trajectory.csv")
    if gaze_file is None or pose_file is None:
        lacking = "slam/closed_loop_trajectory.csv" if gaze_file else "eye_gaze/general_eye_gaze.csv"
        raise UserError(f"{entry.path} has no {lacking}. Request MPS eye gaze and SLAM for the recording.")
    gaze, video = read_gaze(gaze_file), Video(entry.video) if entry.video else None
    if video:
        rig, origin = video.rig(), "the VRS"
    elif source.calibration:
        rig, origin = _rig_from_file(source.calibration), source.calibration.name
    elif gaze.generation == 1:
        rig, origin = _gen1_rig(entry.path), "online_calibration.jsonl and Gen1's design constant"
    else:
        raise UserError(
            f"{entry.path} is from Gen2 glasses, whose eye frame differs by device. Put the VRS beside it, "
            "or set source.calibration."
        )
    return align(gaze, read_trajectory(pose_file), rig, video, {"gaze_file": gaze_file.name, "calibration": origin})
