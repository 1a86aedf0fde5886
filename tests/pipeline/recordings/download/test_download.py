import json
import shutil
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
import zarr

from scanpath3d.assets.cli import main
from scanpath3d.evaluation.chain import STAGES
from scanpath3d.model.inference.predict import predict
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.download.frame_times import sequences_with_frame_gaps
from scanpath3d.pipeline.recordings.download.steps import GROUNDTRUTH_ZIPS
from scanpath3d.pipeline.recordings.formats import vrs
from scanpath3d.pipeline.recordings.simulator.vrs import write_vrs
from scanpath3d.pipeline.recordings.sources.adt import adt_entry
from tests.adt_server import SECRET, zipped
from tests.helpers import ASSETS, NAMES, TO_WINDOWS, build, overwrite, plan_of, stamps, write_settings

ZIP, VRS = f"ADT_{NAMES[0]}_main_groundtruth.zip", f"ADT_{NAMES[0]}_main_recording.vrs"
TO_FRAMES = [*TO_WINDOWS, "frames"]


def remaining(plan, assets):
    return plan.bytes_needed(STAGES[asset] for asset in assets)


def videos_in(store):
    return [path for path in (store / "downloads").rglob("*") if path.is_file() and path.stat().st_size > 600_000]


def frames_of(store, name=NAMES[0]):
    frames = zarr.open_group(store / "frames" / f"{name}.zarr", mode="r")
    return frames["images"][:][frames["fixation_frame"][:]]


def assert_no_url(folder, *texts):
    assert not any(SECRET.encode() in path.read_bytes() for path in stamps(folder))
    assert not any(SECRET in text or "127.0.0.1" in text for text in texts)


@pytest.mark.slow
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
    assert not videos_in(store)
    assert_no_url(store, *capfd.readouterr())


def test_a_server_that_ignores_ranges_gives_the_same_frames_from_whole_files(server, file, adt, caplog):
    server.faults = ["drop", None, "drop"]
    server.honours_ranges = False
    build(file, TO_WINDOWS)
    sizes = sorted(len(content) for name, content in server.files.items() if name.endswith(".vrs"))
    assert f"({sum(sizes):,} bytes)" in caplog.text
    needed = remaining(plan_of(file), ["frames"])
    assert needed.download == sum(sizes)
    assert needed.store > sum(sizes[-2:])

    build(file, ["frames"])
    store = file.parent / "store"
    assert not videos_in(store)
    build(file, TO_FRAMES, store=file.parent / "kept", download={"keep_video": True})
    np.testing.assert_array_equal(frames_of(store), frames_of(file.parent / "kept"))
    assert (file.parent / f"kept/downloads/{NAMES[0]}/video.vrs").read_bytes() == server.files[VRS]


def test_models_without_vision_fetch_only_the_start_of_the_video(server, file):
    build(file, TO_FRAMES, train={"models": []})
    head = plan_of(file).store.video_head(NAMES[0]).stat().st_size
    assert head < len(server.files[VRS]) / 3
    assert server.sent[VRS] in (head, 2 * head)  # the probe may have taken this sequence


def test_a_fault_of_every_sequence_stops_the_run_after_two(server, file):
    for name in NAMES:
        video = server.files[VRS].replace(b"\xff\xd8\xff", b"not")
        server.offer(name, "main_vrs", video)
    server.write_links(file.parent / "links.json")
    with pytest.raises(UserError, match=r"first frame is bad: its image cannot be decoded.*No other sequence"):
        build(file)
    assert len(server.tries) == 2


def test_windows_that_observe_a_gap_in_the_video_are_never_listed(server, file, sequence):
    video = server.files[VRS]
    header = vrs.FileHeader.parse(video)
    frames = vrs.frame_records(header, video[header.index_offset :], len(video))
    jpegs = [(round(frame.time_s * 1e9), video[frame.offset + 40 : frame.end]) for frame in frames]
    write_vrs(sequence / "video.vrs", 704, 5, jpegs[:15] + jpegs[22:])
    server.offer(NAMES[0], "main_vrs", (sequence / "video.vrs").read_bytes())
    server.write_links(file.parent / "links.json")
    build(file, TO_WINDOWS)
    store = plan_of(file).store
    starts = pd.read_parquet(store.windows()).query("sequence == @NAMES[0]")["first_fixation"]

    build(file, ["frames"])
    has_frame = zarr.open_array(store.frames(NAMES[0]) / "fixation_frame", mode="r")[:] >= 0
    assert len(starts) and not has_frame.all()
    assert all(has_frame[start : start + 10].all() for start in starts)
    assert sequences_with_frame_gaps(plan_of(file)) == NAMES[:1]  # so that windows of format 1 are cut again
    assert not any(build(file, TO_FRAMES).values())


def test_a_video_with_no_index_is_fetched_whole(server, file):
    video = server.files[VRS]
    server.offer(NAMES[0], "main_vrs", video[:24] + bytes(8) + video[32:])
    server.write_links(file.parent / "links.json")
    with pytest.raises(UserError, match=f"{NAMES[0]}: main_vrs has no index"):
        build(file, ["recordings"])
    build(file, TO_WINDOWS, download={"keep_video": True})
    build(file, ["frames"])
    assert frames_of(file.parent / "store").any()
    assert not videos_in(file.parent / "store")


@pytest.mark.slow
def test_the_zero_shot_row_fetches_its_frames_by_ranges(server, file, adt, tmp_path):
    import torch

    from tests.released_tppgaze import released_state

    torch.save(released_state("rnn"), tmp_path / "released.pth")
    options = {"train": {"models": []}, "report": {"tppgaze_checkpoint": tmp_path / "released.pth", "split": "val"}}
    build(file, ASSETS[:-2], **options)
    server.sent.clear()
    build(file, ["predictions"], **options)
    assert 0 < server.sent.total() < len(server.files[VRS]) / 4

    forecasts = file.parent / "store/predictions/tppgaze_zero_shot.parquet"
    by_ranges = pd.read_parquet(forecasts)
    forecasts.unlink()
    build(file, ["frames", "predictions"], download={"keep_video": True}, **options)
    pd.testing.assert_frame_equal(pd.read_parquet(forecasts), by_ranges)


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
    for step in (GROUNDTRUTH_ZIPS, STAGES["recordings"].step):
        assert [job.name for job in plan.pending(step)] == NAMES[:1]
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
        build(file, ["frames"], download={"keep_video": True})
    assert [job.name for job in plan_of(file).pending(STAGES["frames"].step)] == NAMES[:1]


def test_a_run_that_cannot_fit_does_not_start(server, file, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(1_000_000))
    with pytest.raises(UserError, match=r"1\.0 MB free"):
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


def test_a_new_threshold_fetches_only_what_is_new(server, file):
    coarse = {"fixations": {"mean_duration_s": 0.4}}
    build(file, TO_FRAMES, **coarse)
    times = file.parent / f"store/frames/{NAMES[0]}.zarr/time_ns"
    before = zarr.open_array(times, mode="r")[:]
    server.sent.clear()
    assert build(file, TO_FRAMES)["frames"] == 4

    video = server.files[VRS]
    header = vrs.FileHeader.parse(video)
    new = np.setdiff1d(zarr.open_array(times, mode="r")[:], before)
    frames = vrs.frame_records(header, video[header.index_offset :], len(video))
    new_bytes = sum(frame.size for frame in frames if round(frame.time_s * 1e9) in new)
    assert 0 < new_bytes <= server.sent[VRS] <= 1.08 * new_bytes

    server.tries.clear()
    assert build(file, TO_FRAMES, **coarse)["frames"] == 4
    assert not server.tries


def test_damaged_frame_times_are_named_and_damaged_frames_are_not_reused(server, file):
    one = {"source": {"sequences": NAMES[:1]}}
    store = file.parent / "store"
    build(file, TO_FRAMES, fixations={"mean_duration_s": 0.4}, **one)
    times, chunk = (
        store / f"downloads/{NAMES[0]}/frame_times.parquet",
        store / f"frames/{NAMES[0]}.zarr/images/c/0/0/0/0",
    )
    for damaged in (times, chunk):
        overwrite(damaged, 100, bytes([damaged.read_bytes()[100] ^ 1]))
    with pytest.raises(UserError, match=f"{times} is damaged"):
        build(file, TO_FRAMES, **one)
    build(file, TO_FRAMES, **one)
    summary = plan_of(file, **one).summaries(STAGES["frames"].step)[NAMES[0]]
    assert summary.decoded == summary.frames


def test_videos_that_the_store_keeps_are_used_and_never_deleted(server, file):
    build(file, TO_FRAMES, fixations={"mean_duration_s": 0.4})
    folder = file.parent / "store/downloads" / NAMES[0]
    assert "keep_video" in adt_entry(folder).how_to_get_video
    assert build(file, ["frames"], fixations={"mean_duration_s": 0.4}, download={"keep_video": True})["frames"] == 0
    server.tries.clear()
    assert build(file, TO_FRAMES)["frames"] == 4
    assert not server.tries
    assert (folder / "video.vrs").read_bytes() == server.files[VRS]
    assert not adt_entry(folder).how_to_get_video


def test_a_user_s_folder_is_left_alone(adt, tmp_path):
    before = stamps(adt)
    assert build(write_settings(tmp_path, source={"path": adt}, features={"always": True}), TO_FRAMES)["frames"] == 4
    assert stamps(adt) == before


def test_a_head_of_format_1_that_was_too_short_is_fetched_again_once(server, file):
    build(file, ["recordings"])
    store = plan_of(file).store
    head = store.video_head(NAMES[0])
    complete = head.read_bytes()
    head.write_bytes(complete[:2000])
    note = store.read_note("calibration", NAMES[0])
    old_note = {"fingerprint": note["fingerprint"], "sizes": {store.relative(head): 2000}, "info": {}}
    store.note("calibration", NAMES[0]).write_text(json.dumps(old_note))
    store.note("recordings", NAMES[0]).unlink()

    assert build(file, ["recordings"])["recordings"] == 1
    assert head.read_bytes() == complete
    server.tries.clear()
    assert build(file, ["recordings"])["recordings"] == 0
    assert not server.tries


def test_a_calibration_that_the_whole_video_contradicts_is_fetched_again(server, file):
    good = server.files[VRS]
    server.files[VRS] = good.replace(b"1221.9", b"1321.9")
    build(file, TO_WINDOWS)
    server.files[VRS] = good
    with pytest.raises(UserError, match="calibration fetched earlier differs"):
        build(file, ["frames"], download={"keep_video": True})
    assert build(file, TO_FRAMES)["recordings"] == 1
    setup = json.loads((plan_of(file).store.recording(NAMES[0]) / "setup.json").read_text())
    assert setup["camera"]["parameters"][0] == pytest.approx(1221.9 / 4)


def test_object_models_come_from_their_own_links(server, file, adt):
    links = server.write_model_links(file.parent / "objects.json", adt / "models")
    server.faults = ["drop"]
    build(file, TO_WINDOWS[:2], source={"model_links": links}, intersection={"method": "mesh"})
    names = pd.read_parquet(plan_of(file).store.gaze_points(NAMES[0]))["object"]
    assert (names == pd.read_csv(adt / NAMES[0] / "true_hits.csv")["object"]).mean() > 0.98


def test_a_missing_model_is_named_before_any_is_fetched(server, file, adt):
    links = server.write_model_links(file.parent / "objects.json", adt / "models")
    objects = json.loads(links.read_text())
    missing, _ = objects["releases"]["ADT"]["objects"].popitem()
    links.write_text(json.dumps(objects))
    with pytest.raises(UserError, match=f"no model .*: {missing}\\. .*skip_objects"):
        build(file, source={"model_links": links}, intersection={"method": "mesh"})
    assert not any(name.endswith(".glb") for name in server.tries)


def test_all_of_adt_takes_60_gb_of_download_and_80_gb_of_disk(real_data, tmp_path):
    plan = plan_of(None, store=tmp_path, source={"links": real_data / "adt-links-no-urls.json"})
    needed = remaining(plan, ASSETS)
    assert 55e9 < needed.download < 60e9
    assert 75e9 < needed.store < 80e9
    assert remaining(plan, TO_WINDOWS).download == pytest.approx(10.9e9, rel=0.02)


def test_excluding_or_replacing_a_sequence_redoes_no_other(server, file, adt):
    options = {"split": {"test": 0.25}}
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
    model = paper_run.parent / "store/models/lookahead_gaze"
    folders = (adt, file.parent / "store/downloads")
    pd.testing.assert_frame_equal(*(predict(model, folder / NAMES[0]).forecasts for folder in folders))
    with pytest.raises(UserError, match=r"download\.keep_video"):
        predict(model.with_name("lookahead"), folders[1] / NAMES[0])
