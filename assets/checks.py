"""Asset checks. Each is named after the fact that it asserts, and lists those that offend against it."""

from collections.abc import Callable
from dataclasses import dataclass

import dagster as dg

from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.evaluation.report.stage import EVAL_REPORT
from scanpath3d.pipeline.engine.log import log
from scanpath3d.pipeline.errors import some_of
from scanpath3d.pipeline.fixations.stage import FIXATIONS
from scanpath3d.pipeline.gaze_points.stage import GAZE_POINTS
from scanpath3d.pipeline.recordings.splits import parted

MIN_VALID_SHARE = 0.8


@dataclass(frozen=True)
class Check:
    asset: str
    name: str
    description: str
    offenders: Callable[[Experiment], list[str]]
    stops_the_run: bool = True

    @property
    def spec(self) -> dg.AssetCheckSpec:
        return dg.AssetCheckSpec(self.name, asset=self.asset, description=self.description, blocking=self.stops_the_run)

    def evaluate(self, plan: Experiment) -> dg.AssetCheckResult:
        offenders = self.offenders(plan)
        complaint = f"Check not met: {self.description} See {some_of(offenders)}." if offenders else None
        if complaint and not self.stops_the_run:
            log.warning(complaint)
        return dg.AssetCheckResult(
            check_name=self.name,
            passed=not offenders,
            severity=dg.AssetCheckSeverity.ERROR if self.stops_the_run else dg.AssetCheckSeverity.WARN,
            description=complaint,
            metadata={"offenders": offenders},
        )


def _gaze_not_finite(plan: Experiment) -> list[str]:
    return [name for name, points in plan.summaries(GAZE_POINTS.step).items() if not points.finite]


def _too_little_gaze(plan: Experiment) -> list[str]:
    summaries = plan.summaries(GAZE_POINTS.step)
    return [name for name, points in summaries.items() if points.valid < MIN_VALID_SHARE * points.samples]


def _fixations_not_finite(plan: Experiment) -> list[str]:
    return [name for name, fixations in plan.summaries(FIXATIONS.step).items() if not fixations.finite]


def _groups_in_two_splits(plan: Experiment) -> list[str]:
    return [
        f"{first} ({fold.splits[first]}) with {second} ({fold.splits[second]})"
        for fold in plan.folds
        for first, second in parted(plan.selection.groups, fold.splits)
    ]


def _scores_not_finite(plan: Experiment) -> list[str]:
    return [name for name, report in plan.summaries(EVAL_REPORT.step).items() if not report.finite]


CHECKS = [
    Check("gaze_points", "values_are_finite", "Every valid gaze point is finite.", _gaze_not_finite),
    Check(
        "gaze_points",
        "enough_gaze_is_valid",
        f"At least {MIN_VALID_SHARE:.0%} of each sequence's samples have a gaze point.",
        _too_little_gaze,
        stops_the_run=False,
    ),
    Check("fixations", "values_are_finite", "Every stored value is finite.", _fixations_not_finite),
    Check(
        "windows",
        "splits_are_disjoint",
        "No person or event has recordings in two splits; a split file must keep each in one.",
        _groups_in_two_splits,
    ),
    Check("eval_report", "values_are_finite", "Distances are finite, and DTW is at most EUC.", _scores_not_finite),
]


def checks_of(asset: str) -> list[Check]:
    return [check for check in CHECKS if check.asset == asset]
