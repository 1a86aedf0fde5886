"""Every trainable method by name: a network, its options and its recipe."""

from typing import Annotated, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.section import Section, describe
from scanpath3d.pipeline.settings import Settings

Share = Annotated[float, Field(ge=0, lt=1)]


class PaperSpec(Section):
    network: Literal["paper"] = "paper"
    vision: Literal["none", "image", "video"] = "video"
    pose: bool = True
    context: NonNegativeInt | None = None  # how many of the observed fixations the decoder is given; all by default
    attention: Literal["bidirectional", "partial_causal", "causal"] = "bidirectional"
    space: Literal["3d", "2d"] = "3d"
    width: PositiveInt = 256
    layers: PositiveInt = 2
    heads: PositiveInt = 8
    feed_forward: PositiveInt = 1024
    dropout: Share = 0.1
    position_weight: NonNegativeFloat = 1.0
    duration_weight: NonNegativeFloat = 1.0
    epochs: PositiveInt = 3
    batch: PositiveInt = 64
    learning_rate: PositiveFloat = 2e-4
    weight_decay: NonNegativeFloat = 1e-2

    @model_validator(mode="after")
    def _heads_divide_width(self) -> "PaperSpec":
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self

    def inputs(self, observed: int) -> str:
        images = {"none": [], "image": ["last frame"], "video": [f"{observed} frames"]}[self.vision]
        fixations = observed if self.context is None else min(self.context, observed)
        return ", ".join([f"{fixations} fixations", *([f"{observed} head poses"] if self.pose else []), *images])


class TppGazeSpec(Section):
    network: Literal["tppgaze"] = "tppgaze"
    vision: Literal["image"] = "image"
    space: Literal["3d", "2d"] = "3d"
    temperature: PositiveFloat = 2.0
    epochs: PositiveInt = 10
    batch: PositiveInt = 128
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.1

    def inputs(self, observed: int) -> str:
        return f"{observed} fixations, last frame (its DINOv2 map, in place of the authors' DenseNet)"


class LookaheadSpec(Section):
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


Spec = PaperSpec | TppGazeSpec | LookaheadSpec

NAMED: dict[str, Spec] = {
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
    "tppgaze_3d": TppGazeSpec(),
    "tppgaze_2d": TppGazeSpec(space="2d"),
    "lookahead": LookaheadSpec(),
    "lookahead_gaze": LookaheadSpec(vision="none"),
    "lookahead_paper_inputs": LookaheadSpec(vision="none", history=10, samples=0, gravity=False, more_thresholds=[]),
}


def _spec(name: str, settings: Settings, has_video: bool) -> Spec:
    changes = dict(settings.train.variants.get(name, {}))
    base = str(changes.pop("base", name))
    if base not in NAMED:
        raise UserError(f"[train]: there is no model {base}. Choose from {', '.join(NAMED)}, or give a variant a base.")
    if base == "lookahead" and not has_video:
        base = "lookahead_gaze"
    if settings.train.epochs:
        changes = {"epochs": settings.train.epochs} | changes
    try:
        spec = type(NAMED[base]).model_validate(NAMED[base].model_dump() | changes)
    except ValidationError as error:
        raise UserError(f"train.variants.{name}: {describe(error)}. docs/models.md lists the options.") from None
    return spec


def chosen_specs(settings: Settings, has_video: bool) -> dict[str, Spec]:
    names = settings.train.models
    if names is None:
        names = ["paper" if has_video else "paper_trajectory_pose", "lookahead"]
    if unused := settings.train.start_from.keys() - set(names):
        raise UserError(f"train.start_from names {min(unused)}, which is not in train.models. Add or remove it.")
    specs = {name: _spec(name, settings, has_video) for name in [*names, *settings.train.variants]}
    if not has_video and (seeing := [name for name in names if specs[name].vision != "none"]):
        raise UserError(
            f"train.models: {seeing[0]} needs video, and not every recording has it. Models that need none: "
            "lookahead, paper_trajectory_pose, paper_trajectory."
        )
    return {name: specs[name] for name in names}
