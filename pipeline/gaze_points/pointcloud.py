"""Make a SLAM point cloud into something that a ray can hit."""

from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import KDTree

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array, length
from scanpath3d.pipeline.recordings.formats.columns import read_columns, stack
from scanpath3d.pipeline.settings import Intersection

_NEIGHBOURS = 12
_VOXEL_M = 0.02  # one point is kept per voxel, so that dense edges do not fill every neighbourhood
_HALF_SIDE_M = (0.02, 0.12)
_LONELY_M = 0.3
_BRIDGE_VOXEL_M = 0.15
_BRIDGE_M = 0.8
_BRIDGE_NEIGHBOURS = 48


def read_cloud(file: Path, options: Intersection, map_id: str | None) -> Array:
    """`[n, 3]` world points, without those that SLAM was unsure of. With `map_id`, of that map alone."""
    axes = ["px_world", "py_world", "pz_world"]
    columns = read_columns(file, [*axes, "inv_dist_std", "dist_std"], ["graph_uid"], text=["graph_uid"])
    points = stack(columns, axes)
    sure = (columns["inv_dist_std"] <= options.max_inv_dist_std) & (columns["dist_std"] <= options.max_dist_std_m)
    if map_id and "graph_uid" in columns:
        sure &= columns["graph_uid"] == map_id
    points = points[sure & np.isfinite(points).all(axis=1)]
    points = points[_one_per_voxel(points, _VOXEL_M)]
    if len(points) <= _NEIGHBOURS:
        raise UserError(f"{file}: only {len(points)} points pass the filter. Raise intersection.max_dist_std_m.")
    return np.asarray(points)


def _one_per_voxel(points: Array, side_m: float) -> Array:
    return np.unique(np.floor(points / side_m), axis=0, return_index=True)[1]


def _bridges(points: Array, axes: Array) -> Array:
    """Triangles `[n, 3, 3]` that fan from each point to those near it on the same plane, across bare surface."""
    count = min(_BRIDGE_NEIGHBOURS, len(points))
    distances, others = KDTree(points).query(points, count, distance_upper_bound=_BRIDGE_M)
    others = np.where(np.isfinite(distances), others, others[:, :1]).reshape(len(points), -1)
    local = (points[others] - points[:, None]) @ axes  # along the normal, then in the plane
    apart_m = length(local)
    normals = axes[..., 0]
    parallel = np.abs((normals[others] * normals[:, None]).sum(-1)) > np.cos(np.radians(20))
    coplanar = parallel & (np.abs(local[..., 0]) < 0.02 + 0.03 * apart_m)

    # The farthest such point in each of eight sectors; each is joined to those of the next three sectors.
    sector = (np.arctan2(local[..., 1], local[..., 2]) / (np.pi / 4) % 8).astype(int)
    in_sector = sector == np.arange(8)[:, None, None]  # [8, n, neighbours]
    reach = np.where(coplanar & in_sector, apart_m, 0)
    rim = points[others[np.arange(len(points)), reach.argmax(axis=2)]]
    found = reach.max(axis=2) > 0
    centre = np.broadcast_to(points, rim.shape)
    fans = []
    for step in (1, 2, 3):
        triangles = np.stack([centre, rim, np.roll(rim, step, axis=0)], axis=2)
        fans.append(triangles[found & np.roll(found, step, axis=0)])
    return np.concatenate(fans)


def surface(points: Array) -> trimesh.Trimesh:
    """A small square at each point `[n, 3]`, in the plane of its neighbours, and bridges between flat patches."""
    distances, neighbours = KDTree(points).query(points, _NEIGHBOURS)
    kept = distances[:, 3] <= max(_LONELY_M, distances[:, 3].min())
    around = points[neighbours[kept]]
    points = points[kept]
    around -= around.mean(axis=1, keepdims=True)
    spread, axes = np.linalg.eigh(around.swapaxes(1, 2) @ around)  # the first column is the normal
    half_side = distances[kept, 3].clip(*_HALF_SIDE_M)[:, None, None]
    unit_square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    in_plane = axes[..., 1:].swapaxes(1, 2)  # [n, 2, 3]
    corners = points[:, None] + half_side * (unit_square @ in_plane)
    triangles = [corners[:, [0, 1, 2]], corners[:, [0, 2, 3]]]
    flat = np.flatnonzero(spread[:, 0] < 0.05 * spread[:, 1])
    if len(flat) > 2:
        flat = flat[_one_per_voxel(points[flat], _BRIDGE_VOXEL_M)]
        triangles.append(_bridges(points[flat], axes[flat]))
    vertices = np.concatenate(triangles).reshape(-1, 3)
    return trimesh.Trimesh(vertices, np.arange(len(vertices)).reshape(-1, 3), process=False)
