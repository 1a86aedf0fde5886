"""Choose the fixation threshold, and show what each choice would give."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.fixations.detect import Rule, detect_fixations, read_samples
from scanpath3d.pipeline.fixations.stage import rule_at
from scanpath3d.pipeline.geometry import SECOND, length
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.windows.cut import stride_of, window_starts


def threshold_for(gaze_point_files: Iterable[Path], rule: Rule, mean_duration_s: float) -> float:
    """The threshold in metres, to a micrometre, at which these sequences' fixations last `mean_duration_s` on average.

    Fixations fill the time between gaps, so the mean fixes their number, and that is a quantile of the step lengths.
    The few that the eyelid has dragged count too, so that `max_blink_s` does not move the threshold.
    """
    rule = replace(rule, threshold_m=np.inf, method="step", max_blink_s=0)
    steps = [np.empty(0)]
    seconds = 0.0
    stretches = 0  # between gaps
    for file in gaze_point_files:
        samples = read_samples(file, rule)
        steps.append(length(np.diff(samples.points, axis=0))[rule.links(samples)])
        unsplit = detect_fixations(samples, rule)
        seconds += unsplit["duration_s"].sum()
        stretches += len(unsplit)
    longest_first = np.sort(np.concatenate(steps))[::-1]
    jumps = round(seconds / mean_duration_s) - stretches
    if not 0 <= jumps < len(longest_first):
        raise UserError(f"No threshold gives the training sequences fixations of {mean_duration_s} s. Set threshold_m.")
    micrometres = np.ceil(longest_first[jumps] * 1e6 + 1e-3)  # just above that step, so that it is no jump
    return float(micrometres / 1e6)


def pick_threshold(plan: Plan, names: list[str], mean_duration_s: float) -> float:
    return threshold_for(map(plan.store.gaze_points, names), rule_at(plan, np.inf), mean_duration_s)


def sweep(plan: Plan, thresholds_m: list[float]) -> pd.DataFrame:
    """A row per threshold of the step rule, with the counts that the paper states."""
    options = plan.settings.windows
    size = options.observed + options.future
    rule = replace(rule_at(plan, np.inf), method="step")
    rows = []
    for name, split in plan.splits.items():
        samples = read_samples(plan.store.gaze_points(name), rule)
        for threshold_m in thresholds_m:
            fixations = detect_fixations(samples, replace(rule, threshold_m=threshold_m))
            starts = window_starts(fixations["segment"].to_numpy(), size, stride_of(options, split))
            span_ns = fixations["end_ns"].to_numpy()[starts + size - 1] - fixations["start_ns"].to_numpy()[starts]
            rows.append(
                {
                    "threshold_m": threshold_m,
                    "split": split,
                    "windows": len(starts),
                    "span_s": span_ns.sum() / SECOND,
                    "fixations": len(fixations),
                    "seconds": fixations["duration_s"].sum(),
                }
            )
    table = pd.DataFrame(rows)
    train = table[table["split"] == "train"].groupby("threshold_m").sum(numeric_only=True)
    test = table[table["split"] == "test"].groupby("threshold_m").sum(numeric_only=True)
    return pd.DataFrame(
        {
            "mean_fixation_s": train["seconds"] / train["fixations"],
            "train_windows": train["windows"],
            "test_windows": test["windows"],
            "test_window_s": test["span_s"] / test["windows"],
        }
    ).reset_index()
