"""Finding tables in a folder, the settings that docs and `inspect` give for them, and stores of an earlier reader."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.quality import assess
from scanpath3d.pipeline.recordings.recording import XYZ
from scanpath3d.pipeline.recordings.sources.table import TableSource
from tests.helpers import TINY_MODEL, build, plan_of, write_settings
from tests.pipeline.recordings.sources.wearer import (
    Wearer,
    assert_loads,
    cells,
    in_head,
    listed,
    named,
    read,
    read_table,
)
from tests.test_docs import blocks
from tests.test_released_stores import released  # noqa: F401

WEARER = Wearer(30)
TEXT = WEARER.table().to_csv(index=False)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def people(folder, **source):
    return {name: entry.group for name, entry in listed(folder, **source)[1].items()}


def test_a_folder_that_may_not_be_opened_is_passed_over(tmp_path, caplog, monkeypatch):
    write(tmp_path, {"a.csv": TEXT, "lost+found/b.csv": TEXT})
    monkeypatch.setattr("os.access", lambda path, mode: path.name != "lost+found")  # modes do not stop root
    assert people(tmp_path) == {"a": "a"}
    assert caplog.messages[0].endswith("lost+found.")


def test_subfolders_name_recordings_and_people_and_other_files_are_listed(tmp_path, caplog):
    tables = dict.fromkeys(["P1/trial1/gaze.csv", "P1/trial2/gaze.csv", "P2/log.txt", "v1.2.csv", ".git/a.csv"], TEXT)
    others = {"README.txt": "time_s is in seconds", "P1/events.csv": "time_s,event\n0,start\n", "P2/scene.mp4": ""}
    write(tmp_path, tables | others | {"P3/trial1/gaze.csv": ""})
    expected = {"P1_trial1_gaze": "P1", "P1_trial2_gaze": "P1", "P3_trial1_gaze": "P3"}  # the empty one fails aloud
    assert people(tmp_path) == expected | {"P2_log": "P2", "v1.2": "v1.2"}
    (message,) = caplog.messages
    assert message.endswith("P1/events.csv, P2/scene.mp4, README.txt.")
    assert people(tmp_path, files="*/*/gaze.csv") == expected
    assert set(people(tmp_path, files="P1/**/gaze.csv", person=r"trial\d").values()) == {"trial1", "trial2"}
    with pytest.raises(UserError, match=r"source\.files: nothing"):
        people(tmp_path, files="*.parquet")


def test_head_files_are_no_recordings(tmp_path):
    write(tmp_path, dict.fromkeys(["a_gaze.csv", "a_head.csv", "b/gaze.csv", "b/head.csv"], TEXT))
    assert listed(tmp_path / "b", head_file="head.csv")[1]["gaze"].files[1:] == [tmp_path / "b/head.csv"]
    (entry,) = listed(tmp_path, files="*_gaze.csv", head_file="*_head.csv")[1].values()
    assert [file.name for file in entry.files] == ["a_gaze.csv", "a_head.csv"]


def test_a_link_that_leads_back_is_followed_once(tmp_path):
    write(tmp_path, {"elsewhere/a.csv": TEXT, "logs/b.csv": TEXT})
    (tmp_path / "logs/P1").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "logs")
    assert list(people(tmp_path / "logs")) == ["P1_a", "b"]


@pytest.mark.parametrize(
    "source",
    [{"columns": {"head_w": "a"}}, {"files": "../*.csv"}, {"head_file": "*.csv"}, {"time_format": "%Q"}],
    ids=str,
)
def test_settings_that_cannot_work_fail_at_the_start(tmp_path, source):
    with pytest.raises(UserError, match=next(iter(source))):
        listed(tmp_path, **source)


def test_new_keys_enter_the_fingerprint_only_when_they_are_set(tmp_path):
    first = {"kind": "table", "columns": {}, "time_unit": "s", "length_unit": "m", "convention": "opencv"}
    first |= {"direction_frame": "world", "up": None}
    assert TableSource(path=tmp_path, files="*.csv").options() == first
    assert TableSource(path=tmp_path, valid={}).options() == first | {"valid": {}}


def test_what_the_first_reader_misread_is_marked_and_nothing_else(tmp_path):
    def is_marked(table, **source):
        return "revision" in read_table(tmp_path, table, **source)[0].setup.notes

    point_in_head = WEARER.table().assign(**named("gaze_", WEARER.in_head * WEARER.distances[:, None]))
    flagged = WEARER.table().assign(valid=WEARER.time != 1)
    assert is_marked(point_in_head, direction_frame="head") and is_marked(flagged)
    assert not is_marked(WEARER.rays(WEARER.in_head), direction_frame="head")
    assert not is_marked(flagged.assign(gaze_x=flagged["gaze_x"].where(flagged["valid"])))


def unity_log():
    """As ARETT writes it."""
    camera = "GameObject_Main Camera_"
    return {
        "01_Reading.csv": pd.DataFrame(
            {"eyeDataTimestamp": 1660745090009 + (WEARER.time * 1000).round().astype(int), "gazeHasValue": True}
            | named("gazeDirection_", WEARER.directions)
            | named("gazePoint_", WEARER.points)
            | named("gazePoint_target_pos_", WEARER.head * 0)
            | named(camera, WEARER.head, ["xPos", "yPos", "zPos"])
            | named(camera, WEARER.angles % 360, ["xRot", "yRot", "zRot"])
        )
    }


def unreal_log():
    def vectors(values):
        return cells(values[:, [2, 0, 1]] * 100, "X={} Y={} Z={}")

    times = pd.Timestamp("2024-05-06 12:00") + pd.to_timedelta(WEARER.time + 0.001, "s")
    log = {"Time": times.strftime("%Y.%m.%d-%H.%M.%S:%f").str[:-3], "CameraLocation": vectors(WEARER.head)}
    log["CameraRotation"] = cells(WEARER.angles * [-1, 1, -1], "P={} Y={} R={}")  # Unity's pitch and roll are opposite
    return {"P1/gaze.txt": pd.DataFrame(log | {"FixationPoint": vectors(WEARER.points), "ConfidenceValue": 1.0})}


def openxr_log():
    mirror = np.array([1, 1, -1])
    times = {"xr_time": (WEARER.time * 1e9).round().astype(int) + 10**14}
    turn = Rotation.from_matrix(np.diag(mirror) @ WEARER.turn.as_matrix() @ np.diag(mirror))
    head = times | named("pos.", WEARER.head * mirror) | named("rot.", turn.as_quat()) | {"location_flags": 15}
    eyes = times | {"left_valid": 1, "right_valid": 1}
    for eye, (origin, direction) in WEARER.eyes().items():
        eyes[f"{eye}_pos"] = cells(WEARER.turn.inv().apply(origin - WEARER.head) * mirror)
        eyes[f"{eye}_dir"] = cells(WEARER.turn.inv().apply(direction) * mirror)
    return {"P1/trial1/head.csv": pd.DataFrame(head), "P1/trial1/eyes.csv": pd.DataFrame(eyes)}


LOGS = {"unity": unity_log, "unreal": unreal_log, "openxr": openxr_log}


def documented(name):
    (code,) = (code for _, code in blocks("docs/tables.md") if code.startswith(f"# {name}.toml"))
    return tomllib.loads(code)["source"]


@pytest.mark.parametrize("engine", LOGS)
def test_the_docs_settings_read_each_engine_s_log(tmp_path, engine):
    write(tmp_path, {name: table.to_csv(index=False) for name, table in LOGS[engine]().items()})
    assert_loads(read(**documented(engine) | {"path": tmp_path}), WEARER, atol=1e-3)


def proposed(path, **source):
    settings, entries = listed(path, **source)
    advice = settings.source.advice(next(iter(entries.values())))
    return advice, tomllib.loads(advice[advice.index("[source]") :])["source"]


def with_plain_names():
    poses = named("HmdPos", WEARER.head * 1000, "XYZ") | named("HmdQ", WEARER.turn.as_quat(scalar_first=True), "WXYZ")
    gaze = named("combined_dir.", WEARER.in_head) | {"Focus distance": WEARER.distances * 1000}
    return pd.DataFrame({"frame": range(360), "time (us)": WEARER.time * 1e6} | poses | gaze)


@pytest.mark.parametrize(
    "table",
    [unity_log()["01_Reading.csv"], unreal_log()["P1/gaze.txt"].assign(Time=WEARER.time), with_plain_names()],
    ids=["unity", "unreal", "in the head, in millimetres"],
)
def test_proposed_settings_load_the_table(tmp_path, table):
    table.to_csv(tmp_path / "one.csv", index=False)
    advice, source = proposed(tmp_path)
    assert all(f"\n  {column} " in advice for column in table)
    assert_loads(read(**source), WEARER)


def test_nothing_is_proposed_for_what_is_no_table(tmp_path):
    (tmp_path / "one.csv").write_bytes(bytes(range(256)))
    settings, entries = listed(tmp_path)
    assert settings.source.advice(entries["one"]) is None


def test_the_real_hololens_files_load_by_the_docs_settings_and_by_proposed_ones(trackers):
    folder = trackers / "real-trackers/hololens-arett"
    settings, entries = listed(**documented("unity") | {"path": folder})
    assert len(entries) == 10 and len({entry.group for entry in entries.values()}) == 5
    for entry in entries.values():
        recording = settings.source.read(entry)
        rows = pd.read_csv(entry.path).drop_duplicates("eyeDataTimestamp").sort_values("eyeDataTimestamp")
        assert recording.samples["time_ns"].tolist() == (rows["eyeDataTimestamp"] * 10**6).tolist()
        quality = assess(recording)
        assert quality.cause is None and quality.cap_m is None

    recording, points = read(**proposed(entry.path)[1])
    np.testing.assert_allclose(points[XYZ] * recording.setup.to_source, rows.filter(regex="^gazePoint_[xyz]$"))


@pytest.mark.slow
def test_the_real_hololens_files_give_a_report(trackers, tmp_path):
    source = documented("unity") | {"path": trackers / "real-trackers/hololens-arett"}
    file = write_settings(tmp_path, source=source, train=TINY_MODEL)
    build(file)
    assert not plan_of(file).left_out and (tmp_path / "store/report/index.html").exists()


@pytest.mark.slow
def test_a_released_store_keeps_what_was_read_rightly_and_loses_what_was_not(released, tmp_path):  # noqa: F811
    tables = {
        "right.csv": WEARER.rays(WEARER.in_head),
        "point.csv": WEARER.table().assign(**named("gaze_", WEARER.in_head * WEARER.distances[:, None])),
        "mirrored.csv": WEARER.rays(WEARER.in_head * [-1, 1, 1]),
    }
    source = {"kind": "table", "path": "logs", "convention": "unity", "direction_frame": "head"}
    tables["point.csv"][["head_x", "head_y"]] = 0.2, 0.3  # near enough to the origin for the release to take it
    write(tmp_path / "logs", {name: table.to_csv(index=False) for name, table in tables.items()})
    file = write_settings(tmp_path, source=source)
    released(tmp_path, "run", "settings.toml", "--select", "*gaze_points")
    samples = tmp_path / "store/recordings/right/samples.parquet"
    before = pd.read_parquet(samples)

    with pytest.raises(UserError, match=r"mirrored\.csv: .* is mirrored"):
        build(file, ["recordings"])
    assert build(file, ["recordings", "gaze_points"], source={"exclude": ["mirrored"]})["gaze_points"] == 1
    pd.testing.assert_frame_equal(pd.read_parquet(samples), before, rtol=0, atol=1e-12)
    points = pd.read_parquet(tmp_path / "store/gaze_points/point.parquet")
    np.testing.assert_allclose(in_head(points), WEARER.in_head * WEARER.distances[:, None] * [1, -1, 1], atol=1e-9)
