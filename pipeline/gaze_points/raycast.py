"""First hits of rays on meshes. trimesh uses Embree where `embreex` is installed, and its own R-tree elsewhere."""

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

import numpy as np
import trimesh

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.gaze_points.scene import SceneObject, objects_to_cast_on
from scanpath3d.pipeline.geometry import Array, box_crossing
from scanpath3d.pipeline.recordings.sources.source import MODEL_FILE


@lru_cache(maxsize=1024)  # every sequence of a twin uses the same models
def _load(file: Path, changed_ns: int) -> trimesh.Trimesh:
    try:
        mesh = trimesh.load_mesh(file, skip_materials=True, process=False)
    except Exception as error:  # each format's parser raises its own kinds
        raise UserError(f"{file} cannot be read as a mesh ({error}). Download or export it again.") from None
    if len(mesh.faces) == 0:
        raise UserError(f"{file} holds no triangles. Download or export it again.")
    return trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)


def load_mesh(file: Path, if_missing: str) -> trimesh.Trimesh:
    """`if_missing` tells the user what to do when there is no such file."""
    if not file.is_file():
        raise UserError(f"{file} is missing. {if_missing}")
    return _load(file, file.stat().st_mtime_ns)


def cast(mesh: trimesh.Trimesh, origins: Array, directions: Array) -> Array:
    """`[n]` metres to the first hit of unit rays `[n, 3]`, given in the mesh's frame; infinite for a miss."""
    distances = np.full(len(origins), np.inf)
    enter, leave = box_crossing(origins, directions, mesh.bounds[0] - 1e-6, mesh.bounds[1] + 1e-6)
    near = np.flatnonzero(leave >= np.maximum(enter, 0))
    for rays in np.array_split(near, len(near) // 1000 + 1):  # the R-tree's memory grows with rays times triangles
        if len(rays):
            points, hit, _ = mesh.ray.intersects_location(origins[rays], directions[rays], multiple_hits=False)
            rays = rays[hit.astype(int)]
            distances[rays] = ((points.reshape(-1, 3) - origins[rays]) * directions[rays]).sum(axis=1)
    return distances


def cast_on_twin(
    scene: list[SceneObject], models: Path, skip: Collection[str], time_ns: Array, origins: Array, directions: Array
) -> tuple[Array, Array]:
    """`[n]` distances and object names for world rays `[n, 3]`, each against the scene as it stood at its time."""
    distances = np.full(len(origins), np.inf)
    names = np.full(len(origins), None)
    for item in objects_to_cast_on(scene, skip):
        file = models / item.name / MODEL_FILE
        mesh = load_mesh(file, if_missing="Download it, or name its object in intersection.skip_objects.")
        found = cast(mesh, *item.rays_inside(time_ns, origins, directions))
        names[found < distances] = item.name
        distances = np.minimum(distances, found)
    return distances, names
