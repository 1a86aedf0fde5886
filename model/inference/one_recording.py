"""Read and check one recording, with no store or split."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from scanpath3d.model.inference.forecast_table import WORLD
from scanpath3d.pipeline.engine.log import log
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.gaze_points.intersect import gaze_points, require_points
from scanpath3d.pipeline.gaze_points.scene import SceneObject, read_scene
from scanpath3d.pipeline.gaze_points.stage import resolved
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.recordings.quality import assess, summarise
from scanpath3d.pipeline.recordings.recording import DIRECTION, XYZ, Recording
from scanpath3d.pipeline.recordings.sources import SOURCES, kind_of
from scanpath3d.pipeline.recordings.sources.source import Entry, OwnRecordings
from scanpath3d.pipeline.recordings.verdicts import QualitySummary, findings
from scanpath3d.pipeline.settings import Intersection, load_settings


@dataclass(frozen=True)
class OpenRecording:
    path: Path
    plan: Plan
    entry: Entry
    recording: Recording
    quality: QualitySummary

    @property
    def intersection(self) -> Intersection:
        """What the settings and the data call for."""
        return resolved(self.plan.settings.intersection, self.quality.has_distance)

    def gaze_points(self, options: Intersection) -> pd.DataFrame:
        """The table that the `gaze_points` stage would store. Samples that prove invalid are reported."""
        for message in findings({self.entry.name: self.quality}, uses_distances=options.method == "provided"):
            log.warning(message)
        points = gaze_points(self.recording, self.entry, options, self.plan.object_models)
        try:
            require_points(points, options)
        except UserError as error:
            raise UserError(f"{self.path}: {error}") from None
        return points

    def scene(self) -> list[SceneObject]:
        return read_scene(self.entry.path) if self.entry.has_objects else []

    def add_source_columns(self, forecasts: pd.DataFrame) -> None:
        """Where the source has other axes or units than ours, add the forecasts as it would write them."""
        to_source = self.recording.setup.to_source
        if to_source == [1, 1, 1]:
            return
        forecasts[[f"source_{axis}" for axis in XYZ]] = forecasts[WORLD].to_numpy() * to_source
        if DIRECTION[0] in forecasts:
            directions = forecasts[DIRECTION].to_numpy() * np.sign(to_source)
            forecasts[[f"source_{column}" for column in DIRECTION]] = directions


def open_recording(recording_path: str | Path, settings_file: str | Path | None) -> OpenRecording:
    """Refuses a recording that a run would leave out."""
    path = Path(recording_path).resolve()
    kind = kind_of(path)
    source = {"kind": kind, "path": str(path), "sequences": None}
    if kind == "adt":
        source["links"] = None
    if issubclass(SOURCES[kind], OwnRecordings):
        source["person"] = None  # the study's pattern need not fit this recording's name
    plan = Plan(load_settings(settings_file, {"source": source}))
    entry = next(iter(plan.selection.listed.values()))
    recording = plan.settings.source.read(entry)
    quality = summarise(recording, assess(recording))
    if quality.left_out:
        raise UserError(f"{path}: {quality.left_out}. Forecasts on it would mean nothing.")
    return OpenRecording(path, plan, entry, recording, quality)
