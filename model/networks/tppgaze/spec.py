"""The options of TPP-Gaze."""

from typing import TYPE_CHECKING, Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from scanpath3d.model.networks.spec import Sizes, WindowSpec

if TYPE_CHECKING:
    from scanpath3d.model.networks.network import Network


class TppGazeSpec(WindowSpec):
    has_released_weights = True
    report_note = "Trained TPP-Gaze reads the cached DINOv2 map in place of DenseNet's, to compare models alone."

    network: Literal["tppgaze"] = "tppgaze"
    vision: Literal["image"] = "image"
    temperature: PositiveFloat = 2.0
    epochs: PositiveInt = 10
    batch: PositiveInt = 128
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.1

    def inputs(self, observed: int) -> str:
        return f"{observed} fixations, last frame (its DINOv2 map, in place of the authors' DenseNet)"

    def build(self, sizes: Sizes) -> "Network":
        from scanpath3d.model.networks.tppgaze.network import TppGaze

        return TppGaze(self, sizes)


TPPGAZE_MODELS = {"tppgaze_3d": TppGazeSpec(), "tppgaze_2d": TppGazeSpec(space="2d")}
