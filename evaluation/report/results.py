"""Gather from the store all that the report shows."""

from dataclasses import dataclass

import pandas as pd

from scanpath3d.evaluation.experiment import HEURISTICS, ZERO_SHOT, Experiment
from scanpath3d.evaluation.scores import Forecasts, object_scores, score_windows
from scanpath3d.evaluation.summary import summarise
from scanpath3d.model.inference.forecast_table import from_table
from scanpath3d.pipeline.gaze_points.scene import read_scene
from scanpath3d.pipeline.recordings.stage import RECORDINGS
from scanpath3d.pipeline.windows.load import load_split
from scanpath3d.pipeline.windows.tracks import Windows


@dataclass(frozen=True)
class Results:
    plan: Experiment
    windows: Windows
    forecasts: list[Forecasts]
    scores: pd.DataFrame  # a row per method, space, seed and window
    metrics: pd.DataFrame  # a row per method and space

    @property
    def scenes(self) -> set[str | None]:
        return {
            read.scene for name, read in self.plan.summaries(RECORDINGS.step).items() if name in self.plan.sequences
        }

    @property
    def is_adt(self) -> bool:
        return self.plan.settings.source.is_adt(self.scenes)

    @property
    def comparable(self) -> bool:
        """May the paper's figures stand beside these?"""
        settings, sizes = self.plan.settings, (self.windows.observed, self.windows.future)
        return self.is_adt and self.scenes == {"Apartment"} and sizes == (10, 10) and settings.report.split == "test"

    @property
    def data(self) -> str:
        """A plain statement of where the figures come from."""
        return self.plan.settings.source.title(self.scenes)

    def inputs(self, method: str) -> str:
        if method in self.plan.specs:
            return self.plan.specs[method].inputs(self.windows.observed)
        known = HEURISTICS | {ZERO_SHOT: "observed fixations, last frame; in 3D also the twin's true depth"}
        return known.get(method, "external: not known")

    def not_run(self, space: str) -> str | None:
        """Why the zero-shot row is empty, in a report that has TPP-Gaze's rows."""
        if ((self.metrics["method"] == ZERO_SHOT) & (self.metrics["space"] == space)).any():
            return None
        if self.plan.zero_shot:
            return "lifting to 3D needs the twin's models: set source.models or source.model_links"
        if any(spec.network == "tppgaze" for spec in self.plan.specs.values()):
            return "it needs the authors' released weights: set report.tppgaze_checkpoint"
        return None


def gather(plan: Experiment) -> Results:
    windows = load_split(plan, plan.settings.report.split)
    forecasts = [
        Forecasts(method, int(seed), from_table(rows, windows.future))
        for method in plan.methods
        for seed, rows in pd.read_parquet(plan.store.predictions(method)).groupby("seed", sort=False)
    ]
    scores, entries = score_windows(windows, forecasts), [plan.sequences[name] for name in windows.names]
    if all(entry.has_objects for entry in entries):
        named = [
            object_scores(windows, rows, read_scene(entries[number].path), forecasts)
            for number, rows in windows.tracks.by_sequence(windows.last)
        ]
        scores = scores.merge(pd.concat(named), how="left")
    scores.insert(2, "group", scores["sequence"].map(plan.selection.groups))
    return Results(plan, windows, forecasts, scores, summarise(scores))
