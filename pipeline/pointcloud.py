"""Make a SLAM point cloud into something that a ray can hit."""

from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import KDTree

from pipeline.errors import UserError
from pipeline.geometry import Array
from pipeline.settings import Intersection
from pipeline.tables import read_columns, stack

_NEIGHBOURS = 12
_VOXEL_M = 0.02  # one point is kept per voxel, so that dense edges do not fill every neighbourhood
_HALF_SIDE_M = (0.02, 0.12)
_LONELY_M = 0.3


def read_cloud(file: Path, options: Intersection) -> Array:
    """`[n, 3]` world points, without those that SLAM was unsure of."""
    axes = ["px_world", "py_world", "pz_world"]
    columns = read_columns(file, [*axes, "inv_dist_std", "dist_std"])
    points = stack(columns, axes)
    sure = (columns["inv_dist_std"] <= options.max_inv_dist_std) & (columns["dist_std"] <= options.max_dist_std_m)
    points = points[sure & np.isfinite(points).all(axis=1)]
    points = points[np.unique(np.floor(points / _VOXEL_M), axis=0, return_index=True)[1]]
    if len(points) <= _NEIGHBOURS:
        raise UserError(f"{file}: only {len(points)} points pass the filter. Raise intersection.max_dist_std_m.")
    return np.asarray(points)


def tiles(points: Array) -> trimesh.Trimesh:
    """A small square at each point `[n, 3]`, in the plane of its neighbours and wide enough to meet them."""
    distances, neighbours = KDTree(points).query(points, _NEIGHBOURS)
    kept = distances[:, 3] <= max(_LONELY_M, distances[:, 3].min())
    around = points[neighbours[kept]]
    around -= around.mean(axis=1, keepdims=True)
    in_plane = np.linalg.eigh(around.swapaxes(1, 2) @ around)[1][:, :, 1:].swapaxes(1, 2)  # [n, 2, 3]
    half_side = distances[kept, 3].clip(*_HALF_SIDE_M)[:, None, None]
    corners = points[kept, None] + half_side * (np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) @ in_plane)
    faces = 4 * np.arange(len(corners))[:, None, None] + np.array([[0, 1, 2], [0, 2, 3]])
    return trimesh.Trimesh(corners.reshape(-1, 3), faces.reshape(-1, 3), process=False)
