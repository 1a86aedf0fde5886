"""One model trained with one seed: what any kind of model is given for it, and what it gives back."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from scanpath3d.model.provenance import learned_from
from scanpath3d.model.stage import TrainingPlan, TrainingSummary
from scanpath3d.pipeline.features.hardware import Hardware, take_hardware
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.store import Store


@dataclass(frozen=True)
class TrainingRun:
    plan: Plan
    name: str
    seed: int
    hardware: Hardware
    folder: Path  # to save the model in
    checkpoint: Path
    tensorboard: Path
    start_from: Path | None  # a model to take the first weights from
    learned_from: list[str]  # for the model's metadata


@dataclass(frozen=True)
class Trained:
    parameters: int
    examples: int  # in an epoch
    curve: pd.DataFrame  # a row per epoch: epoch, train_loss, and last val_euc or val_angle_deg


def train_run(plan: TrainingPlan, scratch: Store, name: str, seed: int, run_id: str) -> TrainingSummary:
    run = TrainingRun(
        plan=plan,
        name=name,
        seed=seed,
        hardware=take_hardware(plan.settings.compute),
        folder=scratch.model(name) / "runs" / run_id,
        checkpoint=plan.store.checkpoint(run_id),
        tensorboard=plan.store.root / "tensorboard" / name / run_id,
        start_from=plan.settings.train.start_from.get(name),
        learned_from=learned_from(plan, name),
    )
    trained = plan.all_specs[name].train(run)
    trained.curve.to_csv(run.folder / "curve.csv", index=False)
    run.checkpoint.unlink(missing_ok=True)
    error_name = trained.curve.columns[-1]
    best = trained.curve.loc[trained.curve[error_name].idxmin()]
    return TrainingSummary(
        parameters=trained.parameters,
        train_windows=trained.examples,
        best_epoch=int(best["epoch"]),
        **{error_name: float(best[error_name])},
    )
