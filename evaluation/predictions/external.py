"""Forecasts that another program made."""

from pathlib import Path

import numpy as np
import pandas as pd

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.formats.columns import read_columns
from scanpath3d.pipeline.recordings.recording import XYZ
from scanpath3d.pipeline.windows.tracks import Windows

_KEY = ["sequence", "first_fixation", "step"]


def read_external(file: Path, windows: Windows) -> Array:
    """`[windows, future, 4]`, canonical. Rows may be in any order; rows for other windows are passed over."""
    table = pd.DataFrame(read_columns(file, [*_KEY, "time_ns", *XYZ], ["duration_s"], text=["sequence"]))
    wanted = windows.keys.assign(expected_ns=windows.tracks.last_ns[windows.last].astype(float)).merge(
        pd.DataFrame({"step": np.arange(1, windows.future + 1)}), how="cross"
    )
    wanted = wanted.astype({"first_fixation": float, "step": float})
    found = wanted.merge(table, on=_KEY, how="left")
    for bad, fault, mend in (
        (found.duplicated(_KEY), "has more than one forecast", "Give each seed its own file"),
        (
            ~np.isfinite(found[XYZ]).all(axis=1),
            "misses forecasts, or has ones that are not finite,",
            f"Every window needs steps 1 to {windows.future}, made with these settings",
        ),
        (
            found["time_ns"] != found["expected_ns"],
            "has another time_ns",
            "It was made with other settings: make it again",
        ),
    ):
        if bad.any():
            sequence, first, step = found.loc[bad, _KEY].iloc[0]
            count = len(found[bad].drop_duplicates(_KEY[:2]))
            raise UserError(
                f"{file} {fault} for {count} of {len(windows)} windows (the first: {sequence}, first_fixation "
                f"{first:.0f}, step {step:.0f}). {mend}."
            )
    return np.asarray(found.reindex(columns=[*XYZ, "duration_s"]).to_numpy().reshape(len(windows), -1, 4))
