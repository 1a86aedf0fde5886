"""Write a simulated take in ADT's own files."""

import io
import json
import zlib
from collections.abc import Iterator
from functools import cache
from gzip import compress
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from scanpath3d.pipeline.camera import IMAGE_PX
from scanpath3d.pipeline.geometry import Array, compose, invert
from scanpath3d.pipeline.recordings.formats.rig import Rig
from scanpath3d.pipeline.recordings.formats.video import Video
from scanpath3d.pipeline.recordings.simulator.room import BOXES, ITEMS, point_cloud, render
from scanpath3d.pipeline.recordings.simulator.vrs import write_vrs
from scanpath3d.pipeline.recordings.simulator.wearer import PERIOD_NS, Take, simulate
from scanpath3d.pipeline.recordings.sources.simulated import SCENE, SimulatedSource
from scanpath3d.pipeline.recordings.sources.source import MODEL_FILE

_UIDS = 9_100_000_000_000_001 + 2 * np.arange(len(BOXES))  # too long for float64, as some of ADT's are
# The streams of one moment are stamped a little apart, as in ADT.
_FRAME_NS = -83_000
_POSE_NS = 3_000
_OBJECT_NS = 3_700


def _frames(
    take: Take, time_ns: Array, world_device: Array, rig: Rig, source: SimulatedSource
) -> Iterator[tuple[int, bytes]]:
    assert rig.camera
    rays = rig.camera.grid_rays(IMAGE_PX).astype(np.float32)
    in_lens = rays[:, 2] > np.cos(rig.camera.max_angle_rad) + 1e-4
    rays = rays[in_lens]
    world_camera = compose(world_device, rig.device_camera)
    pixels = np.zeros((IMAGE_PX * IMAGE_PX, 3), np.uint8)
    for now in range(0, len(time_ns), 30 // source.video_fps):
        pixels[in_lens] = render(take.box_poses[now], take.lit[now], world_camera[now], rays)
        sideways = Image.fromarray(np.rot90(pixels.reshape(IMAGE_PX, IMAGE_PX, 3)))
        jpeg = io.BytesIO()
        sideways.resize((source.video_px,) * 2, Image.Resampling.BILINEAR).save(jpeg, "JPEG", quality=85)
        yield int(time_ns[now]) + _FRAME_NS, jpeg.getvalue()


def _write_wearer(folder: Path, take: Take, time_ns: Array, world_device: Array) -> None:
    yaw, pitch = np.arctan2(take.gaze[:, :2].T, take.gaze[:, 2])
    gaze = {"tracking_timestamp_us": time_ns // 1000, "yaw_rads_cpf": yaw, "pitch_rads_cpf": pitch}
    gaze["depth_m"] = np.where(take.dropped, 0, take.distances)
    for bound, margin in (("low", -0.02), ("high", 0.02)):
        gaze |= {f"yaw_{bound}_rads_cpf": yaw + margin, f"pitch_{bound}_rads_cpf": pitch + margin}
    pd.DataFrame(gaze).to_csv(folder / "eyegaze.csv", index=False, float_format="%.8f")

    poses = {"graph_uid": "simulated", "tracking_timestamp_us": (time_ns + _POSE_NS) // 1000, "utc_timestamp_ns": -1}
    parts = ("tx", "ty", "tz", "qx", "qy", "qz", "qw")
    poses |= {f"{part}_world_device": values for part, values in zip(parts, world_device.T, strict=True)}
    poses |= {f"{kind}_velocity_{axis}_device": 0 for kind in ("device_linear", "angular") for axis in "xyz"}
    poses |= {"gravity_x_world": 0, "gravity_y_world": -9.81, "gravity_z_world": 0, "quality_score": 1}
    pd.DataFrame(poses).to_csv(folder / "aria_trajectory.csv", index=False, float_format="%.9f")

    cpf = take.world_cpf
    hits = compose(cpf, np.column_stack([take.gaze * take.distances[:, None], cpf[:, 3:]]))[:, :3]
    truth = pd.DataFrame(hits, columns=["x", "y", "z"]).assign(object=[BOXES[index].name for index in take.hits])
    truth.set_index(pd.Index(time_ns, name="time_ns")).to_csv(folder / "true_hits.csv", float_format="%.6f")


def _write_objects(folder: Path, take: Take, time_ns: Array) -> None:
    columns = [*(f"t_wo_{axis}[m]" for axis in "xyz"), *(f"q_wo_{part}" for part in "wxyz")]
    tables = []
    instances = {}
    for index, (box, uid) in enumerate(zip(BOXES, _UIDS.tolist(), strict=True)):
        moves = index in ITEMS
        poses = take.box_poses[: None if moves else 1, index][:, [0, 1, 2, 6, 3, 4, 5]]
        keys = {"object_uid": uid, "timestamp[ns]": time_ns + _OBJECT_NS if moves else -1}
        tables.append(pd.DataFrame(keys | dict(zip(columns, poses.T, strict=True))))
        instances[str(uid)] = {
            "instance_id": uid,
            "instance_name": box.name,
            "prototype_name": box.name.split("_")[0],
            "category": box.category,
            "category_uid": zlib.crc32(box.category.encode()) % 1000,
            "motion_type": "dynamic" if moves else "static",
            "instance_type": "object",
            "rigidity": "rigid",
            "rotational_symmetry": {"is_annotated": False},
            "canonical_pose": {"up_vector": [0, 1, 0], "front_vector": [0, 0, 1]},
        }
    objects = pd.concat(tables).sort_values("timestamp[ns]", kind="stable")
    objects.to_csv(folder / "scene_objects.csv", index=False, float_format="%.9f")
    (folder / "instances.json").write_text(json.dumps(instances, indent=1))
    halves = np.array([box.half for box in BOXES])
    boxes = {"object_uid": _UIDS, "timestamp[ns]": -1}
    for axis, half in zip("xyz", halves.T, strict=True):
        boxes |= {f"p_local_obj_{axis}min[m]": -half, f"p_local_obj_{axis}max[m]": half}
    pd.DataFrame(boxes).to_csv(folder / "3d_bounding_box.csv", index=False)


@cache
def _cloud_file() -> bytes:
    points, errors = point_cloud(np.random.default_rng(0))
    table = pd.DataFrame(points, columns=["px_world", "py_world", "pz_world"])
    table.insert(0, "graph_uid", "simulated")
    text = table.assign(inv_dist_std=errors / 4, dist_std=errors).round(5).to_csv(index_label="uid")
    return compress(text.encode(), 1, mtime=0)


def write_sequence(folder: Path, source: SimulatedSource) -> None:
    """The folder's name and `source.seed` decide what happens in it. `true_hits.csv` holds the exact gaze points."""
    random = np.random.default_rng([source.seed, zlib.crc32(folder.name.encode())])
    take = simulate(random, source.seconds)
    time_ns = int(random.integers(10**8, 10**10)) * 1000 + PERIOD_NS * np.arange(len(take.gaze))

    (folder / "mps/slam").mkdir(parents=True)
    video = folder / "video.vrs"
    write_vrs(video, source.video_px, source.video_fps, [])  # the library scales the calibration to the stream
    rig = Video(video).rig()
    world_device = compose(take.world_cpf, invert(rig.device_cpf))
    write_vrs(video, source.video_px, source.video_fps, _frames(take, time_ns, world_device, rig, source))
    _write_wearer(folder, take, time_ns, world_device)
    _write_objects(folder, take, time_ns)
    (folder / "mps/slam/semidense_points.csv.gz").write_bytes(_cloud_file())
    metadata = {"serial": "simulated", "gt_creation_time": "", "scene": SCENE, "is_multi_person": False}
    metadata |= {"num_skeletons": 0, "timecode_enabled": 0, "gt_time_domain": "DEVICE_CAPTURE"}
    metadata |= {"concurrent_sequence": "", "dataset_name": "ADT_2023", "dataset_version": "2.0"}
    (folder / "metadata.json").write_text(json.dumps(metadata, indent=1))


def write_models(folder: Path) -> None:
    import trimesh

    for box in BOXES:
        (folder / box.name).mkdir(parents=True)
        trimesh.creation.box(box.size).export(folder / box.name / MODEL_FILE)
