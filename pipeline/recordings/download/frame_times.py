"""The times of a linked video's frames. They come from its index, so windows are cut before any frame is fetched."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from scanpath3d.pipeline.engine.files import digest
from scanpath3d.pipeline.engine.jobs import Job, Step, Summary
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.download.links import VIDEO
from scanpath3d.pipeline.recordings.download.steps import CALIBRATION, calibration_identity, linked_entries
from scanpath3d.pipeline.recordings.sources.source import Entry
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.pipeline.geometry import Array
    from scanpath3d.pipeline.plan import Plan
    from scanpath3d.pipeline.settings import Settings


class FrameTimesSummary(Summary):
    frames: int
    oldest_frame_s: float  # the greatest age of the latest frame at any gaze sample; infinite if there is none


def _file(store: Store, name: str) -> Path:
    return store.video_head(name).with_name("frame_times.parquet")


def stored_frame_times(store: Store, name: str) -> "Array | None":
    """`[frames]` capture times in nanoseconds of any source's sequence. None without video."""
    from scanpath3d.pipeline.recordings.recording import load_frame_times

    times_ns = load_frame_times(store.recording(name))
    return load_frame_times(_file(store, name).parent) if times_ns is None else times_ns


def _write_frame_times(settings: "Settings", entry: Entry, scratch: Store) -> FrameTimesSummary:
    import numpy as np
    import pandas as pd

    from scanpath3d.pipeline.frames.stage import FRAMES
    from scanpath3d.pipeline.geometry import SECOND
    from scanpath3d.pipeline.parquet import write_parquet
    from scanpath3d.pipeline.recordings.download.videos import find_frame_times
    from scanpath3d.pipeline.recordings.recording import load_recording

    frames_ns = find_frame_times(settings, entry, digest(entry.download(VIDEO)[0], FRAMES.step.version))
    if not len(frames_ns):
        raise UserError(f"{VIDEO} has no RGB frames. Get a new links file.")
    write_parquet(pd.DataFrame({"time_ns": frames_ns}), _file(scratch, entry.name))

    samples = load_recording(Store(settings.store).recording(entry.name)).samples
    samples_ns = samples.dropna(subset="direction_x")["time_ns"].to_numpy()
    latest = np.searchsorted(frames_ns, samples_ns, "right") - 1
    ages_s = np.where(latest >= 0, (samples_ns - frames_ns[latest]) / SECOND, np.inf)
    return FrameTimesSummary(frames=len(frames_ns), oldest_frame_s=ages_s.max(initial=0))


def _jobs(plan: "Plan") -> Iterator[Job[FrameTimesSummary]]:
    for name, entry in linked_entries(plan).items():
        inputs = [entry.downloads, calibration_identity(plan, name)]
        work = partial(_write_frame_times, plan.settings, entry)
        job = FRAME_TIMES.job(name, inputs, [_file(plan.store, name)], work)
        # A head of format 1 may lack the index. Its store fetches nothing new until a model needs video.
        calibration = plan.summary(plan.jobs(CALIBRATION)[name])
        is_format_1 = calibration is not None and calibration.honours_ranges is None
        if not is_format_1 or plan.needs_video or plan.receipt(job):
            yield job


FRAME_TIMES: Step[FrameTimesSummary] = Step("frame_times", FrameTimesSummary, _jobs, "network")


def sequences_with_frame_gaps(plan: "Plan") -> list[str]:
    """Linked sequences in which a fixation can lack a frame. Format 1 cut their windows without knowing it."""
    max_age_s = plan.settings.windows.max_frame_age_s
    return [name for name, times in plan.summaries(FRAME_TIMES).items() if times.oldest_frame_s > max_age_s]


def format_1_frameless(plan: "Plan", name: str) -> list[int] | None:
    """The fixations for which format 1 found no frame in a linked video. Its models' fingerprints hold them."""
    if plan.selection.selected[name].downloads is None:
        return None
    return plan.store.read_note("frames", name).get("info", {}).get("blind") or None
