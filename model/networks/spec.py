"""What the pipeline asks of a trainable model. A spec holds its options, and loads torch only to do work."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import ConfigDict, NonNegativeFloat, PositiveFloat, PositiveInt

from scanpath3d.pipeline.features.stage import FEATURES
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.section import Section
from scanpath3d.pipeline.windows.stage import training_inputs

if TYPE_CHECKING:
    from scanpath3d.model.networks.network import Network
    from scanpath3d.model.training.run import Trained, TrainingRun


@dataclass(frozen=True)
class Sizes:
    observed: int  # fixations in a window
    future: int
    features: int = 0  # the image encoder's width


class Spec(Section):
    """Any model that `train.models` can name. Every field enters its fingerprint, and a variant can change it."""

    model_config = ConfigDict(defer_build=False)  # a worker saves specs that it has only unpickled, never validated

    network: str
    vision: Literal["none", "image", "video"] = "none"
    epochs: PositiveInt
    batch: PositiveInt
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat

    @abstractmethod
    def inputs(self, observed: int) -> str:
        """What the model is given, in the words of a report."""

    @abstractmethod
    def data_inputs(self, plan: Plan) -> list[object]:
        """What stands for its training and validation data in a fingerprint."""

    @abstractmethod
    def train(self, run: "TrainingRun") -> "Trained":
        """Train with one seed, and save the model in `run.folder`."""

    @abstractmethod
    def export(self, folder: Path, file: Path, network_file: str | Path | None) -> None:
        """Write the model in `folder` as the ONNX file `file`."""

    def without_video(self) -> Self:
        """The options to use on a source with no video. A model that can do without it turns `vision` off here."""
        return self

    def with_code(self, network_file: str | Path | None) -> Self:
        """A spec that was read from a model folder, ready to build its network."""
        return self


class WindowSpec(Spec):
    """A model that forecasts the future fixations of a window from the observed ones."""

    ablated_options: ClassVar[tuple[str, ...]] = ()  # variants in these fill the report's ablation tables
    has_released_weights: ClassVar[bool] = False  # if so, the report has a row for them
    report_note: ClassVar[str] = ""  # what a reader of its results must know

    space: Literal["3d", "2d"] = "3d"

    @abstractmethod
    def build(self, sizes: Sizes) -> "Network":
        """A network with its first weights."""

    def data_inputs(self, plan: Plan) -> list[object]:
        if self.vision == "none":
            return [training_inputs(plan), None]
        fingerprints = plan.fingerprints(FEATURES.step)
        features = [fingerprint for name, fingerprint in fingerprints.items() if plan.splits[name] != "test"]
        return [training_inputs(plan), features]

    def train(self, run: "TrainingRun") -> "Trained":
        from scanpath3d.model.training.train import train_on_windows

        return train_on_windows(self, run)

    def export(self, folder: Path, file: Path, network_file: str | Path | None) -> None:
        from scanpath3d.model.inference.export import export_window_model

        export_window_model(folder, file, network_file)
