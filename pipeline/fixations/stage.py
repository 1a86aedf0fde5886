"""The `fixations` stage: group gaze samples into fixations, at a threshold that is given or picked from the data."""

from collections.abc import Iterator
from functools import partial

from scanpath3d.pipeline.engine.files import digest, write_json
from scanpath3d.pipeline.engine.jobs import Job, Stage, Step, Summary
from scanpath3d.pipeline.gaze_points.stage import GAZE_POINTS
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.recordings.stage import RECORDINGS
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store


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


def _pick_threshold(settings: Settings, names: list[str], rules: str, scratch: Store) -> ThresholdSummary:
    from scanpath3d.pipeline.fixations.threshold import pick_threshold

    mean_duration_s = settings.fixations.mean_duration_s
    assert mean_duration_s
    picked = pick_threshold(settings, names, mean_duration_s)
    summary = ThresholdSummary(threshold_m=picked, mean_duration_s=mean_duration_s, sequences=names, rules=rules)
    write_json(scratch.threshold(), summary.model_dump(exclude={"rules"}))
    return summary


def _threshold_jobs(plan: Plan) -> Iterator[Job[ThresholdSummary]]:
    settings = plan.settings
    if settings.fixations.mean_duration_s is None:
        return
    options = settings.fixations.model_dump(include={"threshold_m", "mean_duration_s", "rate_hz", "max_gap_periods"})
    rules = digest(options, settings.intersection.method, settings.source.options())
    training = plan.in_split("train")
    # A picked threshold outlives excluded or replaced sequences: a new one would redo every other sequence too.
    if receipt := plan.store.intact(THRESHOLD.name, "threshold"):
        earlier = ThresholdSummary.model_validate(receipt.info)
        if earlier.rules == rules and set(training) <= set(earlier.sequences):
            training = earlier.sequences
    work = partial(_pick_threshold, settings, training, rules)
    yield THRESHOLD.job("threshold", [training, rules], [plan.store.threshold()], work)


def threshold_m(plan: Plan) -> float | None:
    """None while it has yet to be picked from the training sequences."""
    if plan.settings.fixations.mean_duration_s is None:
        return plan.settings.fixations.threshold_m
    picked = plan.summaries(THRESHOLD).get("threshold")
    return picked.threshold_m if picked else None


def detect_in_sequence(settings: Settings, name: str, threshold: float | None, scratch: Store) -> FixationsSummary:
    import numpy as np

    from scanpath3d.pipeline.fixations.detect import Rule, find_fixations, thinned
    from scanpath3d.pipeline.parquet import read_parquet, write_parquet
    from scanpath3d.pipeline.recordings.recording import load_setup

    assert threshold is not None
    store = Store(settings.store)
    rule = Rule.for_source(settings.fixations, threshold, load_setup(store.recording(name)).rate_hz)
    fixations = find_fixations(thinned(read_parquet(store.gaze_points(name)), rule), rule)
    write_parquet(fixations, scratch.fixations(name))
    return FixationsSummary(
        fixations=len(fixations),
        seconds=float(fixations["duration_s"].sum()),
        rate_hz=rule.rate_hz,
        finite=bool(np.isfinite(fixations.to_numpy(float)).all()),
    )


def _jobs(plan: Plan) -> Iterator[Job[FixationsSummary]]:
    threshold, options = threshold_m(plan), plan.settings.fixations
    rule = [threshold, options.rate_hz, options.max_gap_periods]
    for name, points in plan.fingerprints(GAZE_POINTS.step).items():
        work = partial(detect_in_sequence, plan.settings, name, threshold)
        yield FIXATIONS.step.job(name, [points, rule], [plan.store.fixations(name)], work)


THRESHOLD: Step[ThresholdSummary] = Step("threshold", ThresholdSummary, _threshold_jobs, stops_stage=True)
FIXATIONS: Stage[FixationsSummary] = Stage(
    Step("fixations", FixationsSummary, _jobs),
    inputs=(RECORDINGS, GAZE_POINTS),
    settings=("fixations",),
    preparation=lambda plan: [THRESHOLD],
)
