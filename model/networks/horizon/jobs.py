"""The jobs that `horizon` adds to the `models` stage. It learns from samples, so no fixation setting bears on it."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from scanpath3d.model.networks.horizon.spec import horizon_specs, model_folder
from scanpath3d.pipeline.engine.files import digest
from scanpath3d.pipeline.engine.jobs import Job, Step
from scanpath3d.pipeline.gaze_points.stage import GAZE_POINTS
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.model.stage import TrainingSummary

VERSION = 1  # raise it when the same data and options would train another model


def train_horizon(plan: Plan, name: str, seed: int, run: str, scratch: Store) -> "TrainingSummary":
    from scanpath3d.model.networks.horizon.train import train

    return train(plan, scratch, name, seed, run)


def horizon_jobs(plan: Plan, step: "Step[TrainingSummary]") -> Iterator["Job[TrainingSummary]"]:
    settings = plan.settings
    for name, spec in horizon_specs(settings).items():
        points = plan.fingerprints(GAZE_POINTS.step)
        data = {sequence: [split, points[sequence]] for sequence, split in plan.splits.items() if split != "test"}
        start = settings.train.start_from.get(name)
        first_weights = start and plan.files.labels([model_folder(start), model_folder(start) / "weights.safetensors"])
        inputs = data, spec.model_dump(), settings.compute.precision.replace("int8", "auto"), first_weights
        for seed in settings.train.seeds:
            run = f"seed{seed}-{digest(VERSION, name, inputs)}"
            outputs = [plan.store.model(name) / "runs" / run]
            yield step.job(f"{name}.{run}", run, outputs, partial(train_horizon, plan, name, seed, run), name)
