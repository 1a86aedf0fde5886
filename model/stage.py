"""The `models` stage: train each model with each seed."""

import filecmp
import shutil
from collections.abc import Iterator
from functools import cached_property, partial

from scanpath3d.model.networks.spec import Spec, WindowSpec
from scanpath3d.model.provenance import check_start
from scanpath3d.model.specs import chosen_specs
from scanpath3d.model.weights import weights_file
from scanpath3d.pipeline.engine.files import digest, replacing
from scanpath3d.pipeline.engine.jobs import Job, Stage, Step, Summary
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.stage import FEATURES
from scanpath3d.pipeline.fixations.stage import FIXATIONS
from scanpath3d.pipeline.gaze_points.stage import GAZE_POINTS
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.recordings.stage import RECORDINGS
from scanpath3d.pipeline.store import Store
from scanpath3d.pipeline.windows.stage import WINDOWS


class TrainingPlan(Plan):
    """The plan, with the models that the settings choose."""

    @cached_property
    def all_specs(self) -> dict[str, Spec]:
        """Every model that is trained."""
        return chosen_specs(self.settings, self.selection.has_video)

    @cached_property
    def specs(self) -> dict[str, WindowSpec]:
        """The models that forecast fixations, and so are scored on windows."""
        return {name: spec for name, spec in self.all_specs.items() if isinstance(spec, WindowSpec)}

    def check(self) -> None:
        super().check()
        for name in self.all_specs:
            if start := self.settings.train.start_from.get(name):
                check_start(self, name, start)

    @property
    def subjects(self) -> set[str]:
        return super().subjects | self.all_specs.keys()

    @property
    def needs_video(self) -> bool:
        return super().needs_video or any(spec.vision != "none" for spec in self.all_specs.values())

    def runs(self, name: str) -> list[Job["TrainingSummary"]]:
        """A model's training jobs, in the order of `train.seeds`."""
        return [job for job in self.jobs(MODELS.step).values() if job.subject == name]


class TrainingSummary(Summary):
    parameters: int
    train_windows: int
    best_epoch: int
    val_euc: float | None = None  # the best epoch's error: in metres, or image lengths in 2D
    val_angle_deg: float | None = None  # or in degrees, for a model that forecasts directions


def train_model(plan: TrainingPlan, name: str, seed: int, run: str, scratch: Store) -> TrainingSummary:
    from scanpath3d.model.training.run import train_run

    return train_run(plan, scratch, name, seed, run)


def _jobs(plan: TrainingPlan) -> Iterator[Job[TrainingSummary]]:
    settings = plan.settings
    precision = settings.compute.precision.replace("int8", "auto")  # int8 is the encoder's alone
    for name, spec in plan.all_specs.items():
        start = settings.train.start_from.get(name)
        first_weights = plan.files.labels([weights_file(start)] if start else [])
        inputs = [*spec.data_inputs(plan), spec.model_dump(), precision, first_weights]
        for seed in settings.train.seeds:
            run = f"seed{seed}-{digest(MODELS.step.version, name, inputs)}"
            outputs = [plan.store.model(name) / "runs" / run]
            work = partial(train_model, plan, name, seed, run)
            yield MODELS.step.job(f"{name}.{run}", run, outputs, work, name)


def _copy_first_seed(plan: TrainingPlan, job: Job[TrainingSummary]) -> None:
    """`models/<name>/` itself holds a copy of the first seed's run, to be used without knowing its fingerprint."""
    receipt = plan.receipt(job)
    if receipt is None or job.name != plan.runs(job.subject)[0].name:
        return
    for file in (plan.store.root / path for path in receipt.files):
        copy = plan.store.model(job.subject) / file.name
        if copy.exists() and filecmp.cmp(file, copy):
            continue
        if damaged := plan.store.verify(job.step.name, job.name):
            raise UserError(f"{damaged} is damaged. Run again to train it anew; {copy.parent} is as it was.")
        with replacing(copy) as scratch:
            shutil.copy2(file, scratch)


MODELS: Stage[TrainingSummary] = Stage(
    Step("models", TrainingSummary, _jobs, "torch", when_done=_copy_first_seed),
    inputs=(RECORDINGS, GAZE_POINTS, FIXATIONS, WINDOWS, FEATURES),
    settings=("train",),
    why_skipped=lambda plan: None if plan.all_specs else "train.models is empty",
)
