"""Cut each sequence's fixations into windows."""

import numpy as np
import pandas as pd

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.fixations.detect import Rule
from scanpath3d.pipeline.geometry import CLOCK_TOLERANCE_NS, SECOND, Array
from scanpath3d.pipeline.parquet import read_parquet
from scanpath3d.pipeline.recordings.recording import load_frame_times, load_setup
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store


def window_starts(segments: Array, size: int, stride: int) -> Array:
    """First fixations of the windows that span no gap, from each fixation's segment number `[fixations]`."""
    index = np.arange(len(segments))
    into_segment = index - np.searchsorted(segments, segments)
    return np.flatnonzero((into_segment % stride == 0) & (index + size <= np.searchsorted(segments, segments, "right")))


def frame_of(frame_times_ns: Array, last_ns: Array, max_age_s: float) -> Array:
    """For each fixation's last sample, the index of the latest frame up to it; -1 where there is none recent enough."""
    index = np.searchsorted(frame_times_ns, last_ns + CLOCK_TOLERANCE_NS, "right") - 1
    return np.where(last_ns - frame_times_ns[index] <= max_age_s * SECOND, index, -1)


def observes(starts: Array, observed: int, fixations: Array) -> Array:
    """Whether each window observes one of the sorted `fixations`."""
    return np.asarray(np.searchsorted(fixations, starts + observed) > np.searchsorted(fixations, starts))


def cut_windows(settings: Settings, splits: dict[str, str]) -> tuple[pd.DataFrame, int, float]:
    """The rows of `windows.parquet`, how many windows were left out for want of a frame, and the rate in Hz."""
    store, options = Store(settings.store), settings.windows
    size, tables, without_frames, longest, rates = options.observed + options.future, [], 0, 0, {}
    for name, split in splits.items():
        fixations = read_parquet(store.fixations(name), ["segment", "last_ns"])
        segments = fixations["segment"].to_numpy()
        starts = window_starts(segments, size, options.train_stride if split == "train" else size)
        if (frame_times := load_frame_times(store.recording(name))) is not None:
            frames = frame_of(frame_times, fixations["last_ns"].to_numpy(), options.max_frame_age_s)
            blind = observes(starts, options.observed, np.flatnonzero(frames < 0))
            starts, without_frames = starts[~blind], without_frames + int(blind.sum())
        tables.append(pd.DataFrame({"sequence": name, "split": split, "first_fixation": starts}))
        longest = max(longest, int(np.bincount(segments).max()))
        rates[Rule.for_source(settings.fixations, 0, load_setup(store.recording(name)).rate_hz).rate_hz] = name

    if not tables:
        raise UserError("Every sequence was left out. `scanpath3d status` says why.")
    if longest < size:
        raise UserError(
            f"The data is too short for a window: that takes {size} fixations in a row, and the longest run has "
            f"{longest}. Use longer recordings, or lower windows.observed and windows.future."
        )
    if len(rates) > 1:
        raise UserError(
            f"{rates[min(rates)]} has only {min(rates):g} samples a second, and {rates[max(rates)]} has more. "
            f"One model needs one rate: set fixations.rate_hz = {min(rates):g}, or exclude the slower recordings."
        )
    return pd.concat(tables, ignore_index=True), without_frames, min(rates)
