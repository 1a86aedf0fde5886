"""The axes of game engines and trackers, and how they become ours.

Our world is right-handed, and our camera has x right, y down and z forward. A left-handed world has its y mirrored.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.geometry import Array, compose, pose_of, unit


def axis_vector(axis: str) -> Array:
    """`[3]` for a signed axis such as `-z`."""
    sign = -1.0 if axis.startswith("-") else 1.0
    return np.asarray(sign * np.eye(3)["xyz".index(axis[-1])])


@dataclass(frozen=True)
class Convention:
    """The axes of a head that is not rotated, in the source's own coordinates."""

    right: str
    up: str
    forward: str
    euler_order: str  # intrinsic: yaw, pitch, roll
    euler_signs: tuple[int, int, int] = (1, 1, 1)  # of the angles about x, y and z
    world_is_upright: bool = True  # whether the world's up is `up` too

    @property
    def camera_axes(self) -> Array:
        """`[3, 3]`, whose columns are the camera's right, down and forward in the head's frame."""
        return np.column_stack([axis_vector(self.right), -axis_vector(self.up), axis_vector(self.forward)])

    @property
    def is_left_handed(self) -> bool:
        return bool(np.linalg.det(self.camera_axes) < 0)

    @property
    def flip(self) -> Array:
        """`[3]`: the source's world coordinates times this are ours, and the reverse."""
        return np.array([1.0, -1.0 if self.is_left_handed else 1.0, 1.0])

    def from_euler(self, angles: Array, degrees: bool = True) -> Rotation:
        """The head's rotation in the source's axes, from its angles `[n, 3]` about x, y and z."""
        order = ["XYZ".index(axis) for axis in self.euler_order]
        return Rotation.from_euler(self.euler_order, (angles * self.euler_signs)[:, order], degrees=degrees)

    def from_forward(self, forward: Array, world_up: Array) -> Array:
        """Quaternions `[n, 4]` in the source's axes, of a head that faces `forward` `[n, 3]` and does not roll.

        NaN where it faces straight up or down.
        """
        forward = unit(forward)
        down = unit(forward * (forward @ world_up)[:, None] - world_up)
        right = np.cross(down, forward) * (-1 if self.is_left_handed else 1)
        matrices = np.stack([right, down, forward], axis=-1) @ self.camera_axes.T
        known = np.isfinite(matrices).all(axis=(1, 2))
        quaternions = np.full((len(forward), 4), np.nan)
        quaternions[known] = Rotation.from_matrix(matrices[known]).as_quat()
        return quaternions

    def camera_poses(self, positions: Array, turns: Rotation) -> Array:
        """Our `world_camera` poses `[n, 7]`, from the head's positions `[n, 3]` and rotations in the source's axes."""
        poses = pose_of(positions, turns)
        if self.is_left_handed:
            poses = poses * [*self.flip, *-self.flip, 1]  # a mirror reverses the sense of a rotation
        head_camera = self.flip[:, None] * self.camera_axes
        if np.array_equal(head_camera, np.eye(3)):
            return poses
        return compose(poses, pose_of(np.zeros(3), Rotation.from_matrix(head_camera)))


UNITY = Convention(right="+x", up="+y", forward="+z", euler_order="YXZ")
OPENXR = Convention(right="+x", up="+y", forward="-z", euler_order="YXZ")
CONVENTIONS = {
    "opencv": Convention(right="+x", up="-y", forward="+z", euler_order="YXZ", world_is_upright=False),
    "unity": UNITY,
    "openxr": OPENXR,
    # As FRotator::Quaternion has it: pitch raises the nose, and roll lowers the right ear.
    "unreal": Convention(right="+y", up="+z", forward="+x", euler_order="ZYX", euler_signs=(-1, -1, 1)),
}
