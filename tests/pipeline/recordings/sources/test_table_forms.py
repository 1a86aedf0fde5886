"""The forms in which trackers write a table."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import rotation
from scanpath3d.pipeline.recordings.formats import table_file
from scanpath3d.pipeline.recordings.formats.conventions import CONVENTIONS
from scanpath3d.pipeline.recordings.recording import DIRECTION, POSE, XYZ
from tests.pipeline.recordings.sources.wearer import Wearer, assert_loads, cells, named, read_table

WEARER = Wearer(30)
TABLE = WEARER.table()
HEAD, TURN, GAZE = list(TABLE)[1:4], list(TABLE)[4:8], list(TABLE)[8:]
CLEAN = TABLE.to_csv(index=False)
HEADER, *ROWS = CLEAN.splitlines()
BLINK = [45, 46, 47]  # the end of a fixation
IN_BLINK = np.isin(np.arange(len(TABLE)), BLINK)

SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "capitals and spaces": "\n".join([HEADER.upper(), *ROWS]).replace(",", " , "),
    "a title and empty rows": "\n".join(["Study 3, pilot", "", HEADER, "", *ROWS[:9], "," * 10, "  ", *ROWS[9:], ""]),
    "a row of units": "\n".join([HEADER, "s,m,m,m,-,-,-,-,m,m,m", *ROWS]),
    "quotes": TABLE.to_csv(index=False, quoting=1),
    "trailing commas": "\n".join([HEADER, *(row + "," for row in ROWS)]),
    "backwards with a repeat": "\n".join([HEADER, *ROWS[::-1], ROWS[0]]),
    "the header again": "\n".join([HEADER, *ROWS[:9], HEADER, *ROWS[9:]]),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved_and_in_any_batches(tmp_path, monkeypatch, form):
    monkeypatch.setattr(table_file, "_BATCH_BYTES", 9000)
    recording, points = read_table(tmp_path, SAVED[form])
    np.testing.assert_allclose(points[XYZ] * recording.setup.to_source, WEARER.points, atol=1e-12)
    np.testing.assert_allclose(points["time_ns"], WEARER.time * 1e9, atol=1)


@pytest.mark.parametrize("name", ["one.csv.gz", "one.txt", "one.parquet"])
def test_kinds_of_file(tmp_path, name):
    assert_loads(read_table(tmp_path, TABLE, name), WEARER)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.assign(**TABLE[HEAD + GAZE] * 100), "length_unit"),
        (TABLE.assign(time_s=TABLE["time_s"] * 1000), 'time_unit: "ms"'),
        (TABLE.assign(head_qw=30), "unit quaternions"),
        (TABLE.assign(time_s=TABLE["time_s"].round()), "share the time"),
        (TABLE.assign(time_s=TABLE["time_s"].round(1)), "share the time"),
        (TABLE.assign(time_s=TABLE["time_s"].mask(IN_BLINK)), "no time"),
        (TABLE.assign(gaze_x=["1,234", *TABLE["gaze_x"][1:]]), "gaze_x holds '1,234'"),
        (TABLE.assign(gaze_x=[*TABLE["gaze_x"][1:], "2 m"]), "gaze_x holds '2 m'"),
        (TABLE.drop(columns="head_y"), "lacks the columns head_y"),
        (TABLE.drop(columns="gaze_y"), "needs gaze_x"),
        (TABLE.drop(columns=HEAD + TURN), "needs a head pose.*SLAM"),
        (TABLE[:0], "no rows"),
        (pd.concat([TABLE, TABLE.assign(time_s=TABLE["time_s"] + 0.01)]), "starts again"),
        (pd.concat([TABLE, TABLE.assign(head_x=0.4)]), "starts again"),
        (CLEAN[:-70], "cut short"),
        (CLEAN.replace(".", ","), "commas both separate its cells and mark its decimals"),
        (TABLE.assign(valid=False), "marks every row as invalid"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_a_wrong_table_is_refused_with_the_cause(tmp_path, table, message):
    with pytest.raises(UserError, match=f"one.csv: .*{message}"):
        read_table(tmp_path, table)


@pytest.mark.parametrize(
    ("convention", "from_unity"),
    [
        ("unity", np.eye(3)),
        ("opencv", np.diag([1, -1, 1])),
        ("openxr", np.diag([1, 1, -1])),
        ("unreal", np.eye(3)[[2, 0, 1]]),
    ],
)
@pytest.mark.parametrize("rotation_form", ["quaternion", "forward"])
def test_other_axes_units_and_names(tmp_path, convention, from_unity, rotation_form):
    turn = WEARER.turn
    if rotation_form == "forward":
        turn = Rotation.from_euler("xy", WEARER.angles[:, :2], degrees=True)  # it cannot show a roll
    in_head = turn.inv().apply(WEARER.directions)
    turn = Rotation.from_matrix(from_unity @ turn.as_matrix() @ from_unity.T)
    rotations = {
        "quaternion": named("head_q", turn.as_quat()),
        "forward": named("head_f", turn.apply(from_unity[:, 2])),
    }
    table = pd.DataFrame(
        {"Stamp": WEARER.time * 1000, "gaze_distance": WEARER.distances * 100}
        | named("head_", WEARER.head @ from_unity.T * 100)
        | named("d", in_head @ from_unity.T)
        | rotations[rotation_form]
    )
    columns = {"time_s": "stamp", "gaze_dx": "dx", "gaze_dy": "dy", "gaze_dz": "dz"}
    options = {"time_unit": "ms", "length_unit": "cm", "direction_frame": "head", "convention": convention}
    recording, points = read_table(tmp_path, table, columns=columns, **options)
    np.testing.assert_allclose(points[XYZ] * recording.setup.to_source, WEARER.points @ from_unity.T * 100)
    camera = rotation(points[POSE].to_numpy(copy=True)).inv()
    np.testing.assert_allclose(camera.apply(np.array(recording.samples[DIRECTION])), in_head * [1, -1, 1])
    assert camera.apply(recording.setup.up)[:, 1].max() < -0.9


@pytest.mark.parametrize(("unit", "per_degree"), [("deg", 1), ("rad", np.pi / 180)])
def test_unity_s_euler_angles(tmp_path, unit, per_degree):
    table = TABLE.drop(columns=TURN).assign(**named("rot_", WEARER.angles % 360 * per_degree))
    columns = {f"head_r{axis}": f"rot_{axis}" for axis in "xyz"}
    assert_loads(read_table(tmp_path, table, columns=columns, angle_unit=unit), WEARER)


def test_unreal_s_rotator_agrees_with_the_engine_s_matrix():
    angles = np.random.default_rng(0).uniform(-80, 80, (20, 3))
    (sin_r, sin_p, sin_y), (cos_r, cos_p, cos_y) = np.sin(np.radians(angles.T)), np.cos(np.radians(angles.T))
    forward = [cos_p * cos_y, cos_p * sin_y, sin_p]  # the first two rows of FRotationMatrix
    right = [sin_r * sin_p * cos_y - cos_r * sin_y, sin_r * sin_p * sin_y + cos_r * cos_y, -sin_r * cos_p]
    matrices = CONVENTIONS["unreal"].from_euler(angles).as_matrix()
    np.testing.assert_allclose(matrices[:, :, :2], np.transpose([forward, right]), atol=1e-12)


@pytest.mark.parametrize("form", ["({}, {}, {})", "[{} {} {}]", "<{};{};{}>", "Z={2} X={0} Y={1}", "bare", "commas"])
def test_cells_that_hold_a_vector(tmp_path, form):
    vector = form if "{" in form else "({}, {}, {})"
    hits = cells(np.where(IN_BLINK[:, None], np.nan, WEARER.points), vector)
    hits[BLINK[0]] = ""
    rotations = cells(WEARER.turn.as_quat(scalar_first=True), "({}, {}, {}, {})")
    table = pd.DataFrame({"time_s": WEARER.time, "Position": cells(WEARER.head, vector), "Q": rotations, "Hit": hits})
    text = table.to_csv(index=False, sep="\t" if form == "commas" else ",")
    text = {"bare": text.replace('"', ""), "commas": text.replace(".", ",")}.get(form, text)
    columns = {"head": "Position", "gaze": "Hit"} | {f"head_q{axis}": f"Q[{i}]" for i, axis in enumerate("wxyz")}
    assert_loads(read_table(tmp_path, text, columns=columns), WEARER, BLINK)


def test_parquet_s_lists_and_a_vector_of_another_size(tmp_path):
    table = WEARER.poses().assign(gaze=list(WEARER.points))
    assert_loads(read_table(tmp_path, table, "one.parquet"), WEARER)
    with pytest.raises(UserError, match="not a vector of 3"):
        read_table(tmp_path, table.assign(gaze=cells(WEARER.points, "({}, {})")))


def test_a_point_in_the_head_s_frame(tmp_path):
    table = TABLE.assign(**named("gaze_", WEARER.in_head * WEARER.distances[:, None]))
    assert_loads(read_table(tmp_path, table, direction_frame="head"), WEARER)


def test_directions_under_the_names_of_a_point_are_no_point(tmp_path):
    table = WEARER.poses().assign(**named("gaze_", WEARER.directions), gaze_distance=WEARER.distances)
    assert_loads(read_table(tmp_path, table, columns={f"gaze_d{axis}": f"gaze_{axis}" for axis in "xyz"}), WEARER)


def test_a_ray_from_its_own_origin(tmp_path):
    origin, direction = WEARER.eyes()["left"]
    table = WEARER.rays(direction).assign(**named("gaze_origin_", origin))
    table["gaze_distance"] = np.linalg.norm(WEARER.points - origin, axis=1)
    assert_loads(read_table(tmp_path, table), WEARER)


@pytest.mark.parametrize("frame", ["world", "head"])
def test_two_eyes_give_the_distance(tmp_path, frame):
    table = WEARER.poses()
    for eye, (origin, direction) in WEARER.eyes().items():
        if frame == "head":
            origin, direction = WEARER.turn.inv().apply(origin - WEARER.head), WEARER.turn.inv().apply(direction)
        table = table.assign(**named(f"{eye}_", origin), **named(f"{eye}_d", direction))
    table.loc[BLINK, ["left_dx", "left_dy", "left_dz"]] = -1
    assert_loads(read_table(tmp_path, table, direction_frame=frame), WEARER, BLINK, atol=1e-3)

    without_origins = table.drop(columns=list(named("left_", WEARER.head) | named("right_", WEARER.head)))
    samples = read_table(tmp_path, without_origins, direction_frame=frame)[0].samples[~IN_BLINK]
    np.testing.assert_allclose(samples[DIRECTION], WEARER.directions[~IN_BLINK] * [1, -1, 1], atol=1e-3)
    assert samples["distance_m"].isna().all()


@pytest.mark.parametrize(
    ("flags", "valid"),
    [
        ({"valid": ~IN_BLINK}, None),
        ({"ok": np.where(IN_BLINK, "FALSE", "TRUE")}, {"ok": True}),
        ({"ok": (~IN_BLINK).astype(int)}, {"ok": [True]}),
        ({"Gaze Status": np.where(IN_BLINK, "Lost", "VALID")}, {"gaze status": "Valid"}),
        ({"status": np.where(IN_BLINK, 8, [31, 52] * 180), "c": 1}, {"status": [31, 52], "c": {"min": 0.6}}),
        ({"status": 31, "c": np.where(IN_BLINK, np.nan, 0.7).astype("f4")}, {"status": [31], "c": {"min": 0.7}}),
    ],
)
@pytest.mark.parametrize("name", ["one.csv", "one.parquet"])
def test_flagged_rows_are_invalid(tmp_path, flags, valid, name):
    table = TABLE.assign(**flags)
    table.loc[BLINK, GAZE] *= 0.7  # the point slides towards the origin
    result = read_table(tmp_path, table, name, valid=valid)
    assert_loads(result, WEARER, BLINK)
    assert result[0].setup.invalid == {"flagged by the tracker": 3}


@pytest.mark.parametrize(
    ("columns", "value"), [(GAZE, 0), (GAZE, -1), (GAZE[:1], -9999), (TURN, 0), (HEAD, 0), (HEAD + TURN, -9999)]
)
def test_placeholders_are_invalid(tmp_path, columns, value):
    table = TABLE.copy()
    table.loc[BLINK, columns] = value
    result = read_table(tmp_path, table)
    assert_loads(result, WEARER, BLINK)
    assert list(result[0].setup.invalid.values()) == [3]


def test_a_head_that_passes_the_origin_is_tracked(tmp_path):
    table = TABLE.assign(
        **named("head_", WEARER.head - WEARER.head[0]), **named("gaze_", WEARER.points - WEARER.head[0])
    )
    assert_loads(read_table(tmp_path, table), WEARER)


def test_rows_that_share_a_time_are_one_sample(tmp_path):
    again = TABLE.assign(head_x=TABLE["head_x"] + 3e-4)
    assert_loads(read_table(tmp_path, pd.concat([TABLE[:50], again[49:50], TABLE[50:]])), WEARER)
    assert_loads(read_table(tmp_path, pd.concat([TABLE[:200], again[170:200], TABLE[200:]])), WEARER)
    streams = pd.concat([WEARER.poses(), TABLE[["time_s", *GAZE]]]).sort_index(kind="stable")
    assert_loads(read_table(tmp_path, streams), WEARER)


TIMES = pd.Timestamp("2020-01-31 23:59:55") + pd.to_timedelta(np.arange(360) * 33_333_333 + 1)
NANOSECONDS = TIMES.as_unit("ns").asi8
SECONDS = [f"{time // 10**9}.{time % 10**9:09}" for time in NANOSECONDS]


@pytest.mark.parametrize(
    ("times", "options", "lost_ns"),
    [
        (NANOSECONDS, {"time_unit": "ns"}, 1),
        (SECONDS, {}, 1),
        (NANOSECONDS // 100, {"time_unit": "100ns"}, 100),
        (NANOSECONDS // 100 + 621_355_968_000_000_000, {"time_unit": "100ns"}, 100),  # DateTime.Ticks
        (TIMES, {}, 1),
        (TIMES.tz_localize("UTC").tz_convert("Asia/Tokyo"), {}, 1),
        (TIMES.strftime("%m/%d/%Y %H:%M:%S.%f"), {}, 1000),
        (TIMES.strftime("%d.%m.%Y %H:%M:%S,%f"), {}, 1000),
        (TIMES.strftime("%Y.%m.%d-%H.%M.%S:%f"), {"time_format": "%Y.%m.%d-%H.%M.%S:%f"}, 1000),
    ],
)
@pytest.mark.parametrize("name", ["one.csv", "one.parquet"])
def test_times_since_1970_keep_every_digit(tmp_path, times, options, lost_ns, name):
    points = read_table(tmp_path, TABLE.assign(time_s=times), name, **options)[1]
    assert points["time_ns"].tolist() == (NANOSECONDS // lost_ns * lost_ns).tolist()


@pytest.mark.parametrize(
    "form", ["%H:%M:%S.%f", "%H:%M:%S:%f", "%I:%M:%S.%f %p", "%d/%m/%Y %H:%M:%S.%f", "%m/%d/%Y %H:%M:%S.%f"]
)
def test_a_clock_that_passes_midnight_on_an_ambiguous_date(tmp_path, form):
    times = (TIMES + pd.Timedelta(days=3)).strftime(form).str.replace(".000000", "")
    points = read_table(tmp_path, TABLE.assign(time_s=times))[1]
    np.testing.assert_allclose(np.diff(points["time_ns"]), 33_333_333, atol=1000)


def test_a_time_of_no_known_form_is_named(tmp_path):
    times = [*TIMES[:-1].strftime("%H:%M:%S.%f"), "noon"]
    with pytest.raises(UserError, match=r"holds 'noon'.*source\.time_format"):
        read_table(tmp_path, TABLE.assign(time_s=times))


def test_the_head_is_carried_on_from_its_own_file_but_not_across_a_gap(tmp_path):
    fast = Wearer(120)
    gaze = fast.rays(fast.in_head).drop(columns=HEAD + TURN)
    options = {"head_file": "head.csv", "direction_frame": "head"}
    with pytest.raises(UserError, match=r"head\.csv, is not beside it"):
        read_table(tmp_path, gaze, **options)

    WEARER.poses().assign(valid=~IN_BLINK).to_csv(tmp_path / "head.csv", index=False)
    recording, points = read_table(tmp_path, gaze, **options)
    assert np.flatnonzero(~points["valid"]).tolist() == [1, 2, 3, *range(183, 192), 193, 194, 195]
    valid = points["valid"]
    np.testing.assert_allclose(points[XYZ][valid] * recording.setup.to_source, fast.points[valid], atol=4e-3)

    with pytest.raises(UserError, match=r"head\.csv: .*one clock"):
        read_table(tmp_path, gaze.assign(time_s=gaze["time_s"] + 100), **options)


def test_no_sample_depends_on_a_later_row_of_the_head_file(tmp_path):
    fast = Wearer(120)
    gaze, head = fast.rays(fast.in_head).drop(columns=HEAD + TURN), WEARER.poses()
    moved = head.copy()
    moved.loc[30:, HEAD] += 0.1
    found = []
    for poses in (head, moved):
        poses.to_csv(tmp_path / "head.csv", index=False)
        found.append(read_table(tmp_path, gaze, head_file="head.csv", direction_frame="head")[1][XYZ])
    assert np.flatnonzero(found[0].fillna(0).ne(found[1].fillna(0)).any(axis=1))[0] == 4 * 30


def test_a_missing_scan_is_blamed_on_its_setting(tmp_path):
    with pytest.raises(UserError, match=r"room\.ply is missing\. Check intersection\.mesh"):
        read_table(tmp_path, TABLE, intersection={"mesh": tmp_path / "room.ply"})


def test_a_scan_is_in_the_table_s_own_axes_and_unit(tmp_path):
    import trimesh

    trimesh.creation.box((400, 80, 400)).apply_translation([0, 40, 0]).export(tmp_path / "table.ply")
    table = pd.DataFrame({"time_s": [0, 0.1]} | dict(zip([*HEAD, *TURN], [0, 160, 0, 0, 0, 0, 1], strict=True)))
    table = table.assign(gaze_dx=0, gaze_dy=-0.6, gaze_dz=0.8)
    recording, points = read_table(tmp_path, table, intersection={"mesh": tmp_path / "table.ply"}, length_unit="cm")
    np.testing.assert_allclose((points[XYZ] * recording.setup.to_source).iloc[0], [0, 80, 320 / 3], atol=1e-3)
