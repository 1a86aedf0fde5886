"""Forecasts that another program made."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.formats.columns import read_columns
from scanpath3d.pipeline.recordings.recording import XYZ
from scanpath3d.pipeline.windows.tracks import Windows

_WINDOW = ["sequence", "first_fixation"]
_KEY = [*_WINDOW, "step"]


def _paths(origin: str, table: pd.DataFrame, windows: Windows) -> Array:
    """One seed's rows as `[windows, future, 4]`. `origin` names them in a message."""
    steps = pd.DataFrame({"step": np.arange(1, windows.future + 1)})
    wanted = windows.keys.assign(expected_ns=windows.tracks.last_ns[windows.last]).merge(steps, how="cross")
    wanted = wanted.astype({"first_fixation": float, "step": float, "expected_ns": float})
    found = wanted.merge(table, on=_KEY, how="left")

    def refuse(bad: pd.Series, fault: str, fix: str) -> None:
        if bad.any():
            sequence, first, step = found.loc[bad, _KEY].iloc[0]
            count = len(found[bad].drop_duplicates(_WINDOW))
            raise UserError(
                f"{origin} {fault} for {count} of {len(windows)} windows (the first: {sequence}, first_fixation "
                f"{first:.0f}, step {step:.0f}). {fix}."
            )

    refuse(found.duplicated(_KEY), "has more than one forecast", "Give each run its own number in a seed column")
    refuse(
        ~np.isfinite(found[XYZ]).all(axis=1),
        "misses forecasts, or has ones that are not finite,",
        f"Every window needs steps 1 to {windows.future}, made with these settings",
    )
    refuse(
        found["time_ns"] != found["expected_ns"],
        "has another time_ns",
        "It was made with other settings: make it again",
    )
    paths = found.reindex(columns=[*XYZ, "duration_s"])
    refuse(np.isinf(paths["duration_s"]), "has an infinite duration_s", "Give a finite one, or leave it empty")
    return np.asarray(paths.to_numpy().reshape(len(windows), windows.future, 4))


def _read(file: Path, default_seed: int) -> pd.DataFrame:
    table = pd.DataFrame(read_columns(file, [*_KEY, "time_ns", *XYZ], ["duration_s", "seed"], text=["sequence"]))
    if table.empty:
        raise UserError(f"{file} has no rows. Save the forecasts again.")
    if "seed" not in table:
        return table.assign(seed=default_seed)
    if not (table["seed"] % 1 == 0).all():
        raise UserError(f"{file}: a seed is missing, or is not a whole number. Give every row its seed.")
    return table


def read_external(files: Sequence[Path], windows: Windows) -> dict[int, Array]:
    """Seed -> `[windows, future, 4]`, canonical. A file with no `seed` column has its place in the list, from 0.

    Rows may be in any order, and rows for other windows are passed over. Files may share a seed, as long as no window
    is in two of them: each fold of a cross-validation can have its own.
    """
    if repeated := [file for file in files if files.count(file) > 1]:
        raise UserError(f"report.external lists {repeated[0]} twice. Name each file once.")
    table = pd.concat(_read(file, place).assign(file=str(file)) for place, file in enumerate(files))
    several = table["seed"].nunique() > 1
    by_seed = {}
    for seed, rows in table.groupby("seed"):
        origin = " with ".join(rows["file"].unique()) + (f", seed {seed:.0f}," if several else "")
        by_seed[int(seed)] = _paths(origin, rows, windows)
    return by_seed
