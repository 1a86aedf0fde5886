"""What `predict` returns."""

from dataclasses import dataclass

import pandas as pd

from scanpath3d.pipeline.gaze_points.scene import SceneObject
from scanpath3d.pipeline.recordings.recording import Recording
from scanpath3d.pipeline.recordings.sources.source import Entry


@dataclass(frozen=True)
class Prediction:
    entry: Entry
    recording: Recording
    scene: list[SceneObject]
    gaze_points: pd.DataFrame
    fixations: pd.DataFrame | None  # None for a model that forecasts by time, which has no rule for them
    forecasts: pd.DataFrame  # `docs/formats.md` lists the columns, or `docs/horizon.md` for forecasts by time
