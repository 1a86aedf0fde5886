"""The `fixations` stage: group gaze samples into fixations, at a threshold that is given or picked from the data."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from scanpath3d.pipeline.engine.files import digest, write_json
from scanpath3d.pipeline.engine.jobs import Job, Stage, Step, Summary
from scanpath3d.pipeline.errors import some_of
from scanpath3d.pipeline.fixations.rate import working_rate_hz
from scanpath3d.pipeline.gaze_points.stage import GAZE_POINTS, intersection_of
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.recordings.stage import QUALITY, RECORDINGS
from scanpath3d.pipeline.settings import Fixations
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.pipeline.fixations.detect import Rule


class ThresholdSummary(Summary):
    threshold_m: float
    mean_duration_s: float
    sequences: list[str]  # that it was picked from
    rules: str  # a fingerprint of the settings that it was picked under


class FixationsSummary(Summary):
    fixations: int
    seconds: float
    rate_hz: float
    finite: bool

    def counts(self) -> dict[str, int]:
        return {"fixations": self.fixations}


def _own_rates_hz(plan: Plan) -> dict[str, float]:
    """Sequence -> the rate that it would be thinned to on its own."""
    wanted_hz = plan.settings.fixations.rate_hz
    checked = plan.summaries(QUALITY)
    return {name: working_rate_hz(wanted_hz, checked[name].rate_hz) for name in plan.sequences if name in checked}


def common_rate_hz(plan: Plan) -> float:
    """One model needs one rate, so all sequences are thinned to that of the slowest."""
    return min(_own_rates_hz(plan).values(), default=plan.settings.fixations.rate_hz)


def rule_at(plan: Plan, threshold: float) -> "Rule":
    """The plan's rule, with this threshold in metres."""
    from scanpath3d.pipeline.fixations.detect import Rule

    distance_m = intersection_of(plan).fixed_distance_m
    return Rule.from_settings(plan.settings.fixations, threshold, common_rate_hz(plan), distance_m)


def _pick_threshold(plan: Plan, names: list[str], rules: str, scratch: Store) -> ThresholdSummary:
    from scanpath3d.pipeline.fixations.threshold import pick_threshold

    mean_duration_s = plan.settings.fixations.mean_duration_s
    assert mean_duration_s
    picked = pick_threshold(plan, names, mean_duration_s)
    summary = ThresholdSummary(threshold_m=picked, mean_duration_s=mean_duration_s, sequences=names, rules=rules)
    write_json(scratch.threshold(), summary.model_dump(exclude={"rules"}))
    return summary


def _threshold_jobs(plan: Plan) -> Iterator[Job[ThresholdSummary]]:
    settings = plan.settings
    if settings.fixations.target_duration_s is None:
        return
    options = settings.fixations.model_dump(include={"threshold_m", "mean_duration_s", "rate_hz", "max_gap_periods"})
    if distance_m := intersection_of(plan).fixed_distance_m:
        options["distance_m"] = distance_m
    if len(set(_own_rates_hz(plan).values())) > 1:
        options["rate_hz"] = common_rate_hz(plan)
    rules = digest(options, intersection_of(plan).method, settings.source.options())
    training = plan.in_split("train")
    # A picked threshold outlives excluded or replaced sequences: a new one would redo every other sequence too.
    if receipt := plan.store.intact(THRESHOLD.name, "threshold"):
        earlier = ThresholdSummary.model_validate(receipt.info)
        now_held_out = any(plan.splits.get(name, "train") != "train" for name in earlier.sequences)
        if earlier.rules == rules and set(training) <= set(earlier.sequences) and not now_held_out:
            training = earlier.sequences
    work = partial(_pick_threshold, plan, training, rules)
    yield THRESHOLD.job("threshold", [training, rules], [plan.store.threshold()], work)


def threshold_m(plan: Plan) -> float | None:
    """None while it has yet to be picked from the training sequences."""
    if plan.settings.fixations.target_duration_s is None:
        return plan.settings.fixations.threshold_m
    picked = plan.summaries(THRESHOLD).get("threshold")
    return picked.threshold_m if picked else None


def detect_in_sequence(
    points_file: Path,
    name: str,
    options: Fixations,
    threshold: float | None,
    rate_hz: float,
    distance_m: float | None,
    scratch: Store,
) -> FixationsSummary:
    import numpy as np

    from scanpath3d.pipeline.fixations.detect import Rule, detect_fixations, read_samples
    from scanpath3d.pipeline.parquet import write_parquet

    assert threshold is not None
    rule = Rule.from_settings(options, threshold, rate_hz, distance_m)
    fixations = detect_fixations(read_samples(points_file, rule), rule)
    write_parquet(fixations, scratch.fixations(name))
    return FixationsSummary(
        fixations=len(fixations),
        seconds=float(fixations["duration_s"].sum()),
        rate_hz=rule.rate_hz,
        finite=bool(np.isfinite(fixations.to_numpy(float)).all()),
    )


def _rule_inputs(options: Fixations, threshold: float | None) -> list[object]:
    """What stands for the rule in a fingerprint. An option that has no effect is not in it."""
    ivt = ["ivt", options.ivt_velocity_deg_s, options.ivt_min_duration_s]
    inputs: list[object] = [ivt if options.method == "ivt" else threshold, options.rate_hz, options.max_gap_periods]
    return [*inputs, options.max_blink_s] if options.max_blink_s else inputs


def _jobs(plan: Plan) -> Iterator[Job[FixationsSummary]]:
    options = plan.settings.fixations
    threshold = threshold_m(plan)
    rate_hz = common_rate_hz(plan)
    own_rates_hz = _own_rates_hz(plan)
    distance_m = intersection_of(plan).fixed_distance_m
    for name, points in plan.fingerprints(GAZE_POINTS.step).items():
        inputs: list[object] = [points, _rule_inputs(options, threshold)]
        if own_rates_hz.get(name, rate_hz) != rate_hz:
            inputs.append(rate_hz)
        work = partial(detect_in_sequence, plan.store.gaze_points(name), name, options, threshold, rate_hz, distance_m)
        yield FIXATIONS.step.job(name, inputs, [plan.store.fixations(name)], work)


def _warn_of_mixed_rates(plan: Plan) -> Iterator[str]:
    rates_hz = _own_rates_hz(plan)
    lowest_hz = common_rate_hz(plan)
    slowest = [name for name, rate_hz in rates_hz.items() if rate_hz == lowest_hz]
    if len(slowest) < len(rates_hz):
        yield (
            f"All recordings are thinned to {lowest_hz:g} samples a second, which is all that the slowest have: "
            f"{some_of(slowest)}. To keep a higher rate, add those to source.exclude."
        )


THRESHOLD: Step[ThresholdSummary] = Step("threshold", ThresholdSummary, _threshold_jobs, stops_stage=True)
FIXATIONS: Stage[FixationsSummary] = Stage(
    Step("fixations", FixationsSummary, _jobs, warnings=_warn_of_mixed_rates),
    inputs=(RECORDINGS, GAZE_POINTS),
    settings=("fixations",),
    preparation=lambda plan: [THRESHOLD],
)
