"""People's own Aria recordings, and the layouts of Meta's data sets."""

import json
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import angle, rotation
from scanpath3d.pipeline.recordings.formats.mps import read_gaze
from scanpath3d.pipeline.recordings.formats.video import Video, quiet
from scanpath3d.pipeline.recordings.recording import POSE, XYZ
from scanpath3d.pipeline.recordings.sources import kind_of
from tests.helpers import NAMES
from tests.pipeline.recordings.sources.wearer import in_head, listed, named, read

PROVIDED = {"method": "provided"}


@pytest.mark.parametrize(
    "name",
    ["gen1/eye_gaze/eyegaze.csv", "gen1/eye_gaze_vergence/generalized_gaze.csv", "gen2/eye_gaze/general_eye_gaze.csv"],
)
def test_mps_gaze_formats_agree_with_the_library(mps, name):
    from projectaria_tools.core import mps as library

    with quiet():
        rows = library.read_eyegaze(str(mps / name))
    gaze = read_gaze(mps / name)
    assert len(gaze.time_ns) == len(rows)
    if gaze.generation == 2:
        expected = np.array([row.spatial_gaze_point_in_cpf for row in rows])
    else:
        expected = np.array([library.get_eyegaze_point_at_depth(row.yaw, row.pitch, 1.0) for row in rows])
    assert np.degrees(angle(gaze.directions, expected)).max() < 0.05
    np.testing.assert_allclose(np.nan_to_num(gaze.distances), [row.depth for row in rows], atol=2e-3)


def test_the_real_mps_recording_needs_no_vrs(mps):
    recording, points = read(mps / "gen1", "aria")
    assert recording.setup.up == [0, 0, 1] and round(recording.setup.rate_hz) == 10
    valid = points.query("valid")
    assert len(valid) > 50 and not points["valid"][:7].any()  # the trajectory starts 0.7 s late
    assert np.median(in_head(valid)[:, 2]) > 0.5
    assert np.median(rotation(valid[POSE].to_numpy(copy=True)).inv().apply([0, 0, 1])[:, 1]) < -0.7  # upright


def test_personalised_gaze_is_preferred_and_recorded(own_recording):
    recording, general = read(own_recording.parent, "aria", {"method": "provided"})
    assert recording.setup.notes["gaze_file"] == "general_eye_gaze.csv" and len(recording.frame_times_ns) == 40
    gaze = pd.read_csv(own_recording / "eye_gaze/general_eye_gaze.csv")
    gaze.assign(yaw_rads_cpf=gaze["yaw_rads_cpf"] + 0.1).to_csv(own_recording / "eye_gaze/personalized_eye_gaze.csv")
    recording, personal = read(own_recording.parent, "aria", {"method": "provided"})
    assert recording.setup.notes["gaze_file"] == "personalized_eye_gaze.csv"
    assert (in_head(personal.query("valid"))[:, 0] < in_head(general.query("valid"))[:, 0]).all()  # further left


def test_calibration_without_the_vrs(own_recording, tmp_path):
    from projectaria_tools.core.calibration import device_calibration_to_json_string

    from scanpath3d.pipeline.recordings.simulator.vrs import CALIBRATION

    video = own_recording.parent / "walk.vrs"
    expected = read(video, "aria")[1]
    (tmp_path / "glasses.json").write_text(device_calibration_to_json_string(Video(video)._device))
    video.unlink()
    with pytest.raises(UserError, match=r"source\.calibration"):
        read(own_recording, "aria")
    (own_recording / "slam/online_calibration.jsonl").write_text(json.dumps(CALIBRATION) + "\n")
    for source in ({}, {"calibration": tmp_path / "glasses.json"}):
        points = read(own_recording, "aria", **source)[1]
        np.testing.assert_allclose(in_head(points.query("valid")), in_head(expected.query("valid")), atol=1e-3)


def test_a_scanned_room(own_recording, adt, tmp_path):
    import trimesh

    trimesh.creation.box((7, 2.7, 6)).apply_translation([0, 1.35, 0]).export(tmp_path / "room.ply")
    points = read(own_recording, "aria", {"method": "mesh", "mesh": tmp_path / "room.ply"})[1]
    truth = pd.read_csv(adt / NAMES[0] / "true_hits.csv")[1:].query("object == 'RoomShell'")
    np.testing.assert_allclose(points.loc[truth.index, XYZ], truth[XYZ], atol=1e-3)
    assert len(truth) >= 5


def test_points_of_another_map_are_not_hit(own_recording):
    expected = read(own_recording, "aria")[1][:200]
    poses, cloud = (own_recording / "slam" / name for name in ("closed_loop_trajectory.csv", "semidense_points.csv.gz"))
    table = pd.read_csv(poses)
    table.assign(graph_uid=table["graph_uid"].where(table.index < 200, "other")).to_csv(poses)
    table = pd.read_csv(cloud).query("dist_std <= 0.01")
    pd.concat([table, table.assign(graph_uid="other", py_world=table["py_world"] + 0.5)]).to_csv(cloud)
    points = read(own_recording, "aria")[1]
    pd.testing.assert_frame_equal(points[:200], expected)
    assert not points["valid"][200:].any()


def test_gen2_needs_both_eyes_to_be_valid(own_recording):
    file = own_recording / "eye_gaze/general_eye_gaze.csv"
    gaze = pd.read_csv(file)[["tracking_timestamp_us"]].assign(yaw_rads_cpf=0.0, pitch_rads_cpf=0.0)
    for eye, side in (("left", 1), ("right", -1)):
        gaze[f"{eye}_yaw_rads_cpf"] = -side * np.arctan(0.03 / 2)
        gaze[[f"{eye}_pitch_rads_cpf", f"{eye}_eye_valid"]] = 0.0, 1.0
        gaze = gaze.assign(**named("t", [side * 0.03, 0, 0], [f"{axis}_{eye}_eye_cpf" for axis in "xyz"]))
    gaze.loc[[5, 7], "left_eye_valid"] = 0
    gaze.loc[[6, 7, 8], "right_eye_valid"] = [0, 0, np.nan]
    gaze.to_csv(file, index=False)
    recording = read(own_recording, "aria", PROVIDED)[0]
    np.testing.assert_allclose(recording.samples["distance_m"][4:9], [2, np.nan, np.nan, np.nan, 2])
    assert recording.samples["direction_x"][5:8].isna().all() and sum(recording.setup.invalid.values()) == 3


@pytest.mark.parametrize(
    ("video", "folder", "name"),
    [
        ("s1/recording.vrs", "s1/mps", "s1"),
        ("s1/recording_head/data/data.vrs", "s1/recording_head/mps", "s1_recording_head"),
        ("s1/walk.vrs", "s1/mps_walk_vrs", "s1_walk"),
    ],
)
def test_the_layouts_of_meta_s_data_sets(own_recording, tmp_path, caplog, video, folder, name):
    expected = read(own_recording, "aria", PROVIDED)[1]
    root = tmp_path / "set"
    (root / video).parent.mkdir(parents=True)
    own_recording.with_name("walk.vrs").rename(root / video)
    own_recording.rename(root / folder)
    shutil.copytree(root / folder / "slam", root / "s1/recording_wrist/mps/slam")
    assert {name: entry.group for name, entry in listed(root, "aria")[1].items()} == {name: "s1"}
    assert "s1/recording_wrist/mps" in caplog.text
    for path in (root, root / "s1", root / video, root / folder):
        recording, points = read(path, "aria", PROVIDED)
        pd.testing.assert_frame_equal(points, expected)
        assert len(recording.frame_times_ns) == 40


def test_an_open_loop_trajectory_is_used_where_there_is_no_other(own_recording):
    expected = read(own_recording, "aria", PROVIDED)[1]
    closed = own_recording / "slam/closed_loop_trajectory.csv"
    text = closed.read_text().replace("_world", "_odometry").replace("graph_uid", "session_uid")
    closed.with_name("open_loop_trajectory.csv").write_text(text)
    assert "trajectory" not in read(own_recording, "aria", PROVIDED)[0].setup.notes
    closed.unlink()
    pd.testing.assert_frame_equal(read(own_recording, "aria", PROVIDED)[1], expected)


def test_slam_of_several_recordings_is_linked_as_the_refusal_says(own_recording, tmp_path):
    numbered = tmp_path / "own/SLAM/multi/3"
    numbered.mkdir(parents=True)
    (own_recording / "slam").rename(numbered / "slam")
    numbered.with_name("vrs_to_multi_slam.json").write_text('{"P1/run.vrs": "0", "P1/walk.vrs": "3"}')
    with pytest.raises(UserError, match="ln -s") as refusal:
        read(tmp_path / "own", "aria")
    assert "Request" not in str(refusal.value)
    target, link = shlex.split(str(refusal.value))[-2:]
    (tmp_path / link).symlink_to(target)
    assert read(tmp_path / "own", "aria")[1]["valid"].mean() > 0.5


@pytest.mark.parametrize("kind", ["aria", "table"])
def test_gaze_with_only_an_mp4_is_told_where_a_pose_comes_from(tmp_path, kind):
    (tmp_path / "clip.csv").write_text("tracking_timestamp_us,yaw_rads_cpf,pitch_rads_cpf,depth_m\n5000000,0.1,0,1.5\n")
    (tmp_path / "clip.mp4").touch()
    with pytest.raises(UserError, match=r"clip\.csv.*needs a (head )?pose.*SLAM"):
        read(tmp_path, kind)


def test_the_real_gen2_files(trackers, tmp_path):
    folder = trackers / "real-trackers/aria"
    recording, points = read(folder / "gen2.vrs", "aria", PROVIDED)
    assert points["valid"].tolist() == [True] * 9 and len(recording.frame_times_ns) == 3
    assert all(Video(folder / "gen2.vrs").frame(index).std() > 10 for index in range(3))
    with pytest.raises(UserError, match=r"Gen2.*source\.calibration"):  # though its gaze has Gen1's columns
        read(shutil.copytree(folder / "gen2_export", tmp_path / "alone"), "aria")
    distances = read_gaze(folder / "gen2_validity_general_eye_gaze.csv").distances
    assert np.isnan(distances).tolist() == [False, True, True, True, False]


def test_the_real_layouts(trackers):
    everyday = trackers / "real-trackers/aria/everyday-activities"
    assert kind_of(everyday) == "aria" and listed(everyday, "aria")[1][everyday.name].video.name == "recording.vrs"
    with pytest.raises(UserError, match="no slam/closed_loop_trajectory"):
        read(everyday, "aria")
    assert read(trackers / "real-trackers/hot3d", "aria", PROVIDED)[1]["valid"].tolist() == [True] * 11
