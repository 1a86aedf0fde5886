"""Every score of a forecast, each in one place. `docs/metrics.md` has the details.

A new entry in `METRICS` is computed, stored, summarised, shown and defined in the report. This module imports no
numerical library, so that Dagster's definitions can read the names: the functions work on `pairs.Pairs`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, cast

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from scanpath3d.evaluation.pairs import Pairs
    from scanpath3d.pipeline.geometry import Array

METRES = "m"
DEGREES = "degrees"
SHARE = "share"  # from 0 to 1


@dataclass(frozen=True)
class Quantity:
    """A column of results, and all that a reader must be told about it."""

    name: str
    heading: str
    unit: str = ""
    definition: str = ""
    better: Literal["lower", "higher"] | None = None
    signed: bool = False  # a difference, which may be negative

    @property
    def columns(self) -> list[str]:
        """Those of its mean, and of the low and high ends of its interval."""
        return [self.name, f"{self.name}_low", f"{self.name}_high"]

    @property
    def description(self) -> str:
        unit = f"Unit: {self.unit}." if self.unit else ""
        better = f"{self.better.capitalize()} is better." if self.better else ""
        return " ".join(filter(None, [self.definition, unit, better]))


@dataclass(frozen=True, kw_only=True)
class Metric(Quantity):
    # The report's table that shows it. "paths" is Tables 1 and 3, and what `score` returns.
    table: Literal["paths", "axes", "angle", "uncertainty"]
    function: Callable[["Pairs"], "Array | None"]  # gives `[pairs]`, or None where the method lacks what it needs
    # For gaze with no distance: it is left out, is computed from angles as `<name>_deg`, or stays as it is.
    without_depth: Literal["left out", "in degrees", "the same"] = "left out"
    better: Literal["lower", "higher"] | None = "lower"


def _eyenalysis(pairs: "Pairs") -> "Array":
    to_forecast = pairs.distance.min(axis=0).sum(axis=0)
    to_truth = pairs.distance.min(axis=1).sum(axis=0)
    return cast("Array", (to_forecast + to_truth) / pairs.longer)


def _time_delay(pairs: "Pairs") -> "Array":
    if pairs.shorter < 2:
        return pairs.undefined
    squared = pairs.distance**2
    nearest = (squared[:-1, :-1] + squared[1:, 1:]).min(axis=0) ** 0.5
    return cast("Array", nearest.mean(axis=0) / 2)


def _energy(pairs: "Pairs") -> "Array":
    expected_error: Array = (pairs.probabilities * pairs.alternative_errors).sum(axis=0)
    return expected_error - pairs.expected_separation / 2


def _coverage(pairs: "Pairs") -> "Array | None":
    if pairs.radii is None:
        return None
    inside = ((pairs.offsets / pairs.radii) ** 2).sum(axis=0) <= 1
    return cast("Array", inside.mean(axis=0))


def _region_radius(pairs: "Pairs") -> "Array | None":
    if pairs.radii is None:
        return None
    radius = pairs.radii.prod(axis=0) ** (1 / 3)
    return cast("Array", radius.mean(axis=0))


_METRICS = [
    Metric(
        "dtw",
        "DTW",
        METRES,
        "Dynamic time warping: the mean distance between the paths under their best alignment in order.",
        table="paths",
        function=lambda pairs: pairs.least_sum / pairs.longer,
        without_depth="in degrees",
    ),
    Metric(
        "euc",
        "EUC",
        METRES,
        "Euclidean error: the mean distance from each forecast fixation to the true one of the same step.",
        table="paths",
        function=lambda pairs: pairs.errors.mean(axis=0),
    ),
    Metric(
        "fre",
        "FRE",
        METRES,
        "Fréchet distance: the largest distance between the paths, under the alignment that keeps it smallest.",
        table="paths",
        function=lambda pairs: pairs.least_maximum,
        without_depth="in degrees",
    ),
    Metric(
        "eye",
        "EYE",
        METRES,
        "Eyenalysis: the mean distance from a fixation to the nearest of the other path, with both ways added.",
        table="paths",
        function=_eyenalysis,
        without_depth="in degrees",
    ),
    Metric(
        "tde",
        "TDE",
        METRES,
        "Time-delay embedding: the mean distance from two consecutive true fixations to the nearest two forecast ones.",
        table="paths",
        function=_time_delay,
        without_depth="in degrees",
    ),
    Metric(
        "mm_shape",
        "Sh",
        METRES,
        "MultiMatch shape: the median length of the vector difference between aligned saccades.",
        table="paths",
        function=lambda pairs: pairs.saccades.shape(),
    ),
    Metric(
        "mm_direction",
        "Dir",
        "rad",
        "MultiMatch direction: the median angle between aligned saccades.",
        table="paths",
        function=lambda pairs: pairs.saccades.direction(),
    ),
    Metric(
        "mm_length",
        "Len",
        METRES,
        "MultiMatch length: the median difference in length between aligned saccades.",
        table="paths",
        function=lambda pairs: pairs.saccades.length(),
    ),
    Metric(
        "mm_position",
        "Pos",
        METRES,
        "MultiMatch position: the median distance between the fixations where aligned saccades start.",
        table="paths",
        function=lambda pairs: pairs.saccades.position(),
    ),
    Metric(
        "mm_duration",
        "Dur",
        SHARE,
        "MultiMatch duration: the median difference in duration between aligned fixations, over the longer of the two.",
        table="paths",
        function=lambda pairs: pairs.saccades.duration(),
        without_depth="the same",
    ),
    Metric(
        "euc_xy",
        "X-Y plane",
        METRES,
        "The mean error across the view of the last observed head pose.",
        table="axes",
        function=lambda pairs: ((pairs.offsets[:2] ** 2).sum(axis=0) ** 0.5).mean(axis=0),
    ),
    Metric(
        "euc_z",
        "Z",
        METRES,
        "The mean error in depth, along the forward axis of the last observed head pose.",
        table="axes",
        function=lambda pairs: abs(pairs.offsets[2]).mean(axis=0),
    ),
    Metric(
        "angle_deg",
        "Angle",
        DEGREES,
        "The mean angle from each forecast fixation to the true one of its step, seen from the last observed head.",
        table="angle",
        function=lambda pairs: pairs.in_degrees.errors.mean(axis=0),
        without_depth="the same",
    ),
    Metric(
        "best_of_k",
        "Best of K",
        METRES,
        "The mean error of the best of the K alternative paths that a method offers. With a single path, K is 1.",
        table="uncertainty",
        function=lambda pairs: pairs.alternative_errors.min(axis=0),
        without_depth="in degrees",
    ),
    Metric(
        "energy",
        "Energy score",
        METRES,
        "The expected error of an alternative path, less half the expected distance between two alternatives.",
        table="uncertainty",
        function=_energy,
        without_depth="in degrees",
    ),
    Metric(
        "coverage",
        "Coverage",
        SHARE,
        "The share of true fixations inside the forecast region. The closer to the stated coverage, the better.",
        table="uncertainty",
        function=_coverage,
        better=None,
    ),
    Metric(
        "radius_m",
        "Mean radius",
        METRES,
        "The mean radius of a ball with the forecast region's volume. Compare it only at equal coverage.",
        table="uncertainty",
        function=_region_radius,
    ),
]


def _in_degrees(metric: Metric) -> Metric:
    def by_angle(pairs: "Pairs") -> "Array | None":
        return metric.function(pairs.in_degrees)

    return replace(metric, name=f"{metric.name}_deg", unit=DEGREES, function=by_angle)


def _in_image_lengths(metric: Metric) -> Metric:
    return replace(metric, unit="image lengths") if metric.unit == METRES else metric


METRICS = {metric.name: metric for metric in _METRICS}
PAPER_METRICS = [metric.name for metric in _METRICS if metric.table == "paths"]
_WITHOUT_DEPTH = [
    _in_degrees(metric) if metric.without_depth == "in degrees" else metric
    for metric in _METRICS
    if metric.without_depth != "left out"
]


@dataclass(frozen=True)
class Scoring:
    """The metrics that suit one kind of gaze."""

    metrics: list[Metric]
    ranking: Metric  # methods are ranked and compared by it

    @property
    def has_depth(self) -> bool:
        return self.ranking.unit != DEGREES

    def in_space(self, space: str) -> "Scoring":
        return IMAGE if space == "2d" else self

    def in_table(self, table: str) -> list[Metric]:
        metrics = [metric for metric in self.metrics if metric.table == table]
        return [self.ranking, *metrics] if table == "paths" and self.ranking not in metrics else metrics

    @property
    def distances(self) -> list[Metric]:
        """The main results: all in the unit of `ranking`, and without MultiMatch."""
        return [metric for metric in self.in_table("paths") if not metric.name.startswith("mm_")]

    def steps(self, count: int) -> list[Quantity]:
        """The error at each step ahead."""
        suffix = "" if self.has_depth else "_deg"
        return [
            Quantity(f"step_{number}{suffix}", f"Step {number}", self.ranking.unit, better="lower")
            for number in range(1, count + 1)
        ]

    @property
    def ratio(self) -> Quantity:
        definition = f"The method's {self.ranking.heading} over that of last_point."
        return Quantity(f"{self.ranking.name}_ratio", "Ratio to last_point", "", definition, "lower")

    def difference(self, reference: str) -> Quantity:
        ranking = self.ranking
        definition = f"The method's {ranking.heading} less that of {reference}, on the same windows."
        name = f"{ranking.name}_minus_{reference}"
        return Quantity(name, f"{ranking.heading} less {reference}'s", ranking.unit, definition, "lower", signed=True)

    @property
    def seed_spread(self) -> Quantity:
        ranking = self.ranking
        definition = f"The standard deviation of {ranking.heading} over the seeds. Every other figure is their mean."
        return Quantity(f"{ranking.name}_seed_sd", "SD over seeds", ranking.unit, definition)


POINTS = Scoring(_METRICS, METRICS["euc"])
DIRECTIONS = Scoring(_WITHOUT_DEPTH, METRICS["angle_deg"])  # for gaze with no distance
_IN_IMAGE = {name: _in_image_lengths(METRICS[name]) for name in [*PAPER_METRICS, "euc_xy"]}
IMAGE = Scoring(list(_IN_IMAGE.values()), _IN_IMAGE["euc"])  # for paths in the canonical image
OBJECT_ACCURACY = Quantity(
    "object_accuracy",
    "Right object",
    SHARE,
    "The share of steps at which the object nearest the forecast is the one nearest the true fixation.",
    "higher",
)
BY_TIME_ERROR = Quantity("error_deg", "Error", DEGREES, better="lower")  # of a forecast by time
REPORTED: list[Quantity] = [*_METRICS, POINTS.ratio]  # the main columns of `metrics.parquet`, for gaze with a distance


def score(pred: "ArrayLike", truth: "ArrayLike") -> dict[str, "Array"]:
    """`[batch, n, 4]` and `[batch, m, 4]` of x, y, z (metres) and duration (seconds) -> a `[batch]` per metric.

    Lower is better, and an undefined value is NaN.
    """
    import numpy as np

    from scanpath3d.evaluation.pairs import evaluate

    forecasts = np.asarray(pred, np.float64)
    truths = np.asarray(truth, np.float64)
    are_paths = all(paths.ndim == 3 and paths.shape[1] > 0 and paths.shape[2] == 4 for paths in (forecasts, truths))
    if not are_paths or len(forecasts) != len(truths):
        given = f"{forecasts.shape} and {truths.shape}"
        raise ValueError(f"score takes [batch, n, 4] and [batch, m, 4] with n and m above 0, not {given}")
    functions = {name: METRICS[name].function for name in PAPER_METRICS}
    return evaluate(functions, forecast=forecasts, truth=truths)
