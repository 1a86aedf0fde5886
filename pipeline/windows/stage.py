"""The `windows` stage: runs of observed and future fixations, by split."""

from collections.abc import Iterator
from functools import partial

from scanpath3d.pipeline.engine.jobs import Job, Stage, Step, Summary
from scanpath3d.pipeline.fixations.stage import FIXATIONS, common_rate_hz
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.recordings.download.frame_times import format_1_frameless, sequences_with_frame_gaps
from scanpath3d.pipeline.recordings.splits import SPLITS
from scanpath3d.pipeline.recordings.stage import RECORDINGS
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store


class WindowsSummary(Summary):
    train: int
    val: int
    test: int
    without_frames: int  # windows left out, since a fixation that they observe has no recent frame
    rate_hz: float

    def counts(self) -> dict[str, int]:
        return {"train": self.train, "val": self.val, "test": self.test, "without frames": self.without_frames}


def write_windows(settings: Settings, splits: dict[str, str], rate_hz: float, scratch: Store) -> WindowsSummary:
    from scanpath3d.pipeline.windows.cut import cut_windows

    windows, without_frames = cut_windows(settings, splits)
    windows.to_parquet(scratch.windows())
    counts = {split: int((windows["split"] == split).sum()) for split in SPLITS}
    return WindowsSummary(**counts, without_frames=without_frames, rate_hz=rate_hz)


def _jobs(plan: Plan) -> Iterator[Job[WindowsSummary]]:
    inputs: list[object] = [plan.fingerprints(FIXATIONS.step), plan.splits, plan.settings.windows.model_dump()]
    if with_gaps := sequences_with_frame_gaps(plan):
        inputs.append(with_gaps)
    work = partial(write_windows, plan.settings, plan.splits, common_rate_hz(plan))
    yield WINDOWS.step.job("windows", inputs, [plan.store.windows()], work)


def windows_summary(plan: Plan) -> WindowsSummary:
    """Once the stage is done."""
    return plan.summaries(WINDOWS.step)["windows"]


def training_inputs(plan: Plan) -> list[object]:
    """What stands for the training and validation windows in a model's fingerprint. Test sequences play no part."""
    splits = {name: split for name, split in plan.splits.items() if split != "test"}
    fixations = plan.fingerprints(FIXATIONS.step)
    frameless = [format_1_frameless(plan, name) for name in splits]
    return [
        splits,
        [fixations[name] for name in splits],
        frameless,
        plan.settings.windows.model_dump(),
        WINDOWS.step.version,
    ]


def _warn_of_narrowing(plan: Plan) -> Iterator[str]:
    if "windows" not in plan.summaries(WINDOWS.step):  # only a fold's are done
        return
    file = plan.store.windows()
    counts = windows_summary(plan).counts()
    needed = ["test"] if plan.pools_folds else SPLITS
    empty = " or ".join(split for split in needed if not counts[split])
    listed = len(plan.selection.listed)
    found = len(plan.selection.found)
    if plan.settings.source.sequences is not None and listed < found:
        lacking = f", and has no {empty} window" if empty else ""
        yield f"source.sequences chooses {listed} of {found} recordings: {file} lists only theirs{lacking}."
    elif empty:
        yield f"{file} has no {empty} window."


WINDOWS: Stage[WindowsSummary] = Stage(
    Step("windows", WindowsSummary, _jobs, warnings=_warn_of_narrowing),
    inputs=(RECORDINGS, FIXATIONS),
    settings=("windows", "split"),
)
