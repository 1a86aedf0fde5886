import json
import shutil
from collections import namedtuple

import pandas as pd
import pytest

from scanpath3d.assets.cli import main
from scanpath3d.model.inference.predict import predict
from scanpath3d.pipeline.budget import remaining
from scanpath3d.pipeline.errors import UserError
from tests.adt_server import SECRET, AdtServer, zipped
from tests.helpers import ASSETS, NAMES, TO_WINDOWS, build, plan_of, stamps, write_settings

ZIP, VRS = f"ADT_{NAMES[0]}_main_groundtruth.zip", f"ADT_{NAMES[0]}_main_recording.vrs"
TO_FRAMES = [*TO_WINDOWS, "frames"]


@pytest.fixture
def server(adt):
    with AdtServer([adt / name for name in NAMES]) as running:
        yield running


@pytest.fixture
def file(server, encoder, tmp_path):
    return write_settings(
        tmp_path,
        source={"links": server.write_links(tmp_path / "links.json")},
        download={"timeout_s": 0.7, "retries": 3, "connections": 2},
        split={"val": 0.25, "test": 0.49},
        fixations={"mean_duration_s": 0.08},
        features={"encoder": encoder},
        train={"models": ["lookahead"], "epochs": 1},
    )


def assert_no_url(folder, *texts):
    assert not any(SECRET.encode() in path.read_bytes() for path in stamps(folder))
    assert not any(SECRET in text or "127.0.0.1" in text for text in texts)


def test_one_command_from_links_to_report_through_every_fault(server, file, paper_run, capfd):
    server.faults = [429, "drop", 503, "stall"]
    assert main(["run", str(file)]) == 0
    store = file.parent / "store"
    for output in ("windows.parquet", "predictions/lookahead.parquet"):
        pd.testing.assert_frame_equal(
            pd.read_parquet(store / output), pd.read_parquet(paper_run.parent / "store" / output)
        )
    assert server.sent[ZIP] == len(server.files[ZIP])  # resumed, not restarted
    assert not list(store.rglob("2d_bounding_box.csv"))
    assert "Simulated data" in (store / "report/index.html").read_text()
    assert_no_url(store, *capfd.readouterr())


def test_a_server_that_ignores_ranges(server, file, adt):
    server.faults, server.honours_ranges = ["drop", None, "drop"], False
    assert main(["run", str(file)]) == 0
    assert (file.parent / "store/report/index.html").exists()
    assert plan_of(file).store.video(NAMES[0]).read_bytes() == (adt / NAMES[0] / "video.vrs").read_bytes()


def test_models_without_vision_fetch_only_the_start_of_the_video(server, file, capsys):
    assert len(server.files[VRS]) > 2**20
    build(file, train={"models": []})
    assert server.sent[VRS] == 2**20
    assert main(["thresholds", str(file), "--at", "0.05"]) == 0 and "train_windows" in capsys.readouterr().out
    assert remaining(plan_of(file), ASSETS).download == sum(
        len(v) for name, v in server.files.items() if ".vrs" in name
    )


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda server: server.refusals.update({ZIP: 403}), "expired.*new links file"),
        (lambda server: server.refusals.update({ZIP: 503}), "tries failed, the last with HTTP 503"),
        (lambda server: server.files.update({ZIP: server.files[ZIP][::-1]}), "does not match its SHA-1"),
        (lambda server: server.offer(NAMES[0], "main_groundtruth", zipped({"../../x": b""})), "escape its folder"),
        (lambda server: server.links[NAMES[0]].pop("main_groundtruth"), "has no `main_groundtruth`"),
    ],
)
def test_a_failed_download_names_its_sequence_and_is_not_done(server, file, fault, message):
    fault(server)
    server.write_links(file.parent / "links.json")
    with pytest.raises(UserError, match=f"{NAMES[0]}: .*{message}") as error:
        build(file, ["recordings"], download={"retries": 1})
    plan = plan_of(file)
    assert (
        [job.name for job in plan.pending("recordings")]
        == [job.name for job in plan.pending("groundtruth")]
        == NAMES[:1]
    )
    assert_no_url(plan.store.root, str(error.value))
    assert not list(file.parent.rglob("x"))


def test_a_sequence_name_cannot_leave_the_store(server, file):
    server.links["../outside"] = server.links[NAMES[0]]
    server.write_links(file.parent / "links.json")
    with pytest.raises(UserError, match="outside its folder"):
        build(file, ["recordings"])
    assert not server.tries


def test_a_disk_that_fills_up(server, file):
    partial = plan_of(file).store.partial(NAMES[0], server.links[NAMES[0]]["main_vrs"]["sha1sum"])
    build(file, TO_WINDOWS)
    try:
        partial.symlink_to("/dev/full")
        partial.stat()
    except OSError:
        pytest.skip("this system has no /dev/full")
    with pytest.raises(UserError, match=f"{NAMES[0]}: the disk is full"):
        build(file, ["frames"])
    assert [job.name for job in plan_of(file).pending("frames")] == NAMES[:1]


def test_a_run_that_cannot_fit_does_not_start(server, file, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(8_000_000))
    with pytest.raises(UserError, match=r"8\.0 MB free.*keep_video = false"):
        build(file)
    assert not server.tries


def test_new_links_redo_only_the_sequence_whose_checksum_changed(server, file, adt):
    fixed = {"fixations": {"mean_duration_s": None}}
    build(file, TO_FRAMES, **fixed)
    files = {path.name: path.read_bytes() for path in (adt / NAMES[0]).glob("*.[cj]s*")}
    server.offer(NAMES[0], "main_groundtruth", zipped(files))
    links = server.write_links(file.parent / "links.json")
    links.write_text(links.read_text().replace(SECRET, "oh=another"))
    server.tries.clear()
    assert list(build(file, TO_FRAMES, **fixed).values()) == [1] * 5
    assert list(server.tries) == [ZIP]


def test_small_disk_mode_drops_video_and_asks_before_fetching_it_again(server, file):
    small = {"keep_video": False}
    build(file, TO_FRAMES, download=small, fixations={"mean_duration_s": 0.4})
    assert not list(file.parent.rglob("video.vrs"))
    server.tries.clear()
    assert not any(build(file, TO_FRAMES, download=small, fixations={"mean_duration_s": 0.4}).values())
    with pytest.raises(UserError, match=r"4 videos.*\(\d+ bytes\).*--refetch"):
        build(file, TO_FRAMES, download=small)
    assert not server.tries
    assert build(file, TO_FRAMES, download=small | {"refetch_video": True})["frames"] == 4
    server.tries.clear()
    assert build(file, TO_FRAMES, download=small, fixations={"mean_duration_s": 0.4})["frames"] == 4
    assert not server.tries and not list(file.parent.rglob("video.vrs"))


def test_small_disk_mode_leaves_a_user_s_folder_alone(adt, tmp_path):
    before = stamps(adt)
    build(write_settings(tmp_path, source={"path": adt}, download={"keep_video": False}), TO_FRAMES)
    assert stamps(adt) == before


def test_a_calibration_that_the_whole_video_contradicts_is_fetched_again(server, file):
    good = server.files[VRS]
    server.files[VRS] = good.replace(b"1221.9", b"1321.9")
    build(file, TO_WINDOWS)
    server.files[VRS] = good
    with pytest.raises(UserError, match="calibration fetched earlier differs"):
        build(file, ["frames"])
    assert build(file, TO_FRAMES)["recordings"] == 1
    setup = json.loads((plan_of(file).store.recording(NAMES[0]) / "setup.json").read_text())
    assert setup["camera"]["parameters"][0] == pytest.approx(1221.9 / 4)


def test_object_models_come_from_their_own_links(server, file, adt):
    links = server.write_model_links(file.parent / "objects.json", adt / "models")
    server.faults = ["drop"]
    build(file, TO_WINDOWS[:2], source={"model_links": links}, intersection={"method": "mesh"})
    names = pd.read_parquet(plan_of(file).store.gaze_points(NAMES[0]))["object"]
    assert (names == pd.read_csv(adt / NAMES[0] / "true_hits.csv")["object"]).mean() > 0.98


def test_all_of_adt_fits_in_90_gb_in_small_disk_mode(real_data, tmp_path):
    plan = plan_of(
        None, store=tmp_path, source={"links": real_data / "adt-links-no-urls.json"}, download={"keep_video": False}
    )
    assert 60e9 < remaining(plan, ASSETS).store < 90e9
    assert remaining(plan, TO_WINDOWS).download == pytest.approx(10.8e9, rel=0.02)


def test_excluding_or_replacing_a_sequence_redoes_no_other(server, file, adt):
    options = {"split": {"test": 0.25}, "download": {"keep_video": False}}
    build(file, TO_FRAMES, **options)
    first = next(name for name, split in plan_of(file, **options).selection.splits.items() if split == "train")
    other = {path.name: path.read_bytes() for path in (adt / first).glob("*.[cj]s*")}
    server.offer(
        first, "main_groundtruth", zipped(other | {"eyegaze.csv": other["eyegaze.csv"].replace(b",2.", b",3.")})
    )
    server.write_links(file.parent / "links.json")
    assert build(file, TO_WINDOWS, **options)["fixations"] == 1
    assert list(build(file, TO_FRAMES, source={"exclude": [first]}, **options).values()) == [0, 0, 0, 1, 0]


def test_predict_reads_a_downloaded_sequence(server, file, adt, paper_run):
    build(file, ["recordings"])
    model, folders = paper_run.parent / "store/models/lookahead_gaze", (adt, file.parent / "store/downloads")
    pd.testing.assert_frame_equal(*(predict(model, folder / NAMES[0]).forecasts for folder in folders))
