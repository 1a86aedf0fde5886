"""Forecast along one recording, with no store or split."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from scanpath3d.model.inference.one_recording import open_recording
from scanpath3d.model.inference.predict_by_time import predict_by_time, times_ahead
from scanpath3d.model.inference.prediction import Prediction
from scanpath3d.model.networks.horizon.saved import forecasts_by_time, load_horizon
from scanpath3d.pipeline.engine.files import replacing
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.spreadsheets import no_formula


def predict(
    model_folder: str | Path,
    recording_path: str | Path,
    settings_file: str | Path | None = None,
    network: str | Path | None = None,
    ahead_s: float | Sequence[float] | None = None,
) -> Prediction:
    """Forecast along a recording. `model_folder` may be `pretrained`, the model that ships.

    A `horizon` model forecasts after every sample, for each of the times `ahead_s`. The others forecast at the end of
    every fixation that completes an observation, by the rule in their metadata.

    `network` is the Python file of a model that has the user's own network.
    """
    if forecasts_by_time(model_folder):
        times_s = times_ahead(ahead_s)
        return predict_by_time(load_horizon(model_folder), open_recording(recording_path, settings_file), times_s)
    if ahead_s is not None:
        raise UserError(f"{model_folder} forecasts fixations, so it takes no time ahead. Use `pretrained` for that.")

    from scanpath3d.model.inference.predict_fixations import predict_fixations  # only these models need torch
    from scanpath3d.model.saved import load_spatial_model

    return predict_fixations(load_spatial_model(model_folder, network), open_recording(recording_path, settings_file))


def write_forecasts(table: pd.DataFrame, file: Path) -> None:
    """As Parquet or CSV, by the file's ending."""
    with replacing(file) as scratch:
        if file.suffix.lower() == ".parquet":
            table.to_parquet(scratch)
            return
        as_text = {column: table[column].map(np.ndarray.tolist) for column in table.filter(regex="^alternative_")}
        if "object" in table:
            as_text["object"] = table["object"].map(no_formula)
        table.assign(**as_text).to_csv(scratch, index=False)
