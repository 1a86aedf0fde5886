"""A digital twin's objects: their names, boxes and poses over time."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import CLOCK_TOLERANCE_NS, Array, length, nearest, rotation, to_local
from scanpath3d.pipeline.recordings.formats.adt import read_json
from scanpath3d.pipeline.recordings.formats.columns import read_columns, stack

_POSE = [*(f"t_wo_{axis}[m]" for axis in "xyz"), *(f"q_wo_{part}" for part in "xyzw")]
_BOX = [f"p_local_obj_{axis}{end}[m]" for end in ("min", "max") for axis in "xyz"]
_ROOM_DISTANCE_M = 0.3  # a point with no object nearer than this is on the room itself
_WITHOUT_MODEL = {"DinoToy", "Flask"}  # Meta's release of ADT's object models lacks them


@dataclass(frozen=True)
class SceneObject:
    name: str
    is_room: bool
    times_ns: Array  # [n] sorted; one entry for an object that never moves
    poses: Array  # [n, 7] world_object
    box: Array | None  # [2, 3] lowest and highest corner, metres, object frame

    def pose_near(self, time_ns: Array) -> Array:
        return np.asarray(self.poses[nearest(self.times_ns, time_ns)])

    def pose_known_at(self, time_ns: Array) -> Array:
        """The latest pose up to each time, which a forecast may use."""
        latest = np.searchsorted(self.times_ns, time_ns + CLOCK_TOLERANCE_NS, "right") - 1
        return np.asarray(self.poses[latest.clip(0)])

    def rays_inside(self, time_ns: Array, origins: Array, directions: Array) -> tuple[Array, Array]:
        """World rays `[n, 3]` in the object's frame at their times."""
        pose = self.pose_near(time_ns) if len(self.poses) > 1 else self.poses[0]
        back = rotation(pose).inv()
        return back.apply(origins - pose[..., :3]), back.apply(np.array(directions))


def read_scene(folder: Path) -> list[SceneObject]:
    """The objects of an ADT sequence. People are left out: they have neither a model nor a rigid pose."""
    instances = read_json(folder / "instances.json")
    file = folder / "scene_objects.csv"
    rows = read_columns(file, ["object_uid", "timestamp[ns]", *_POSE], text=["object_uid"])  # ids overflow float64
    boxes = read_columns(folder / "3d_bounding_box.csv", ["object_uid", *_BOX], text=["object_uid"])
    box_of = dict(zip(boxes["object_uid"], stack(boxes, _BOX).reshape(-1, 2, 3), strict=True))
    times = rows["timestamp[ns]"]
    poses = stack(rows, _POSE)
    if not (np.isfinite(times).all() and np.isfinite(poses).all()):
        raise UserError(f"{file} has an empty cell. Download the ground truth again.")
    objects = []
    for uid, index in pd.Series(times).groupby(rows["object_uid"]).indices.items():
        if uid not in instances:
            raise UserError(f"{file} places the object {uid}, which instances.json lacks. Download both again.")
        instance = instances[uid]
        index = index[np.argsort(times[index])]
        if instance.get("instance_type") != "human":
            name = instance["instance_name"]
            is_room = instance.get("category") == "shelter"
            objects.append(SceneObject(name, is_room, times[index].astype(np.int64), poses[index], box_of.get(uid)))
    return objects


def objects_to_cast_on(scene: list[SceneObject], skip: Collection[str]) -> list[SceneObject]:
    skipped = _WITHOUT_MODEL.union(skip)
    return [item for item in scene if item.name not in skipped]


def name_objects(scene: list[SceneObject], time_ns: Array, points: Array) -> Array:
    """`[batch, n]` names of the boxes nearest to world points `[batch, n, 3]`, as the scene stood at `[batch]` times.

    Of several boxes that hold a point, the smallest wins.
    """
    best = np.full(points.shape[:2], np.inf)
    names = np.full(points.shape[:2], None)
    for item in scene:
        if item.box is None:
            continue
        local = to_local(item.pose_known_at(time_ns), points)
        beyond = np.maximum(item.box[0] - local, local - item.box[1])
        if item.is_room:
            distance = np.abs(beyond.max(axis=-1)).clip(max=_ROOM_DISTANCE_M) + 0.02
        else:
            distance = length(beyond.clip(0)) + 0.005 * length(item.box[1] - item.box[0])
        names[distance < best] = item.name
        best = np.fmin(best, distance)
    return names
