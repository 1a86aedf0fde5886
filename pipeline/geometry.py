"""Poses, rays and clocks.

A pose is `[..., 7]`: position in metres, then a unit quaternion x, y, z, w. `a_b` maps points of frame b into frame a.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

Array = NDArray[Any]
SECOND = 1_000_000_000  # in nanoseconds
CLOCK_TOLERANCE_NS = 3_000_000  # streams stamp one moment this far apart at most


def rotation(pose: Array) -> Rotation:
    return Rotation.from_quat(pose[..., 3:])


def pose_of(position: Array, turn: Rotation) -> Array:
    return np.concatenate([position, turn.as_quat()], axis=-1)


def compose(a_b: Array, b_c: Array) -> Array:
    """`a_c`, from poses `[n, 7]` or `[7]`."""
    turn = rotation(a_b)
    position = a_b[..., :3] + turn.apply(np.array(b_c[..., :3]))
    if b_c.ndim > 1:
        return pose_of(position, turn * rotation(b_c))
    by_one = (Rotation.from_quat(np.eye(4)) * rotation(b_c)).as_quat()  # linear, and as a matrix ten times as fast
    return np.concatenate([position, turn.as_quat() @ by_one], axis=-1)


def invert(a_b: Array) -> Array:
    turn = rotation(a_b).inv()
    return pose_of(turn.apply(-a_b[..., :3]), turn)


def to_local(world_local: Array, points: Array) -> Array:
    """World points `[batch, n, 3]` in the frames `[batch, 7]`."""
    # As [batch, 3, n], since NumPy is slow to broadcast along a last axis as short as 3.
    offsets = np.subtract(points.mT, world_local[:, :3, None], order="C")
    return np.asarray(offsets.mT @ rotation(world_local).as_matrix())


def to_world(world_local: Array, points: Array) -> Array:
    """The inverse of `to_local`."""
    return np.asarray(points @ rotation(world_local).as_matrix().swapaxes(1, 2) + world_local[:, None, :3])


def poses_to_local(world_local: Array, poses: Array) -> Array:
    """World poses `[batch, n, 7]` in the frames `[batch, 7]`, with w >= 0.

    The quaternion product is written as one matrix per frame: training does this for every batch, and composing
    SciPy rotations pair by pair would take longer than a small network's step.
    """
    x, y, z, w = world_local[:, 3:].T
    by_inverse = np.array([[w, z, -y, -x], [-z, w, x, -y], [y, -x, w, -z], [x, y, z, w]])
    turns = by_inverse.transpose(2, 0, 1) @ poses[..., 3:].mT  # [batch, 4, n]
    turns *= np.where(turns[:, 3:] < 0, -1.0, 1.0)
    return np.concatenate([to_local(world_local, poses[..., :3]), turns.mT], axis=-1)


def length(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("...i,...i->...", vectors, vectors)))


def unit(vectors: Array) -> Array:
    """NaN where a vector has no length."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(vectors / length(vectors)[..., None])


def angle(a: Array, b: Array) -> Array:
    """Radians between vectors `[..., 3]`."""
    return np.asarray(np.arctan2(length(np.cross(a, b)), (a * b).sum(-1)))


def nearest(times: Array, queries: Array) -> Array:
    """For each query, the index of the nearest of the sorted `times`; the earlier one on a tie."""
    after = np.searchsorted(times, queries).clip(max=len(times) - 1)
    before = (after - 1).clip(min=0)
    return np.where(queries - times[before] <= times[after] - queries, before, after)


def evenly_spread(rows: Array, at_most: int) -> Array:
    """Every k-th of `rows`, with k just large enough to leave no more than `at_most`."""
    return rows[:: len(rows) // at_most + 1]


def typical_period_ns(times: Array) -> float:
    return float(np.median(np.diff(times)))


def upright_axis(world_camera: Array) -> Array:
    """The signed world axis `[3]` nearest to where the top of the head points, over poses `[n, 7]`."""
    top = -rotation(world_camera).as_matrix()[:, :, 1].mean(axis=0)
    axis = np.abs(top).argmax()
    return np.asarray(np.eye(3)[axis] * np.sign(top[axis]))


def box_crossing(origins: Array, directions: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Distances `[n]` at which rays `[n, 3]` enter and leave an axis-aligned box. A miss leaves before it enters."""
    with np.errstate(divide="ignore", invalid="ignore"):
        a, b = ((low - origins) / directions).T, ((high - origins) / directions).T
    near, far = np.fmin(a, b), np.fmax(a, b)
    return np.fmax(np.fmax(near[0], near[1]), near[2]), np.fmin(np.fmin(far[0], far[1]), far[2])


def has_unit_length(quaternions: Array) -> Array:
    """`[..., 4]` -> bool `[...]`, allowing for files that round them to a few digits."""
    return np.asarray(np.abs(length(quaternions) - 1) <= 0.05)
