"""The options of `horizon`, and which of the settings' models are of its kind. This imports no numerical library."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.section import Section, describe
from scanpath3d.pipeline.settings import Settings

HORIZON = "horizon"
PRETRAINED = "pretrained"  # the name of the shipped model, wherever a model folder is asked for
PRETRAINED_FOLDER = Path(__file__).parent / PRETRAINED


class HorizonSpec(Section):
    network: Literal["horizon"] = "horizon"
    width: PositiveInt = 256
    blocks: PositiveInt = 4
    dropout: float = Field(default=0.1, ge=0, lt=1)
    epochs: PositiveInt = 16
    batch: PositiveInt = 512
    learning_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.2


def model_folder(model: str | Path) -> Path:
    """The shipped model's for `pretrained`, unless a model of that name is really there."""
    path = Path(model)
    is_own = path.is_file() or (path / "weights.safetensors").exists()
    return PRETRAINED_FOLDER if path.name == PRETRAINED and not is_own else path


def is_horizon(name: str, settings: Settings) -> bool:
    """Whether a name in `[train]` is `horizon` or a variant of it."""
    return bool(settings.train.variants.get(name, {}).get("base", name) == HORIZON)


def _spec(name: str, settings: Settings) -> HorizonSpec:
    changes = {key: value for key, value in settings.train.variants.get(name, {}).items() if key != "base"}
    epochs = {"epochs": settings.train.epochs} if settings.train.epochs else {}
    try:
        return HorizonSpec.model_validate(epochs | changes)
    except ValidationError as error:
        raise UserError(f"train.variants.{name}: {describe(error)}. docs/horizon.md lists the options.") from None


def horizon_specs(settings: Settings) -> dict[str, HorizonSpec]:
    """The models of `train.models` that forecast by time. Variants that are not chosen are checked too."""
    chosen = settings.train.models or []
    specs = {name: _spec(name, settings) for name in [*chosen, *settings.train.variants] if is_horizon(name, settings)}
    return {name: spec for name, spec in specs.items() if name in chosen}
