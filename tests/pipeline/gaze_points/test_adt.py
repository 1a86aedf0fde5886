"""Reading ADT folders, and intersecting gaze with the twin."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import trimesh
import zarr
from PIL import Image
from scipy.spatial.transform import RigidTransform, Rotation

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.gaze_points import raycast
from scanpath3d.pipeline.gaze_points.intersect import gaze_points
from scanpath3d.pipeline.gaze_points.pointcloud import surface
from scanpath3d.pipeline.gaze_points.scene import name_objects, objects_to_cast_on, read_scene
from scanpath3d.pipeline.geometry import compose, invert, length, pose_of, rotation, to_local
from scanpath3d.pipeline.recordings.formats import adt as source
from scanpath3d.pipeline.recordings.formats.video import Video, quiet
from scanpath3d.pipeline.recordings.recording import DIRECTION, EYE, POSE, XYZ
from scanpath3d.pipeline.recordings.simulator.room import BOXES, ITEMS
from scanpath3d.pipeline.recordings.sources.adt import adt_entry
from scanpath3d.pipeline.settings import Intersection
from tests.helpers import NAMES, TO_WINDOWS, build, write_settings

# By projectaria-tools, for the sample's last five gaze rows.
SAMPLE_POINTS = [
    [0.40118, 1.15630, 2.40209],
    [0.50564, 1.01350, 2.37360],
    [0.50756, 1.02055, 2.37458],
    [0.50136, 1.01962, 2.37045],
    [0.50189, 1.01964, 2.37082],
]


def points_of(folder, method="provided", models=None):
    entry = adt_entry(folder)
    return gaze_points(source.read(entry), entry, Intersection(method=method), models)


def errors_of(adt, method):
    points = pd.concat(points_of(adt / name, method, adt / "models") for name in NAMES)
    truth = pd.concat(pd.read_csv(adt / name / "true_hits.csv") for name in NAMES)
    return length(points[XYZ].to_numpy() - truth[XYZ].to_numpy()), points, truth


def keep_lines(file, rows):
    header, *lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join([header, *lines[rows]]))


def test_provided_distances_give_the_true_hits_and_print_nothing(adt, capfd):
    errors, points, _ = errors_of(adt, "provided")
    assert 0.9 < points["valid"].mean() < 1
    assert errors[points["valid"]].max() < 1e-4
    assert capfd.readouterr() == ("", "")


def test_mesh_finds_the_true_hits_on_moving_objects_too(adt):
    errors, points, truth = errors_of(adt, "mesh")
    right = (errors < 1e-3) & (points["object"].to_numpy() == truth["object"].to_numpy())
    assert right[points["valid"]].mean() > 0.998  # a ray that grazes an edge may fall on either side
    on_items = truth["object"].isin([BOXES[item].name for item in ITEMS]).to_numpy()
    assert on_items.sum() > 30 and right[on_items].mean() > 0.98


def test_the_point_cloud_is_within_five_centimetres(adt):
    errors, points, _ = errors_of(adt, "points")
    assert np.nanmedian(errors) < 0.05
    assert points["valid"].mean() > 0.8


def test_a_ray_through_a_bare_part_of_the_cloud_meets_nothing():
    wall = np.random.default_rng(0).uniform([-1, -1, 1.995], [1, 1, 2.005], (800, 3))
    stray = [[0, 0, 1.0]]
    found = raycast.cast(surface(np.vstack([wall, stray])), np.zeros((2, 3)), np.array([[0, 0, 1], [0.8, 0, 0.6]]))
    assert found.tolist() == pytest.approx([2, np.inf], abs=0.02)


@pytest.mark.parametrize("use_embree", [True, False])
def test_a_floor_seen_from_two_places_is_at_height_zero(use_embree):
    floor = trimesh.Trimesh([[-9, 0, -9], [9, 0, -9], [0, 0, 9]], [[0, 1, 2]], use_embree=use_embree)
    origins, directions = (
        np.array([[0, 1.5, 0], [2, 0.8, -1], [0, 1, 0]]),
        np.array([[0, -0.6, 0.8], [-0.6, -0.8, 0], [0, 1, 0]]),
    )
    assert raycast.cast(floor, origins, directions).tolist() == pytest.approx([2.5, 1.0, np.inf])


def test_a_missing_model_is_an_error(adt, tmp_path):
    with pytest.raises(UserError, match=r"3d-asset\.glb is missing.*skip_objects"):
        points_of(adt / NAMES[0], "mesh", tmp_path)


def test_a_missing_model_stops_a_run_before_any_recording_is_read(adt, tmp_path):
    file = write_settings(tmp_path, source={"path": adt, "models": tmp_path / "none"}, intersection={"method": "mesh"})
    with pytest.raises(UserError, match=f"no model.*{BOXES[0].name}.*skip_objects"):
        build(file)
    assert not (tmp_path / "store/recordings").exists()


def test_objects_that_meta_withholds_are_skipped_with_those_of_the_settings(adt_sample):
    scene = read_scene(adt_sample)
    kept = objects_to_cast_on(scene, ["ApartmentEnv"])
    assert {item.name for item in scene} - {item.name for item in kept} == {"DinoToy", "Flask", "ApartmentEnv"}


def test_the_zero_shot_model_s_input_is_the_upright_frame_resized_bilinearly(adt_sample):
    import torch

    from scanpath3d.model.networks.tppgaze.released import input_pixels

    video = Video(adt_sample / "video.vrs")
    with quiet():
        sideways = video._provider.get_image_data_by_index(video._stream, 1)[0].to_numpy_array()
    upright = torch.from_numpy(np.rot90(sideways, -1).copy()).permute(2, 0, 1)[None].float()
    expected = torch.nn.functional.interpolate(upright, 512, mode="bilinear", antialias=True)[0].permute(1, 2, 0)
    assert np.abs(video.decode(1, input_pixels) - expected.numpy()).max() <= 1.01  # two roundings


def test_boxes_name_what_was_hit(adt):
    truth = pd.read_csv(adt / NAMES[0] / "true_hits.csv")
    named = name_objects(read_scene(adt / NAMES[0]), truth["time_ns"].to_numpy(), truth[XYZ].to_numpy()[:, None])
    assert (named[:, 0] == truth["object"]).mean() > 0.95


def test_gaze_lands_on_the_colour_of_the_lit_screen_that_it_hits(adt):
    """Ties together the real extrinsics, the quaternion order, the lens and the upright turn."""
    yellow = []
    for name in NAMES:
        recording, video = source.read(adt_entry(adt / name)), Video(adt / name / "video.vrs")
        truth = pd.read_csv(adt / name / "true_hits.csv")
        for row in (row for row in range(6, len(truth), 6) if truth["object"][row].startswith("Screen")):
            pose = recording.samples.loc[[row], POSE].to_numpy(copy=True)
            u, v = (
                recording.setup.camera.to_image(to_local(pose, truth.loc[[row], XYZ].to_numpy()[None])[0, 0])[0] * 224
            )
            red, _, blue = video.frame(row // 6)[int(v), int(u)].astype(int)
            yellow.append(red - blue > 100)
    assert len(yellow) > 20 and np.mean(yellow) > 0.8


def test_nothing_is_valid_before_the_poses_start(sequence):
    keep_lines(sequence / "aria_trajectory.csv", slice(150, None))
    first_pose = pd.read_csv(sequence / "aria_trajectory.csv")["tracking_timestamp_us"][0] * 1000
    valid = points_of(sequence).query("valid")
    assert len(valid) > 70 and valid["time_ns"].min() >= first_pose


@pytest.mark.parametrize("name", ["video.vrs", "eyegaze.csv", "aria_trajectory.csv", "metadata.json"])
@pytest.mark.parametrize("share", [0, 0.001, 0.6])
def test_a_cut_file_is_named(sequence, name, share):
    content = (sequence / name).read_bytes()
    (sequence / name).write_bytes(content[: int(len(content) * share)])
    with pytest.raises(UserError, match=name):
        points_of(sequence)


def test_a_real_vrs_is_intact_only_where_a_record_ends(adt_sample, tmp_path):
    content, ends = (adt_sample / "video.vrs").read_bytes(), [80]
    while ends[-1] < len(content):
        ends.append(ends[-1] + int.from_bytes(content[ends[-1] : ends[-1] + 4], "little"))
    longest = int(np.diff(ends).argmax())
    cuts = [*np.random.default_rng(0).integers(40_000, len(content), 20), ends[-1] - 1, ends[-2] + 5]
    for size in [*cuts, ends[longest + 1], ends[-1]]:
        (tmp_path / f"{size}.vrs").write_bytes(content[:size])
        with nullcontext() if size in ends else pytest.raises(UserError, match="cut short"):
            Video(tmp_path / f"{size}.vrs").check_intact()
    (tmp_path / "hole.vrs").write_bytes(content[:500_000] + bytes(600_000) + content[1_100_000:])
    with pytest.raises(UserError, match="damaged"):
        Video(tmp_path / "hole.vrs").check_intact()


@pytest.mark.parametrize("name", ["eyegaze.csv", "aria_trajectory.csv"])
def test_a_file_cut_at_the_end_of_a_line_is_named(sequence, name):
    keep_lines(sequence / name, slice(120))
    with pytest.raises(UserError, match=f"{name}.*cut short"):
        points_of(sequence)


def test_nan_and_empty_depths_lose_only_their_rows(sequence):
    before = points_of(sequence)["valid"]
    gaze = pd.read_csv(sequence / "eyegaze.csv", dtype=str)
    rows = before[before].index[[5, 9]]
    gaze.loc[rows, "depth_m"] = ["nan", ""]
    gaze.assign(unknown=1).to_csv(sequence / "eyegaze.csv", index=False)
    assert points_of(sequence)["valid"].tolist() == (before & ~before.index.isin(rows)).tolist()


def test_both_ways_of_decoding_agree(adt):
    fast, plain = Video(adt / NAMES[0] / "video.vrs"), Video(adt / NAMES[0] / "video.vrs")
    plain._raw = None  # as where `vrs` has no wheel
    assert fast.times_ns.tolist() == plain.times_ns.tolist()
    assert np.abs(fast.frame(np.int64(3)).astype(int) - plain.frame(np.int64(3))).mean() < 1.5


def test_real_sample_points_and_features(adt_sample, tmp_path):
    import torch
    from transformers import AutoModel

    name = "facebook/dinov2-small"
    file = write_settings(tmp_path, source={"path": adt_sample.parent}, features={"encoder": name, "always": True})
    build(file, [*TO_WINDOWS[:3], "frames", "features"])
    points = pd.read_parquet(tmp_path / f"store/gaze_points/{adt_sample.name}.parquet")
    assert points["valid"].tolist() == [False] + [True] * 5
    np.testing.assert_allclose(points[XYZ][1:], SAMPLE_POINTS, atol=1e-4)

    video = Video(adt_sample / "video.vrs")
    with quiet():
        full = [video._provider.get_image_data_by_index(video._stream, index)[0].to_numpy_array() for index in (1, 2)]
    plain = np.stack([Image.fromarray(np.rot90(image, -1)).resize((224, 224), Image.BICUBIC) for image in full])
    pixels = torch.from_numpy((plain / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).permute(0, 3, 1, 2)
    expected = AutoModel.from_pretrained(name)(pixels.float()).last_hidden_state.detach()
    cache = zarr.open(tmp_path / f"store/features/{adt_sample.name}.zarr", mode="r")
    assert torch.cosine_similarity(torch.tensor(cache["patches"][:]).float(), expected[:, 1:], dim=2).mean() > 0.99
    assert torch.cosine_similarity(torch.tensor(cache["global"][:]).float(), expected[:, 0]).mean() > 0.99
    with pytest.raises(UserError, match="too short for a window"):
        build(file, ["windows"])


def test_composing_with_one_pose_is_the_product_of_matrices():
    random = np.random.default_rng(0)
    poses = pose_of(random.normal(size=(51, 3)), Rotation.random(51, rng=random))
    a, b, product = (
        RigidTransform.from_components(p[..., :3], rotation(p)) for p in (poses, poses[0], compose(poses, poses[0]))
    )
    np.testing.assert_allclose(product.as_matrix(), a.as_matrix() @ b.as_matrix(), atol=1e-12)


def test_real_sample_projection_agrees_with_the_library(adt_sample):
    video = Video(adt_sample / "video.vrs")
    rig, lens = video.rig(), video._device.get_camera_calib("camera-rgb")
    in_camera = np.random.default_rng(0).normal([0, 0, 1], 0.7, (500, 3))
    in_device = rotation(rig.device_camera).apply(in_camera) + rig.device_camera[:3]
    sideways = [lens.project(point) for point in (lens.get_transform_device_camera().inverse() @ in_device.T).T]
    pixels, visible = rig.camera.project(in_camera)
    assert visible.tolist() == [pixel is not None for pixel in sideways]
    np.testing.assert_allclose(pixels[visible], [(1407 - p[1], p[0]) for p in sideways if p is not None], atol=0.01)
    rays = rig.camera.rays(rig.camera.to_image(in_camera[visible])[0])
    np.testing.assert_allclose(rays * length(in_camera[visible])[:, None], in_camera[visible], atol=1e-5)
    assert np.degrees(rotation(invert(rig.device_camera)).magnitude()) > 30


def test_real_sample_gaze_is_on_the_fork_and_then_the_bowl(adt_sample):
    points = points_of(adt_sample)[1:]
    names = name_objects(read_scene(adt_sample), points["time_ns"].to_numpy(), points[XYZ].to_numpy()[:, None])[:, 0]
    assert "Fork" in names[0] and all("Bowl" in name for name in names[1:])
    samples = source.read(adt_entry(adt_sample)).samples[1:]
    np.testing.assert_allclose(length(samples[DIRECTION].to_numpy()), 1)
    assert length(samples[EYE].to_numpy() - samples[POSE[:3]].to_numpy()) == pytest.approx(0.06, abs=0.005)
