"""A model folder: weights, and a card with everything needed to feed them."""

from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from scanpath3d.model.networks.lookahead.network import Lookahead
from scanpath3d.model.networks.network import Network, Sizes
from scanpath3d.model.networks.paper import PaperNetwork
from scanpath3d.model.networks.tppgaze import TppGaze
from scanpath3d.model.specs import LookaheadSpec, PaperSpec, Spec, TppGazeSpec
from scanpath3d.pipeline.camera import Camera
from scanpath3d.pipeline.engine.store import FORMAT_VERSION
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.hardware import Hardware, choose_hardware
from scanpath3d.pipeline.fixations.detect import RATE_TOLERANCE, Rule
from scanpath3d.pipeline.settings import Compute

WEIGHTS = "weights.safetensors"


class Card(BaseModel):
    format_version: int = FORMAT_VERSION
    name: str
    seed: int
    spec: Spec = Field(discriminator="network")
    sizes: Sizes
    rule: Rule
    encoder: str | None = None
    int8_features: bool = False  # whether the encoder ran in int8 for all the features that it learned from
    camera: Camera | None = None  # of the first training sequence; live use takes it unless given another
    max_frame_age_s: float = 0.25

    def hardware(self, options: Compute) -> Hardware:
        """Unless told otherwise, the encoder runs in int8 only where it did so in training."""
        chosen = choose_hardware(options)
        return chosen if self.int8_features or options.precision != "auto" else replace(chosen, int8=False)

    def check_rate(self, rate_hz: float, source: str) -> None:
        """Faster data is thinned. Slower data would give other fixations than the model learned from."""
        if rate_hz < RATE_TOLERANCE * self.rule.rate_hz:
            raise UserError(
                f"{source} has {rate_hz:.3g} samples a second, and {self.name} was trained on {self.rule.rate_hz:g}. "
                f"Train a model for it: set rate_hz = {max(round(rate_hz), 1)} under [fixations], and run again."
            )


@dataclass(frozen=True)
class Model:
    card: Card
    network: Network


def new_network(card: Card) -> Network:
    match card.spec:
        case PaperSpec():
            return PaperNetwork(card.spec, card.sizes)
        case TppGazeSpec():
            return TppGaze(card.spec, card.sizes)
        case LookaheadSpec():
            return Lookahead(card.spec, card.sizes)


def save_model(model: Model, folder: Path) -> None:
    """The card also goes inside the weights file, so that the two cannot be mixed up; that copy is the one read."""
    folder.mkdir(parents=True, exist_ok=True)
    card = model.card.model_dump_json(indent=1)
    weights = {name: tensor.cpu().contiguous() for name, tensor in model.network.state_dict().items()}
    (folder / WEIGHTS).write_bytes(save(weights, {"card": card}))
    (folder / "model.json").write_text(card + "\n")


def load_model(folder: str | Path) -> Model:
    file = Path(folder) if Path(folder).is_file() else Path(folder) / WEIGHTS
    try:
        with safe_open(file, "pt") as stored:
            card = Card.model_validate_json((stored.metadata() or {}).get("card", ""))
            weights = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    except FileNotFoundError:
        raise UserError(f"{folder} holds no {WEIGHTS}. Give a model folder, such as data/demo/models/paper.") from None
    except (SafetensorError, ValidationError):
        raise UserError(f"{file} is damaged, or not from this release of scanpath3d. Copy or train it again.") from None
    if card.format_version > FORMAT_VERSION:
        raise UserError(f"{file}: format {card.format_version} is newer than this release knows. Upgrade scanpath3d.")
    network = new_network(card)
    network.load_state_dict(weights)
    return Model(card, network.eval())


def load_spatial_model(folder: str | Path) -> Model:
    model = load_model(folder)
    if model.card.spec.space == "2d":
        raise UserError(f"{folder} forecasts in the image, for the paper's Table 3 alone. Use a 3D model.")
    return model
