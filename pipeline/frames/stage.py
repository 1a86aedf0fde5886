"""The `frames` stage: the upright 224 px image at the end of each fixation."""

from collections.abc import Iterator
from functools import partial
from typing import Literal

from scanpath3d.pipeline.engine.files import digest, size_of
from scanpath3d.pipeline.engine.jobs import Bytes, Job, Stage, Step, Summary
from scanpath3d.pipeline.fixations.stage import FIXATIONS
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.recordings.download.links import VIDEO
from scanpath3d.pipeline.recordings.download.steps import (
    KEPT_VIDEOS,
    is_video_kept,
    linked_entries,
    needs_whole_video,
)
from scanpath3d.pipeline.recordings.sources.source import Entry
from scanpath3d.pipeline.recordings.stage import RECORDINGS
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store

# Until a sequence's fixations are known, they are estimated from its video: the paper's 646 test windows of 19
# sequences scale to 125,000 fixations in the 366 GB of all 184.
VIDEO_BYTES_PER_FIXATION = 366e9 / 125_000
FRAME_BYTES = 125_000  # measured on real frames, rounded up
FETCHED_FRAME_BYTES = 354_000 * 1.08  # a real record, and the most that joining neighbours adds


class FramesSummary(Summary):
    frames: int
    decoded: int  # in this job; the others were stored before
    fixations_without_frame: int
    video: str  # the identity of the video that they are from

    def counts(self) -> dict[str, int]:
        return {"frames": self.frames, "fixations without a frame": self.fixations_without_frame}


def extract_frames(settings: Settings, entry: Entry, video_identity: str, scratch: Store) -> FramesSummary:
    from scanpath3d.pipeline.frames.images import store_frames

    return store_frames(settings, scratch, entry, video_identity)


def _jobs(plan: Plan) -> Iterator[Job[FramesSummary]]:
    if not plan.with_video:
        return
    fixations = plan.fingerprints(FIXATIONS.step)
    for name, entry in plan.sequences.items():
        video = plan.settings.source.video_identity(plan, entry)
        inputs = [fixations[name], video, plan.settings.windows.max_frame_age_s]
        work = partial(extract_frames, plan.settings, entry, digest(video, FRAMES.step.version))
        yield FRAMES.step.job(name, inputs, [plan.store.frames(name)], work)


def why_no_frames(plan: Plan) -> str | None:
    if not plan.selection.has_video:
        return "not every recording has video"
    if not plan.needs_video:
        return "no model needs video; set features.always = true to make them anyway"
    return None


def expected_fixations(plan: Plan, name: str) -> float:
    if summary := plan.summary(plan.jobs(FIXATIONS.step)[name]):
        return summary.fixations
    entry = plan.sequences[name]
    video_bytes = entry.download(VIDEO)[1] or (size_of(entry.video) if entry.video else 0)
    return video_bytes / VIDEO_BYTES_PER_FIXATION


def _bytes_to_fetch(plan: Plan, name: str) -> int:
    """For the frames of one sequence. A video that is to be kept counts in its own step."""
    entry = plan.sequences[name]
    if entry.downloads is None or plan.settings.download.keep_video or is_video_kept(plan.store, entry):
        return 0
    _, video_bytes = entry.download(VIDEO)
    if needs_whole_video(plan, name):
        return video_bytes
    return min(int(FETCHED_FRAME_BYTES * expected_fixations(plan, name)), video_bytes)


def _bytes_needed(plan: Plan, jobs: list[Job[FramesSummary]]) -> Bytes:
    fetched = sorted((_bytes_to_fetch(plan, job.name) for job in jobs), reverse=True)
    held_at_once = sum(fetched[: plan.settings.download.connections])
    growth = [FRAME_BYTES * expected_fixations(plan, job.name) - size_of(job.outputs[0]) for job in jobs]
    return Bytes(sum(fetched), held_at_once + int(sum(max(size, 0) for size in growth)))


def _load(plan: Plan) -> Literal["network", "cpu"]:
    return "network" if linked_entries(plan) and not plan.settings.download.keep_video else "cpu"


FRAMES: Stage[FramesSummary] = Stage(
    Step("frames", FramesSummary, _jobs, _load, bulky=True, bytes_needed=_bytes_needed),
    inputs=(RECORDINGS, FIXATIONS),
    settings=("windows.max_frame_age_s",),
    preparation=lambda plan: [KEPT_VIDEOS] if linked_entries(plan) else [],
    why_skipped=why_no_frames,
)
