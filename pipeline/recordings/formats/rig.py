"""Where the eyes and the camera sit on the glasses, from a device's calibration."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from scanpath3d.pipeline.camera import Camera
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array


@dataclass(frozen=True)
class Rig:
    """Where the eyes and the upright RGB camera sit on the glasses: poses `[7]` in the device frame."""

    device_cpf: Array
    device_camera: Array
    camera: Camera | None


def _pose_from_se3(transform: Any) -> Array:
    qw, qx, qy, qz, x, y, z = transform.to_quat_and_translation()[0]
    return np.array([x, y, z, qx, qy, qz, qw])


def is_sideways(device: Any) -> bool:
    return bool(device.get_device_version().name != "Gen2")


def rig_from_calibration(device: Any, file: Path) -> Rig:
    from projectaria_tools.core.calibration import rotate_camera_calib_cw90deg

    lens = device.get_camera_calib("camera-rgb") if device else None
    if lens is None:
        raise UserError(f"{file} holds no calibration of the RGB camera. Use the file as the glasses recorded it.")
    radius = lens.get_valid_radius()
    max_angle = lens.get_max_solid_angle()
    if is_sideways(device):
        lens = rotate_camera_calib_cw90deg(lens)
    size = tuple(lens.get_image_size().tolist())
    camera = Camera(tuple(lens.get_projection_params().tolist()), size, radius or float(np.hypot(*size)), max_angle)
    device_cpf = _pose_from_se3(device.get_transform_device_cpf())
    device_camera = _pose_from_se3(lens.get_transform_device_camera())
    return Rig(device_cpf, device_camera, camera)
