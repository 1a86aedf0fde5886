"""Turn a table's vectors into poses and gaze rays in our world."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.geometry import Array, length, unit
from scanpath3d.pipeline.recordings.formats.conventions import CONVENTIONS, axis_vector
from scanpath3d.pipeline.recordings.formats.tables.layout import DISTANCE
from scanpath3d.pipeline.recordings.formats.vergence import vergence
from scanpath3d.pipeline.recordings.sources.table import TableSource

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
_IDENTITY = [0.0, 0.0, 0.0, 1.0]
_FARTHEST_VERGENCE_M = 10.0  # the eyes then converge by 0.4 degrees, which is less than trackers resolve
# Rays that pass farther apart than this do not look at one point.
_RAY_GAP_M = 0.03
_RAY_GAP_PER_M = 0.02


@dataclass(frozen=True)
class WorldRays:
    """In our world and in metres, NaN where unknown."""

    poses: Array  # [n, 7] world_camera
    eyes: Array  # [n, 3]
    directions: Array  # [n, 3] unit
    distances: Array  # [n]


def has_values(*vectors: Array) -> Array:
    """`[n]`: the rows in which each of these `[n, size]` is known."""
    return np.asarray(np.all([np.isfinite(values).all(axis=1) for values in vectors], axis=0))


def stated_up(source: TableSource) -> Array | None:
    """`[3]` in the table's own axes, if the settings give it."""
    convention = CONVENTIONS[source.convention]
    if source.up is None and not convention.world_is_upright:
        return None
    return axis_vector(source.up or convention.up)


def stated_world_up(source: TableSource) -> Array | None:
    """The same `[3]` in our world."""
    up = stated_up(source)
    return None if up is None else up * CONVENTIONS[source.convention].flip


def head_rotations(vectors: Mapping[str, Array], source: TableSource) -> tuple[Rotation, Array]:
    """The head's rotations in the table's own axes, and which rows `[n]` have a pose. The others get the identity."""
    convention = CONVENTIONS[source.convention]
    if "head_r" in vectors:
        tracked = has_values(vectors["head"], vectors["head_r"])
        angles = np.where(tracked[:, None], vectors["head_r"], 0)
        return convention.from_euler(angles, degrees=source.angle_unit == "deg"), tracked
    if "head_f" in vectors:
        up = stated_up(source)
        quaternions = convention.from_forward(vectors["head_f"], axis_vector(convention.up) if up is None else up)
    else:
        quaternions = vectors["head_q"]
    tracked = has_values(vectors["head"], quaternions)
    return Rotation.from_quat(np.where(tracked[:, None], quaternions, _IDENTITY)), tracked


def _vergence_distances(vectors: Mapping[str, Array], metres: float) -> Array:
    """`[n]` metres from midway between the eyes to where their rays pass closest."""
    left, right = vectors["left"] * metres, vectors["right"] * metres
    crossing = vergence(left, unit(vectors["left_d"]), right, unit(vectors["right_d"]))
    distances = length(crossing.points - (left + right) / 2)
    meet = (distances <= _FARTHEST_VERGENCE_M) & (crossing.gaps <= _RAY_GAP_M + _RAY_GAP_PER_M * distances)
    return np.where(meet, distances, np.nan)


def _distances(vectors: Mapping[str, Array], metres: float) -> Array:
    if DISTANCE in vectors:
        return vectors[DISTANCE][:, 0] * metres
    if "left" in vectors:
        return _vergence_distances(vectors, metres)
    return np.full(len(vectors["head"]), np.nan)


def gaze_origins(vectors: Mapping[str, Array]) -> Array | None:
    """`[n, 3]` in the gaze's frame and the table's unit, if the table has them."""
    if "left" in vectors and "gaze_origin" not in vectors:
        return np.asarray((vectors["left"] + vectors["right"]) / 2)
    return vectors.get("gaze_origin")


def world_rays(vectors: Mapping[str, Array], source: TableSource) -> WorldRays:
    convention = CONVENTIONS[source.convention]
    metres = METRES[source.length_unit]
    turns, tracked = head_rotations(vectors, source)
    positions = np.where(tracked[:, None], vectors["head"] * metres, np.nan)
    poses = convention.camera_poses(positions, turns)
    poses[~tracked] = np.nan
    in_head = source.direction_frame == "head"

    def world_points(points: Array) -> Array:
        points = points * metres
        return np.asarray((positions + turns.apply(points) if in_head else points) * convention.flip)

    if "gaze" in vectors:
        offsets = world_points(vectors["gaze"]) - poses[:, :3]
        return WorldRays(poses, poses[:, :3], unit(offsets), length(offsets))

    directions = vectors["gaze_d"] if "gaze_d" in vectors else unit(vectors["left_d"]) + unit(vectors["right_d"])
    directions = unit((turns.apply(directions) if in_head else directions) * convention.flip)
    origins = gaze_origins(vectors)
    eyes = poses[:, :3] if origins is None else world_points(origins)
    directions[~has_values(eyes)] = np.nan
    return WorldRays(poses, eyes, directions, _distances(vectors, metres))
