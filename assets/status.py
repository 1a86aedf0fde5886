"""`scanpath3d status` and `scanpath3d thresholds`: look at a store without changing it."""

import shutil
from collections import Counter
from typing import get_args

from assets.text import plain
from evaluation.plan import Experiment
from pipeline.budget import gigabytes, remaining
from pipeline.jobs import State
from pipeline.settings import Settings


def status(settings: Settings) -> str:
    plan, rows, causes = Experiment(settings), [], []
    plan.store.check_format()
    for step, spec in plan.STEPS.items():
        states = {name: plan.state(job) for name, job in plan.jobs(step).items()}
        if states or step == spec.asset:
            counts = Counter(states.values())
            label = step if step == spec.asset else f"{spec.asset}: {step}"
            rows.append({"stage": label} | {state: counts[state] for state in get_args(State)})
        for name, state in states.items():
            if state == "failed":
                causes.append(f"failed    {step} {name}: {plan.store.read_note(step, name, 'failed')['cause']}")
            if state == "damaged":
                causes.append(f"damaged   {step} {name}: a file is missing or has changed size; a run rebuilds it")
    if any(row["stale"] for row in rows):
        causes.append("stale     means that its settings, its input files or an earlier stage have changed")
    causes += [f"left out  {name}: {reason}" for name, reason in plan.left_out.items()]

    budget = remaining(plan, {spec.asset for spec in plan.STEPS.values()})
    free = shutil.disk_usage(next(path for path in (settings.store, *settings.store.parents) if path.exists())).free
    space = f"Still to download: {gigabytes(budget.download)}. "
    space += f"To store: about {gigabytes(budget.store)}, of {gigabytes(free)} free."
    return "\n\n".join(filter(None, [f"Store: {settings.store}", plain(rows), "\n".join(causes), space]))


def thresholds(settings: Settings, thresholds_m: list[float]) -> str:
    from pipeline.threshold import pick_threshold, sweep

    plan = Experiment(settings)
    plan.require("thresholds", ("recordings", "gaze_points"), "gaze_points")
    splits = {name: plan.roster.splits[name] for name in plan.sequences}
    target = settings.fixations.mean_duration_s or 0.14
    picked = pick_threshold(settings, [name for name in splits if splits[name] == "train"], target)
    table = plain(sweep(settings, splits, sorted({*thresholds_m, picked})).to_dict("records"))
    return (
        f"{table}\n\n{picked} m gives the training sequences fixations of {target} s on average.\n"
        "On all of ADT's apartment, the paper has 87,000 training windows, and 646 test windows of 2.8 s."
    )
