"""Read a split's windows from the store."""

import numpy as np
import pandas as pd

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.fixations.detect import Rule, read_samples
from scanpath3d.pipeline.fixations.stage import rule_at, threshold_m
from scanpath3d.pipeline.parquet import read_parquet
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.recordings.recording import load_setup
from scanpath3d.pipeline.windows.tracks import Tracks, Windows


def rule_of(plan: Plan) -> Rule:
    """The rule that the store's windows were cut by."""
    threshold = threshold_m(plan)
    assert threshold is not None
    return rule_at(plan, threshold)


def load_windows(plan: Plan, table: pd.DataFrame, with_samples: bool = False) -> Windows:
    """Rows of `split_table`, with their sequences' fixations."""
    store = plan.store
    options = plan.settings.windows
    rule = rule_of(plan)
    track, names = pd.factorize(table["sequence"])
    setups = [load_setup(store.recording(name)) for name in names]
    tracks = Tracks.join(
        [read_parquet(store.fixations(name)) for name in names],
        np.array([setup.up for setup in setups]),
        [setup.camera for setup in setups],
        [read_samples(store.gaze_points(name), rule) for name in names if with_samples],
    )
    last = tracks.starts[track, 0] + table["first_fixation"].to_numpy() + options.observed - 1
    return Windows(list(names), tracks, last, options.observed, options.future)


def split_table(plan: Plan, split: str) -> pd.DataFrame:
    """The rows of `windows.parquet` in one split."""
    windows = read_parquet(plan.store.windows())
    table = windows[windows["split"] == split]
    if table.empty:
        plan.require_split(split)
        raise UserError(
            f"The {split} split has no window: its recordings, such as {plan.in_split(split)[0]}, are too short or too "
            "broken. Add longer ones, lower windows.observed and windows.future, or give split.file."
        )
    return table


def load_split(plan: Plan, split: str, with_samples: bool = False) -> Windows:
    return load_windows(plan, split_table(plan, split), with_samples)
