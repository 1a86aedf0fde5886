"""Tables, the café data and people's own Aria recordings."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.fixations.detect import Rule, find_fixations, thinned
from scanpath3d.pipeline.gaze_points.intersect import gaze_points
from scanpath3d.pipeline.geometry import angle, rotation
from scanpath3d.pipeline.recordings.formats.mps import read_gaze
from scanpath3d.pipeline.recordings.formats.video import Video, quiet
from scanpath3d.pipeline.recordings.recording import POSE, XYZ
from scanpath3d.pipeline.recordings.selection import Selection
from scanpath3d.pipeline.settings import load_settings
from tests.helpers import NAMES, TO_WINDOWS, build, gaze_table, plan_of, write_settings

HEAD, TURN, GAZE = ["head_x", "head_y", "head_z"], [f"head_q{c}" for c in "xyzw"], ["gaze_x", "gaze_y", "gaze_z"]


def read(path, kind="table", intersection=None, **source):
    given = {"source": {"kind": kind, "path": path, **source}, "intersection": intersection or {}}
    settings = load_settings(None, given)
    (entry,) = Selection(settings).listed.values()
    recording = settings.source.read(entry)
    return recording, gaze_points(recording, entry, settings.intersection)


def read_text(tmp_path, text, **source):
    (tmp_path / "one.csv").write_text(text, "utf-8", newline="")
    return read(tmp_path / "one.csv", **source)


def in_head(points):
    poses = points[POSE].to_numpy(copy=True)
    return rotation(poses).inv().apply(points[XYZ].to_numpy() - poses[:, :3])


CLEAN = gaze_table(2).to_csv(index=False)
HEADER, *ROWS = CLEAN.splitlines()
FORMS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "capitals and spaces": "\n".join([HEADER.upper(), *ROWS]).replace(",", " , "),
    "a title and empty rows": "\n".join(
        ["Study 3, pilot", "", HEADER, "", *ROWS[:9], ",,,,,,,,,,", "  ", *ROWS[9:], ""]
    ),
    "quotes": gaze_table(2).to_csv(index=False, quoting=1),
    "trailing commas": "\n".join([HEADER, *(row + "," for row in ROWS)]),
    "backwards with a repeat": "\n".join([HEADER, *ROWS[::-1], ROWS[0]]),
    "the header again": "\n".join([HEADER, *ROWS[:9], HEADER, *ROWS[9:]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    points = read_text(tmp_path, FORMS[form])[1]
    np.testing.assert_allclose(points[XYZ], gaze_table(2)[GAZE], atol=1e-12)
    np.testing.assert_allclose(points["time_ns"], gaze_table(2)["time_s"] * 1e9, atol=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(**t[HEAD + GAZE] * 100), "length_unit"),
        (lambda t: t.assign(time_s=t["time_s"] * 1000), "time_unit"),
        (lambda t: t.assign(gaze_z=-t["gaze_z"]), "behind the head.*openxr"),
        (lambda t: t.assign(head_qw=30), "unit quaternions"),
        (lambda t: t.assign(time_s=t["time_s"].round()), "share the time"),
        (lambda t: t.assign(gaze_x=["1,234", *t["gaze_x"][1:]]), "gaze_x holds '1,234'"),
        (lambda t: t.drop(columns="head_y"), "lacks the columns head_y"),
        (lambda t: t.drop(columns="gaze_y"), "needs gaze_x"),
        (lambda t: t[:0], "no rows"),
        (lambda t: pd.concat([t, t.assign(time_s=t["time_s"] + 0.01)]), "starts again"),
    ],
)
def test_a_wrong_table_is_refused_with_the_cause(tmp_path, change, message):
    with pytest.raises(UserError, match=f"one.csv.*{message}"):
        read_text(tmp_path, change(gaze_table(2)).to_csv(index=False))


@pytest.mark.parametrize("convention", ["unity", "openxr"])
def test_other_axes_units_and_names(tmp_path, convention):
    """One wearer, written down from first principles in each convention."""
    table = gaze_table(2)
    expected = in_head(read_text(tmp_path, CLEAN)[1])
    axes = np.diag([1.0, -1, 1] if convention == "unity" else [1.0, -1, -1])  # of both the world and the head
    turns = axes @ Rotation.from_quat(table[TURN].to_numpy(copy=True)).as_matrix() @ axes
    table[HEAD], table[TURN] = table[HEAD].to_numpy() @ axes * 100, Rotation.from_matrix(turns).as_quat()
    distance = np.linalg.norm(expected, axis=1)
    table[["dx", "dy", "dz"]], table["gaze_distance"] = expected @ axes / distance[:, None], distance * 100
    table.drop(columns=[*GAZE, "time_s"]).assign(Stamp=table["time_s"] * 1000).to_parquet(tmp_path / "two.parquet")
    columns = {"time_s": "stamp", "gaze_dx": "dx", "gaze_dy": "dy", "gaze_dz": "dz"}
    options = {"time_unit": "ms", "length_unit": "cm", "direction_frame": "head", "convention": convention}
    recording, points = read(tmp_path / "two.parquet", columns=columns, **options)
    np.testing.assert_allclose(in_head(points), expected, atol=1e-9)
    np.testing.assert_allclose(points[XYZ] * recording.setup.to_source, gaze_table(2)[GAZE].to_numpy() @ axes * 100)
    assert rotation(points[POSE].to_numpy(copy=True)).inv().apply(recording.setup.up)[:, 1].max() < -0.9


def test_cafe_counts_and_last_point_error(cafe, real_data, tmp_path):
    source, split = {"kind": "cafe", "path": cafe}, {"file": real_data / "cafe-split.json"}
    file = write_settings(tmp_path, source=source, split=split, train={"models": []})
    build(file, [*TO_WINDOWS, "predictions", "eval_report"])
    left_out = plan_of(file).left_out
    assert len(left_out) == 39 and all("eye tracker was off" in reason for reason in left_out.values())
    counts = pd.read_parquet(tmp_path / "store/windows.parquet")["split"].value_counts()
    assert dict(counts) == pytest.approx({"train": 62_000, "val": 325, "test": 884}, rel=0.03)
    euc = pd.read_parquet(tmp_path / "store/report/metrics.parquet").set_index("method")["euc"]
    expected = {"last_point": 1.926, "observed_average": 2.343, "dataset_average": 2.611}
    assert dict(euc[list(expected)]) == pytest.approx(expected, rel=0.03)


def test_a_cafe_recording_saved_as_a_table_gives_the_same_fixations(cafe, tmp_path):
    folder = cafe / "VRData/0P9C0/0P9C0_3_0"
    head, gaze = (pd.read_csv(folder / name).query("gameTime > 0") for name in ("Head.csv", "EyeGaze.csv"))
    rows = head.merge(gaze, on="timeStampNs", suffixes=("", "_gaze"))
    table = pd.DataFrame({"time_s": rows["timeStampNs"] / 1e9})
    table[HEAD], table[GAZE] = rows[["posX", "posY", "posZ"]], rows[["posX_gaze", "posY_gaze", "posZ_gaze"]]
    table[TURN] = Rotation.from_euler("zxy", rows[["rotZ", "rotX", "rotY"]].to_numpy(copy=True), degrees=True).as_quat()
    both = read(folder, "cafe")[1], read_text(tmp_path, table.to_csv(index=False), convention="unity")[1]
    pd.testing.assert_frame_equal(*(find_fixations(thinned(points, Rule(0.1, 30)), Rule(0.1, 30)) for points in both))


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


def test_a_scan_is_in_the_table_s_own_axes_and_unit(tmp_path):
    import trimesh

    trimesh.creation.box((400, 80, 400)).apply_translation([0, 40, 0]).export(tmp_path / "table.ply")
    table = pd.DataFrame({"time_s": [0, 0.1]} | dict(zip([*HEAD, *TURN], [0, 160, 0, 0, 0, 0, 1], strict=True)))
    table.assign(gaze_dx=0, gaze_dy=-0.6, gaze_dz=0.8).to_csv(tmp_path / "one.csv")
    scan = {"mesh": tmp_path / "table.ply"}
    recording, points = read(tmp_path / "one.csv", intersection=scan, convention="unity", length_unit="cm")
    np.testing.assert_allclose((points[XYZ] * recording.setup.to_source).iloc[0], [0, 80, 320 / 3], atol=1e-3)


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
