"""The options of `lookahead`."""

from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from scanpath3d.model.networks.spec import Sizes, WindowSpec

if TYPE_CHECKING:
    from scanpath3d.model.networks.network import Network


class LookaheadSpec(WindowSpec):
    network: Literal["lookahead"] = "lookahead"
    vision: Literal["none", "image"] = "image"
    space: Literal["3d"] = "3d"
    history: int = Field(default=512, ge=2, le=8192)
    samples: int = Field(default=6, ge=0, le=256)
    gravity: bool = True
    mirror: bool = True
    more_thresholds: list[PositiveFloat] = Field(default=[0.6, 1.6])  # multiples to train on too; needs no frames
    alternatives: int = Field(default=6, ge=1, le=64)
    coverage: float = Field(default=0.9, gt=0, lt=1)
    epochs: PositiveInt = 5
    batch: PositiveInt = 256
    learning_rate: PositiveFloat = 5e-3
    weight_decay: NonNegativeFloat = 0.2

    def inputs(self, observed: int) -> str:
        parts = {
            f"up to {self.history} fixations with their head poses and ages": True,
            f"{self.samples} raw gaze and head samples": self.samples > 0,
            "gravity": self.gravity,
            "last frame": self.vision == "image",
        }
        return ", ".join(part for part, used in parts.items() if used)

    def without_video(self) -> Self:
        return self.model_copy(update={"vision": "none"})

    def build(self, sizes: Sizes) -> "Network":
        from scanpath3d.model.networks.lookahead.network import Lookahead

        return Lookahead(self, sizes)


LOOKAHEAD_MODELS = {
    "lookahead": LookaheadSpec(),
    "lookahead_gaze": LookaheadSpec(vision="none"),
    "lookahead_paper_inputs": LookaheadSpec(vision="none", history=10, samples=0, gravity=False, more_thresholds=[]),
}
