"""Cut each sequence's fixations into windows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import CLOCK_TOLERANCE_NS, SECOND, Array
from scanpath3d.pipeline.parquet import read_parquet
from scanpath3d.pipeline.recordings.download.frame_times import stored_frame_times
from scanpath3d.pipeline.settings import Settings, Windows
from scanpath3d.pipeline.store import Store


def window_starts(segments: Array, size: int, stride: int) -> Array:
    """First fixations of the windows that span no break, from each fixation's segment number `[fixations]`."""
    index = np.arange(len(segments))
    segment_starts = np.searchsorted(segments, segments)
    segment_ends = np.searchsorted(segments, segments, "right")
    on_stride = (index - segment_starts) % stride == 0
    return np.flatnonzero(on_stride & (index + size <= segment_ends))


def stride_of(options: Windows, split: str) -> int:
    """Only training windows overlap."""
    return options.train_stride if split == "train" else options.observed + options.future


def frame_of(frame_times_ns: Array, last_ns: Array, max_age_s: float) -> Array:
    """For each fixation's last sample, the index of the latest frame up to it; -1 where there is none recent enough."""
    index = np.searchsorted(frame_times_ns, last_ns + CLOCK_TOLERANCE_NS, "right") - 1
    return np.where(last_ns - frame_times_ns[index] <= max_age_s * SECOND, index, -1)


def observes(starts: Array, observed: int, fixations: Array) -> Array:
    """Whether each window observes one of the sorted `fixations`."""
    return np.asarray(np.searchsorted(fixations, starts + observed) > np.searchsorted(fixations, starts))


@dataclass(frozen=True)
class Cut:
    """The windows of one sequence."""

    starts: Array  # [windows] their first fixations
    lost_to_gaps: int  # how many more there would be if no gap were longer than a blink
    without_frames: int  # left out, since a fixation that they observe has no recent frame


def cut_sequence(fixations: pd.DataFrame, frame_times_ns: Array | None, options: Windows, stride: int) -> Cut:
    size = options.observed + options.future
    starts = window_starts(fixations["segment"].to_numpy(), size, stride)
    if_unbroken = len(range(0, len(fixations) - size + 1, stride))
    lost_to_gaps = max(if_unbroken - len(starts), 0)
    if frame_times_ns is None:
        return Cut(starts, lost_to_gaps, 0)
    frames = frame_of(frame_times_ns, fixations["last_ns"].to_numpy(), options.max_frame_age_s)
    lacks_frame = observes(starts, options.observed, np.flatnonzero(frames < 0))
    return Cut(starts[~lacks_frame], lost_to_gaps, int(lacks_frame.sum()))


def cut_windows(settings: Settings, splits: dict[str, str]) -> tuple[pd.DataFrame, int]:
    """The rows of `windows.parquet`, and how many windows were left out for want of a frame."""
    if not splits:
        raise UserError("Every sequence was left out. `scanpath3d status` says why.")
    store = Store(settings.store)
    options = settings.windows
    tables = []
    without_frames = 0
    longest_run = 0
    for name, split in splits.items():
        fixations = read_parquet(store.fixations(name), ["segment", "last_ns"])
        cut = cut_sequence(fixations, stored_frame_times(store, name), options, stride_of(options, split))
        tables.append(pd.DataFrame({"sequence": name, "split": split, "first_fixation": cut.starts}))
        without_frames += cut.without_frames
        longest_run = max(longest_run, int(np.bincount(fixations["segment"]).max(initial=0)))

    size = options.observed + options.future
    if longest_run < size:
        raise UserError(
            f"The data is too short for a window: that takes {size} fixations in a row, and the longest run has "
            f"{longest_run}. Use longer recordings, or lower windows.observed and windows.future."
        )
    return pd.concat(tables, ignore_index=True), without_frames
