"""The options of `horizon`."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from scanpath3d.model.networks.spec import Spec
from scanpath3d.pipeline.gaze_points.stage import GAZE_POINTS
from scanpath3d.pipeline.plan import Plan

if TYPE_CHECKING:
    from scanpath3d.model.stage import TrainingPlan
    from scanpath3d.model.training.run import Trained, TrainingRun

_VERSION = 1  # raise it when the same data and options would train another model


class HorizonSpec(Spec):
    network: Literal["horizon"] = "horizon"
    vision: Literal["none"] = "none"
    width: PositiveInt = 256
    blocks: PositiveInt = 4
    dropout: float = Field(default=0.1, ge=0, lt=1)
    epochs: PositiveInt = 16
    batch: PositiveInt = 512
    learning_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.2

    def inputs(self, observed: int) -> str:
        return "20 s of gaze and head samples, gravity"

    def data_inputs(self, plan: Plan) -> list[object]:
        """It learns from samples, so no fixation or window setting bears on it."""
        points = plan.fingerprints(GAZE_POINTS.step)
        return [_VERSION, {name: [split, points[name]] for name, split in plan.splits.items() if split != "test"}]

    def train(self, run: "TrainingRun") -> "Trained":
        from scanpath3d.model.networks.horizon.train import streams_of, train_on_streams

        return train_on_streams(self, run, streams_of(run.plan, "train"), streams_of(run.plan, "val"))

    def export(self, folder: Path, file: Path, network_file: str | Path | None) -> None:
        from scanpath3d.model.networks.horizon.export import export_horizon

        export_horizon(folder, file)


HORIZON_MODELS = {"horizon": HorizonSpec()}


def horizon_specs(plan: "TrainingPlan") -> dict[str, HorizonSpec]:
    """The trained models that forecast by time."""
    return {name: spec for name, spec in plan.all_specs.items() if isinstance(spec, HorizonSpec)}
