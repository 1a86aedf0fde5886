"""The steps of the `recordings` stage that fetch ADT."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from scanpath3d.pipeline.engine.jobs import Bytes, Job, Step, Summary
from scanpath3d.pipeline.recordings.download.links import GROUNDTRUTH, HEAD_BYTES, VIDEO, model_links
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.pipeline.plan import Plan
    from scanpath3d.pipeline.settings import Settings

MODEL_BYTES = 14_000_000  # links to object models state no size; the 400 or so take 5.5 GB


def _fetch_object_model(settings: "Settings", name: str, scratch: Store) -> Summary:
    from scanpath3d.pipeline.recordings.download.fetch import build_object_model

    build_object_model(settings, scratch, name)
    return Summary()


def _fetch_groundtruth(settings: "Settings", name: str, scratch: Store) -> Summary:
    from scanpath3d.pipeline.recordings.download.fetch import build_groundtruth

    build_groundtruth(settings, scratch, name)
    return Summary()


def _fetch_calibration(settings: "Settings", name: str, scratch: Store) -> Summary:
    from scanpath3d.pipeline.recordings.download.fetch import build_video_head

    build_video_head(settings, scratch, name)
    return Summary()


def _downloads(plan: "Plan", group: str) -> dict[str, tuple[str, int]]:
    entries = plan.selection.selected
    return {name: entry.download(group) for name, entry in entries.items() if entry.downloads is not None}


def _object_model_jobs(plan: "Plan") -> Iterator[Job[Summary]]:
    source = plan.settings.source
    if source.kind != "adt" or source.models or not source.model_links or not plan.needs_object_models:
        return
    for name, link in model_links(source.model_links).items():
        outputs = [plan.store.object_models() / name]
        yield OBJECT_MODELS.job(name, link.sha1sum, outputs, partial(_fetch_object_model, plan.settings, name))


def _groundtruth_jobs(plan: "Plan") -> Iterator[Job[Summary]]:
    for name, (sha1, _) in _downloads(plan, GROUNDTRUTH).items():
        outputs = [plan.store.groundtruth(name)]
        yield GROUNDTRUTH_ZIPS.job(name, sha1, outputs, partial(_fetch_groundtruth, plan.settings, name))


def _calibration_jobs(plan: "Plan") -> Iterator[Job[Summary]]:
    for name, (sha1, _) in _downloads(plan, VIDEO).items():
        inputs = [sha1, plan.store.read_note("calibration", name, "attempt")]
        outputs = [plan.store.video_head(name)]
        yield CALIBRATION.job(name, inputs, outputs, partial(_fetch_calibration, plan.settings, name))


def _object_model_bytes(plan: "Plan", jobs: list[Job[Summary]]) -> Bytes:
    return Bytes(MODEL_BYTES * len(jobs), MODEL_BYTES * len(jobs))


def _groundtruth_bytes(plan: "Plan", jobs: list[Job[Summary]]) -> Bytes:
    size = sum(plan.selection.selected[job.name].download(GROUNDTRUTH)[1] for job in jobs)
    return Bytes(size, size)  # the few files kept from a zip are taken to be as large as the zip


def _calibration_bytes(plan: "Plan", jobs: list[Job[Summary]]) -> Bytes:
    size = sum(min(HEAD_BYTES, plan.selection.selected[job.name].download(VIDEO)[1]) for job in jobs)
    return Bytes(size, size)


OBJECT_MODELS: Step[Summary] = Step(
    "object_models",
    Summary,
    _object_model_jobs,
    "network",
    bulky=True,
    stops_stage=True,
    bytes_needed=_object_model_bytes,
)
GROUNDTRUTH_ZIPS: Step[Summary] = Step(
    "groundtruth", Summary, _groundtruth_jobs, "network", bulky=True, bytes_needed=_groundtruth_bytes
)
CALIBRATION: Step[Summary] = Step(
    "calibration", Summary, _calibration_jobs, "network", bulky=True, bytes_needed=_calibration_bytes
)
