"""`scanpath3d status` and `scanpath3d thresholds`: look at a store."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any, get_args

from scanpath3d.assets.text import listed, plain
from scanpath3d.evaluation.chain import STAGES
from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.pipeline.engine.jobs import Job, Stage
from scanpath3d.pipeline.engine.log import progress
from scanpath3d.pipeline.engine.planner import State
from scanpath3d.pipeline.engine.readiness import require
from scanpath3d.pipeline.errors import gigabytes
from scanpath3d.pipeline.gaze_points.stage import GAZE_POINTS
from scanpath3d.pipeline.recordings.stage import RECORDINGS
from scanpath3d.pipeline.settings import Settings

_PAPER_MEAN_FIXATION_S = 0.14


def units(plan: Experiment, stage: Stage[Any]) -> list[dict[str, str]]:
    """A row for each job of a stage. Those of its other steps are listed only where they have gone wrong."""
    rows = []
    for step in stage.steps(plan):
        summaries = plan.summaries(step)
        for name, job in plan.jobs(step).items():
            cause = plan.cause(job)
            if step is stage.step or cause:
                label = name if step is stage.step else f"{name} ({step.name})"
                counts = listed(summaries[name].counts()) if name in summaries else ""
                cause = cause or plan.left_out.get(name, "")
                rows.append({"unit": label, "state": plan.state(job), "counts": counts, "cause": cause})
    return rows


def _every_job(plan: Experiment) -> list[Job[Any]]:
    return plan.all_jobs(plan.steps(STAGES.values()))


def _verify(plan: Experiment) -> str:
    """Read every output of these settings, and mark the damaged ones for the next run to rebuild."""
    done = [job for job in _every_job(plan) if plan.receipt(job)]
    damaged = 0
    with progress("verifying", len(done), "jobs") as advance, ThreadPoolExecutor(4) as threads:
        for file in threads.map(lambda job: plan.store.verify(job.step.name, job.name), done):
            damaged += file is not None
            advance(1)
    records = [record for receipt in filter(None, map(plan.receipt, done)) for record in receipt.files.values()]
    unchecked = sum(record.checksum is None for record in records)
    size = gigabytes(sum(record.size for record in records))
    older = f" {unchecked:,} are from format 1, which has no checksums: only their size and form were checked."
    return f"Verified {len(records):,} files, {size}: {damaged} damaged.{older if unchecked else ''}"


def _overview(plan: Experiment) -> str:
    rows = []
    for stage in STAGES.values():
        for step in stage.steps(plan):
            counts = Counter(map(plan.state, plan.jobs(step).values()))
            if counts or step is stage.step:
                label = step.name if step is stage.step else f"{stage.name}: {step.name}"
                rows.append({"stage": label} | {state: counts[state] for state in get_args(State)})
    stale = "\n\nstale     means that its settings, its input files or an earlier stage have changed"
    return plain(rows) + (stale if any(row["stale"] for row in rows) else "")


def _causes(plan: Experiment) -> str:
    lines = []
    for stage in STAGES.values():
        if reason := stage.why_skipped(plan):
            lines.append(f"skipped   {stage.name}: {reason}")
    for job in _every_job(plan):
        if cause := plan.cause(job):
            lines.append(f"{plan.state(job):<9} {job.step.name} {job.name}: {cause}")
    lines += [f"left out  {name}: {reason}" for name, reason in plan.left_out.items()]
    return "\n".join(lines)


def _every_unit(plan: Experiment) -> str:
    rows = [{"stage": stage.name} | row for stage in STAGES.values() for row in units(plan, stage)]
    return plain([{key: value for key, value in row.items() if key != "cause"} for row in rows])


def _space(plan: Experiment) -> str:
    needed = plan.bytes_needed(STAGES.values())
    free = f"{gigabytes(plan.store.free_bytes())} free."
    if not needed.download and not needed.store:  # only videos give an estimate, and the demo's may not exist yet
        return f"The store's disk has {free}"
    return f"Still to download: {gigabytes(needed.download)}. To store: about {gigabytes(needed.store)}, of {free}"


def status(settings: Settings, read_everything: bool = False, every_unit: bool = False) -> tuple[str, bool]:
    """The text to show, and whether anything is damaged."""
    plan = Experiment(settings)
    plan.check()
    verified = ""
    if read_everything and plan.store.root.exists():
        with plan.store.locked():
            verified = _verify(plan)
        plan = plan.renewed()
    damaged = "damaged" in map(plan.state, _every_job(plan))
    table = _every_unit(plan) if every_unit else _overview(plan)
    parts = [f"Store: {settings.store}", table, _causes(plan), verified, _space(plan)]
    return "\n\n".join(filter(None, parts)), damaged


def thresholds(settings: Settings, thresholds_m: list[float]) -> str:
    from scanpath3d.pipeline.fixations.threshold import pick_threshold, sweep

    plan = Experiment(settings)
    plan.check()
    require(plan, [RECORDINGS, GAZE_POINTS], "thresholds", GAZE_POINTS.name)
    if plan.pools_folds:  # no threshold is picked, since every person is tested in some fold
        finding = "These are the counts of the first fold."
    else:
        plan.require_split("train")
        target = settings.fixations.mean_duration_s or _PAPER_MEAN_FIXATION_S
        picked = pick_threshold(plan, plan.in_split("train"), target)
        thresholds_m = [*thresholds_m, picked]
        finding = f"{picked} m gives the training sequences fixations of {target} s on average."
    table = plain(sweep(plan.folds[0], sorted(set(thresholds_m))).to_dict("records"))
    paper = "On all of ADT's apartment, the paper has 87,000 training windows, and 646 test windows of 2.8 s."
    return f"{table}\n\n{finding}\n{paper}"
