"""Choose the fixation threshold, and show what each choice would give."""

from dataclasses import replace

import numpy as np
import pandas as pd

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.fixations.detect import Rule, Samples, find_fixations, thinned
from scanpath3d.pipeline.geometry import SECOND, length
from scanpath3d.pipeline.parquet import read_parquet
from scanpath3d.pipeline.recordings.recording import load_setup
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store
from scanpath3d.pipeline.windows.cut import window_starts


def _load(settings: Settings, name: str) -> tuple[Samples, Rule]:
    store = Store(settings.store)
    rule = Rule.for_source(settings.fixations, np.inf, load_setup(store.recording(name)).rate_hz)
    return thinned(read_parquet(store.gaze_points(name)), rule), rule


def pick_threshold(settings: Settings, names: list[str], mean_duration_s: float) -> float:
    """The threshold in metres, to a micrometre, at which these sequences' fixations last `mean_duration_s` on average.

    Fixations fill the time between gaps, so the mean fixes their number, and that is a quantile of the step lengths.
    """
    steps, seconds, segments = [], 0.0, 0
    for name in names:
        samples, rule = _load(settings, name)
        unbroken = ~rule.is_gap(samples.time_ns[:-1], samples.time_ns[1:])
        steps.append(length(np.diff(samples.points, axis=0))[unbroken])
        whole = find_fixations(samples, rule)
        seconds, segments = seconds + whole["duration_s"].sum(), segments + len(whole)
    longest_first = -np.sort(-np.concatenate([*steps, []]))
    jumps = round(seconds / mean_duration_s) - segments
    if not 0 <= jumps < len(longest_first):
        raise UserError(f"No threshold gives the training sequences fixations of {mean_duration_s} s. Set threshold_m.")
    return float(np.ceil(longest_first[jumps] * 1e6 + 1e-3) / 1e6)


def sweep(settings: Settings, splits: dict[str, str], thresholds_m: list[float]) -> pd.DataFrame:
    """A row per threshold, with the counts that the paper states."""
    size, rows = settings.windows.observed + settings.windows.future, []
    for name, split in splits.items():
        samples, rule = _load(settings, name)
        for threshold_m in thresholds_m:
            fixations = find_fixations(samples, replace(rule, threshold_m=threshold_m))
            stride = settings.windows.train_stride if split == "train" else size
            starts = window_starts(fixations["segment"].to_numpy(), size, stride)
            span_ns = fixations["end_ns"].to_numpy()[starts + size - 1] - fixations["start_ns"].to_numpy()[starts]
            rows.append(
                (threshold_m, split, len(starts), span_ns.sum() / SECOND, len(fixations), fixations["duration_s"].sum())
            )
    table = pd.DataFrame(rows, columns=["threshold_m", "split", "windows", "span_s", "fixations", "seconds"])
    train, test = (
        table[table["split"] == split].groupby("threshold_m").sum(numeric_only=True) for split in ("train", "test")
    )
    return pd.DataFrame(
        {
            "mean_fixation_s": train["seconds"] / train["fixations"],
            "train_windows": train["windows"],
            "test_windows": test["windows"],
            "test_window_s": test["span_s"] / test["windows"],
        }
    ).reset_index()
