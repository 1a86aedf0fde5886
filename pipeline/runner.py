"""Bring one asset up to date. Workers build in scratch folders; only the lock's holder publishes."""

import shutil
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from itertools import islice
from typing import Any

from tqdm import tqdm

from pipeline.budget import check_disk, gigabytes, video_to_fetch
from pipeline.errors import UserError
from pipeline.jobs import Job
from pipeline.plan import Plan
from pipeline.small_disk import was_dropped
from pipeline.store import Info, Store, write_json
from pipeline.workers import cores, executor


@dataclass
class Outcome:
    plan: Plan  # as it stands afterwards
    computed: int
    infos: dict[str, Info]  # of every unit, computed or not


def _parallel(plan: Plan, step: str) -> int:
    settings, load = plan.settings, plan.STEPS[step].load
    if load == "network" or (step == "frames" and any(video_to_fetch(plan, name) for name in plan.sequences)):
        return settings.download.connections
    if load == "torch":
        return max(cores() // (settings.compute.threads or cores()), 1)
    return settings.compute.workers or cores()


def _confirm_refetch(plan: Plan, names: Collection[str]) -> None:
    """Stop if the video of `names` was dropped and the user has not agreed to fetch it again."""
    dropped = [name for name in names if was_dropped(plan.store, plan.sequences[name]) and video_to_fetch(plan, name)]
    if dropped and not plan.settings.download.refetch_video:
        size = sum(video_to_fetch(plan, name) for name in dropped)
        raise UserError(
            f"This needs frames of {len(dropped)} videos that small-disk mode dropped: {gigabytes(size)} ({size} bytes)"
            " to download again. To agree, run with --refetch, or set `refetch_video = true` under [download]."
        )


def _run(plan: Plan, step: str, jobs: list[Job]) -> dict[str, str]:
    """Run every job, whatever happens to the others. Returns name -> cause for those that failed."""
    store, compute, spec = plan.store, plan.settings.compute, plan.STEPS[step]
    parallel, waiting, failures = _parallel(plan, step), iter(jobs), dict[str, str]()
    # Jobs are handed out as others end, which bounds the videos on disk. Dask otherwise gets them all at once.
    limit = len(jobs) if compute.scheduler and (step != "frames" or plan.settings.download.keep_video) else parallel
    running: dict[Future[tuple[Any, str | None]], tuple[Job, Store]] = {}
    with (
        executor(parallel, compute.scheduler, spec.load == "torch" and compute.device != "cpu") as submit,
        tqdm(desc=step, total=len(jobs), leave=False, disable=None) as bar,
    ):
        while True:
            for job in islice(waiting, limit - len(running)):
                out = store.new_stage()
                for path in job.outputs:
                    (out.root / path.relative_to(store.root)).parent.mkdir(parents=True, exist_ok=True)
                running[submit(spec.builder, {"settings": plan.settings, "out": out, **job.arguments})] = job, out
            if not running:
                return dict(sorted(failures.items()))
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, out = running.pop(future)
                info, cause = ({}, repr(future.exception())) if future.exception() else future.result()
                if cause is None:
                    store.publish(out, step, job.name, job.fingerprint, job.outputs, info)
                    plan.settle(job)
                else:
                    shutil.rmtree(out.root, ignore_errors=True)
                    write_json(store.note(step, job.name, "failed"), {"fingerprint": job.fingerprint, "cause": cause})
                    failures[job.name] = cause
                bar.update()


def materialize(new_plan: Callable[[], Plan], asset: str, selection: Collection[str], force: bool = False) -> Outcome:
    """Do what is not yet done of `asset`. `selection` is all that the run will make, for the disk check."""
    plan, computed, failures = new_plan(), 0, dict[str, str]()
    with plan.store.locked():
        for step in (name for name, spec in plan.STEPS.items() if spec.asset == asset):
            if not plan.jobs(step):
                continue
            plan.require(asset, plan.STEPS[step].needs)
            jobs = list(plan.jobs(step).values()) if force else plan.pending(step)
            if jobs := [job for job in jobs if job.name not in failures]:
                check_disk(plan, selection)
                _confirm_refetch(plan, plan.videos_read_by(jobs))
                failures |= _run(plan, step, jobs)
                computed += len(jobs) if step == asset else 0
                plan = new_plan()
            for job in plan.jobs(step).values():
                if job.name not in failures:
                    plan.settle(job)
            if failures.keys() - plan.roster.selected.keys():  # not one sequence's fault, so later steps cannot go on
                break
        if failures:
            causes = "".join(f"\n  {name}: {cause}" for name, cause in failures.items())
            some = failures.keys() < plan.roster.selected.keys()
            advice = "\nThe others are done and kept. To go on without a sequence, add it to source.exclude."
            raise UserError(f"{asset} failed:{causes}{advice if some else ''}")
        if asset == "recordings":
            plan.roster.save_split()
        return Outcome(plan, computed, {name: plan.info(job) for name, job in plan.jobs(asset).items()})
