"""The steps that fetch ADT's files: calibration, ground truth, object models and, if they are to be kept, videos."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from scanpath3d.pipeline.engine.files import size_of
from scanpath3d.pipeline.engine.jobs import Bytes, Job, Step, Summary
from scanpath3d.pipeline.errors import gigabytes
from scanpath3d.pipeline.recordings.download.links import GROUNDTRUTH, VIDEO, model_links
from scanpath3d.pipeline.recordings.formats import vrs
from scanpath3d.pipeline.recordings.sources.source import Entry
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.pipeline.plan import Plan
    from scanpath3d.pipeline.settings import Settings

MODEL_BYTES = 14_000_000  # links to object models state no size; the 400 or so take 5.5 GB
_HEAD_BYTES = 300_000  # the description and the configuration records
_INDEX_SHARE = 0.0008  # of a video: 6 bytes for each of 2,040 records in a second's 15 MB


def linked_entries(plan: "Plan") -> dict[str, Entry]:
    """The selected sequences that come from a links file."""
    return {name: entry for name, entry in plan.selection.selected.items() if entry.downloads is not None}


# Calibration


class CalibrationSummary(Summary):
    honours_ranges: bool | None = None  # the server; format 1 did not note it


def _fetch_calibration(settings: "Settings", name: str, scratch: Store) -> CalibrationSummary:
    from scanpath3d.pipeline.recordings.download.remote_video import fetch_head
    from scanpath3d.pipeline.recordings.download.videos import open_remote

    with open_remote(settings, name) as remote:
        fetch_head(remote, scratch.video_head(name))
    return CalibrationSummary(honours_ranges=remote.honours_ranges)


def _calibration_job(plan: "Plan", name: str, *more_inputs: object) -> Job[CalibrationSummary]:
    checksum, _ = plan.selection.selected[name].download(VIDEO)
    inputs = [checksum, plan.store.read_note("calibration", name, "attempt"), *more_inputs]
    work = partial(_fetch_calibration, plan.settings, name)
    return CALIBRATION.job(name, inputs, [plan.store.video_head(name)], work)


def calibration_identity(plan: "Plan", name: str) -> str:
    """What stands for the head of a sequence's video in a fingerprint."""
    return _calibration_job(plan, name).fingerprint


def _is_too_short(head: Path, video_bytes: int) -> bool:
    try:
        with head.open("rb") as stream:
            header = vrs.FileHeader.parse(stream.read(vrs.FILE_HEADER.size))
    except (FileNotFoundError, vrs.DamagedVrs):
        return False  # its receipt shows that
    return size_of(head) < min(header.head_bytes, video_bytes)


def _calibration_jobs(plan: "Plan") -> Iterator[Job[CalibrationSummary]]:
    """Format 1 took the first MiB of every video. Where that was too little to read, it is fetched again."""
    for name, entry in linked_entries(plan).items():
        again = _calibration_job(plan, name, "longer")
        was_read = plan.store.note("recordings", name).exists()
        too_short = not was_read and _is_too_short(plan.store.video_head(name), entry.download(VIDEO)[1])
        yield again if too_short or plan.receipt(again) else _calibration_job(plan, name)


def _calibration_bytes(plan: "Plan", jobs: list[Job[CalibrationSummary]]) -> Bytes:
    videos = [plan.selection.selected[job.name].download(VIDEO)[1] for job in jobs]
    size = sum(min(_HEAD_BYTES + int(_INDEX_SHARE * video), video) for video in videos)
    return Bytes(size, size)


def needs_whole_video(plan: "Plan", name: str) -> bool:
    """Whether a linked sequence's frames must come from a whole file that is then dropped."""
    summary = plan.summary(plan.jobs(CALIBRATION)[name])
    if plan.settings.download.keep_video or summary is None or summary.honours_ranges is not False:
        return False
    return not is_video_kept(plan.store, plan.selection.selected[name])


def _warn_of_ignored_ranges(plan: "Plan") -> Iterator[str]:
    if not plan.with_video:
        return
    names = plan.jobs(CALIBRATION)
    whole = [name for name in names if needs_whole_video(plan, name) and not plan.store.frames(name).exists()]
    if size := sum(plan.selection.selected[name].download(VIDEO)[1] for name in whole):
        yield (
            f"The server ignores byte ranges, so the frames need whole videos: {gigabytes(size)} ({size:,} bytes). "
            "Each is verified, and dropped once its frames are stored."
        )


CALIBRATION: Step[CalibrationSummary] = Step(
    "calibration",
    CalibrationSummary,
    _calibration_jobs,
    "network",
    bulky=True,
    bytes_needed=_calibration_bytes,
    warnings=_warn_of_ignored_ranges,
)


# Ground truth


def _fetch_groundtruth(settings: "Settings", name: str, scratch: Store) -> Summary:
    from scanpath3d.pipeline.recordings.download.fetch import fetch_groundtruth

    archive = fetch_groundtruth(settings, name, scratch.groundtruth(name))
    archive.unlink()
    return Summary()


def _groundtruth_jobs(plan: "Plan") -> Iterator[Job[Summary]]:
    for name, entry in linked_entries(plan).items():
        checksum, _ = entry.download(GROUNDTRUTH)
        work = partial(_fetch_groundtruth, plan.settings, name)
        yield GROUNDTRUTH_ZIPS.job(name, checksum, [plan.store.groundtruth(name)], work)


def _groundtruth_bytes(plan: "Plan", jobs: list[Job[Summary]]) -> Bytes:
    size = sum(plan.selection.selected[job.name].download(GROUNDTRUTH)[1] for job in jobs)
    return Bytes(size, size)  # the few files kept from a zip are taken to be as large as the zip


GROUNDTRUTH_ZIPS: Step[Summary] = Step(
    "groundtruth", Summary, _groundtruth_jobs, "network", bulky=True, bytes_needed=_groundtruth_bytes
)


# Object models


def _fetch_object_model(settings: "Settings", name: str, scratch: Store) -> Summary:
    from scanpath3d.pipeline.recordings.download.fetch import fetch_object_model

    fetch_object_model(settings, name, scratch.object_models() / name)
    return Summary()


def _object_model_jobs(plan: "Plan") -> Iterator[Job[Summary]]:
    source = plan.settings.source
    if source.kind != "adt" or source.models or not source.model_links or not plan.needs_object_models:
        return
    for name, link in model_links(source.model_links).items():
        outputs = [plan.store.object_models() / name]
        yield OBJECT_MODELS.job(name, link.sha1sum, outputs, partial(_fetch_object_model, plan.settings, name))


def _object_model_bytes(plan: "Plan", jobs: list[Job[Summary]]) -> Bytes:
    return Bytes(MODEL_BYTES * len(jobs), MODEL_BYTES * len(jobs))


OBJECT_MODELS: Step[Summary] = Step(
    "object_models",
    Summary,
    _object_model_jobs,
    "network",
    bulky=True,
    stops_stage=True,
    bytes_needed=_object_model_bytes,
)


# Videos that are kept


def is_video_kept(store: Store, entry: Entry) -> bool:
    receipt = store.intact(KEPT_VIDEOS.name, entry.name)
    return receipt is not None and receipt.fingerprint == entry.download(VIDEO)[0]


def _fetch_video(settings: "Settings", name: str, scratch: Store) -> Summary:
    from scanpath3d.pipeline.recordings.download.videos import fetch_whole_video

    fetch_whole_video(settings, name).rename(scratch.video(name))
    return Summary()


def _video_jobs(plan: "Plan") -> Iterator[Job[Summary]]:
    if not plan.settings.download.keep_video or not plan.with_video:
        return
    for name, entry in linked_entries(plan).items():
        if name in plan.sequences:
            checksum, _ = entry.download(VIDEO)
            work = partial(_fetch_video, plan.settings, name)
            yield Job(KEPT_VIDEOS, name, checksum, [plan.store.video(name)], work, name)


def _video_bytes(plan: "Plan", jobs: list[Job[Summary]]) -> Bytes:
    size = 0
    for job in jobs:
        checksum, video_bytes = plan.selection.selected[job.name].download(VIDEO)
        size += max(video_bytes - size_of(plan.store.partial(job.name, checksum)), 0)
    return Bytes(size, size)


KEPT_VIDEOS: Step[Summary] = Step("video", Summary, _video_jobs, "network", bulky=True, bytes_needed=_video_bytes)
