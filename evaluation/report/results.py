"""Gather from the store all that the report shows."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from scanpath3d.evaluation.by_time.scores import score_by_time
from scanpath3d.evaluation.experiment import BY_TIME_BASELINES, HEURISTICS, ZERO_SHOT, Experiment
from scanpath3d.evaluation.metrics import DIRECTIONS, POINTS, Scoring
from scanpath3d.evaluation.report.colours import method_colours
from scanpath3d.evaluation.scores import Forecasts, object_scores, score_windows
from scanpath3d.evaluation.summary import paired_differences, summarise, summarise_by_time
from scanpath3d.model.inference.forecast_table import from_table
from scanpath3d.model.networks.horizon.spec import horizon_specs
from scanpath3d.pipeline.gaze_points.scene import read_scene
from scanpath3d.pipeline.gaze_points.stage import is_direction_only
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.recordings.stage import RECORDINGS
from scanpath3d.pipeline.windows.load import load_split
from scanpath3d.pipeline.windows.tracks import Windows

_FEATURED = 3


@dataclass(frozen=True)
class Results:
    plan: Experiment
    scoring: Scoring
    windows: Windows
    forecasts: list[Forecasts]
    scores: pd.DataFrame  # a row per method, space, seed and window
    metrics: pd.DataFrame  # a row per method and space
    differences: pd.DataFrame  # a row per space, method and reference
    by_time: pd.DataFrame  # a row per method and time ahead; empty unless a model forecasts by time

    @cached_property
    def scenes(self) -> set[str | None]:
        summaries = self.plan.summaries(RECORDINGS.step)
        return {summaries[name].scene for name in self.plan.sequences}

    @property
    def is_adt(self) -> bool:
        return self.plan.settings.source.is_adt(self.scenes)

    @property
    def comparable(self) -> bool:
        """May the paper's figures stand beside these?"""
        same_data = self.is_adt and self.scenes == {"Apartment"} and self.scoring.has_depth
        same_windows = self.windows.observed == self.windows.future == 10
        return same_data and same_windows and self.plan.settings.report.split == "test"

    @property
    def data(self) -> str:
        """A plain statement of where the figures come from."""
        return self.plan.settings.source.title(self.scenes)

    @property
    def sample(self) -> str:
        """What the scores are means over."""
        if self.plan.pools_folds:
            return f"{len(self.windows):,} test windows, pooled over {len(self.plan.folds)} folds"
        return f"{len(self.windows):,} {self.plan.settings.report.split} windows"

    @property
    def groups(self) -> int:
        """How many people, events or sequences the windows come from."""
        return int(self.scores["group"].nunique())

    def in_space(self, space: str) -> pd.DataFrame:
        """Rows of `metrics`, indexed by method."""
        return self.metrics[self.metrics["space"] == space].set_index("method", drop=False)

    @cached_property
    def ranked(self) -> list[str]:
        """The methods that forecast in 3D, the best first."""
        return list(self.in_space("3d")[self.scoring.ranking.name].sort_values(kind="stable").index)

    @cached_property
    def featured(self) -> list[str]:
        """The few that are drawn together: the best method, the best models, and `last_point`."""
        models = [method for method in self.ranked if method not in HEURISTICS]
        return list(dict.fromkeys([self.ranked[0], *models[:_FEATURED], "last_point"]))

    @cached_property
    def first_seeds(self) -> dict[str, Forecasts]:
        """Of the methods that forecast in 3D."""
        first: dict[str, Forecasts] = {}
        for item in self.forecasts:
            if "path" in item.outputs:
                first.setdefault(item.method, item)
        return first

    def first_seed_errors(self, method: str) -> Array:
        """`[windows]`, by the ranking metric."""
        scores = self.scores
        is_first_seed = (scores["method"] == method) & (scores["seed"] == self.first_seeds[method].seed)
        errors: Array = scores.loc[is_first_seed & (scores["space"] == "3d"), self.scoring.ranking.name].to_numpy()
        return errors

    @property
    def by_time_models(self) -> list[str]:
        return list(horizon_specs(self.plan))

    @cached_property
    def colours(self) -> dict[str, str]:
        """Each method's, in every figure and view."""
        models = [method for method in self.plan.methods if method not in HEURISTICS]
        return method_colours([*models, *self.by_time_models], [*HEURISTICS, *BY_TIME_BASELINES])

    def not_run(self, space: str) -> str | None:
        """Why the zero-shot row is empty, in a report that should have it."""
        if ZERO_SHOT in self.in_space(space).index:
            return None
        if self.plan.zero_shot:
            return "lifting to 3D needs the twin's models: set source.models or source.model_links"
        if any(spec.has_released_weights for spec in self.plan.specs.values()):
            return "it needs the authors' released weights: set report.tppgaze_checkpoint"
        return None


def _read_forecasts(plan: Experiment, windows: Windows) -> list[Forecasts]:
    """In the order of `windows`. A table's own order is that of the folds, or of the source when it was made."""
    forecasts = []
    for method in plan.methods:
        table = pd.read_parquet(plan.store.predictions(method))
        for seed, rows in table.groupby("seed", sort=False):
            in_order = windows.keys.merge(rows, how="left")
            forecasts.append(Forecasts(method, int(seed), from_table(in_order, windows.future)))
    return forecasts


def gather(plan: Experiment) -> Results:
    scoring = DIRECTIONS if is_direction_only(plan) else POINTS
    windows = load_split(plan, plan.settings.report.split)
    forecasts = _read_forecasts(plan, windows)
    scores = score_windows(scoring, windows, forecasts)

    entries = [plan.sequences[name] for name in windows.names]
    if scoring.has_depth and all(entry.has_objects for entry in entries):
        by_sequence = [
            object_scores(windows, rows, read_scene(entries[number].path), forecasts)
            for number, rows in windows.tracks.by_sequence(windows.last)
        ]
        scores = scores.merge(pd.concat(by_sequence), how="left")

    groups = plan.selection.groups
    scores.insert(2, "group", scores["sequence"].map(groups))
    by_time = score_by_time(plan)
    return Results(
        plan,
        scoring,
        windows,
        forecasts,
        scores,
        metrics=summarise(scoring, scores),
        differences=paired_differences(scoring, scores),
        by_time=summarise_by_time(by_time.assign(group=by_time["sequence"].map(groups))),
    )
