"""The options of the paper's network, and the rows of its tables."""

from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from scanpath3d.model.networks.spec import Sizes, WindowSpec

if TYPE_CHECKING:
    from scanpath3d.model.networks.network import Network


class PaperSpec(WindowSpec):
    ablated_options = ("context", "attention")

    network: Literal["paper"] = "paper"
    vision: Literal["none", "image", "video"] = "video"
    pose: bool = True
    context: NonNegativeInt | None = None  # how many of the observed fixations the decoder is given; all by default
    attention: Literal["bidirectional", "partial_causal", "causal"] = "bidirectional"
    width: PositiveInt = 256
    layers: PositiveInt = 2
    heads: PositiveInt = 8
    feed_forward: PositiveInt = 1024
    dropout: float = Field(default=0.1, ge=0, lt=1)
    position_weight: NonNegativeFloat = 1.0
    duration_weight: NonNegativeFloat = 1.0
    epochs: PositiveInt = 3
    batch: PositiveInt = 64
    learning_rate: PositiveFloat = 2e-4
    weight_decay: NonNegativeFloat = 1e-2

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self

    def context_length(self, observed: int) -> int:
        return observed if self.context is None else min(self.context, observed)

    def inputs(self, observed: int) -> str:
        parts = {
            f"{self.context_length(observed)} fixations": True,
            f"{observed} head poses": self.pose,
            "last frame": self.vision == "image",
            f"{observed} frames": self.vision == "video",
        }
        return ", ".join(part for part, used in parts.items() if used)

    def build(self, sizes: Sizes) -> "Network":
        from scanpath3d.model.networks.paper.network import PaperNetwork

        return PaperNetwork(self, sizes)


PAPER_MODELS = {
    "paper": PaperSpec(),
    "paper_trajectory": PaperSpec(vision="none", pose=False),
    "paper_trajectory_pose": PaperSpec(vision="none"),
    "paper_image": PaperSpec(vision="image", pose=False),
    "paper_image_pose": PaperSpec(vision="image"),
    "paper_video": PaperSpec(pose=False),
    "paper_2d": PaperSpec(space="2d"),
    **{f"paper_context_{count}": PaperSpec(context=count) for count in (0, 1, 3, 5)},
    "paper_causal": PaperSpec(attention="causal"),
    "paper_partial_causal": PaperSpec(attention="partial_causal"),
}
