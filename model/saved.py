"""A model that forecasts fixations: its network, and metadata with everything needed to feed it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import torch
from pydantic import BeforeValidator, SerializeAsAny

from scanpath3d.model.networks.network import Network
from scanpath3d.model.networks.spec import Sizes, WindowSpec
from scanpath3d.model.specs import saved_spec
from scanpath3d.model.weights import Metadata, read_metadata, read_weights, write_weights
from scanpath3d.pipeline.camera import Camera
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.hardware import Hardware, choose_hardware
from scanpath3d.pipeline.fixations.detect import Rule
from scanpath3d.pipeline.fixations.rate import RATE_TOLERANCE
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.settings import Compute


class WindowMetadata(Metadata):
    spec: Annotated[SerializeAsAny[WindowSpec], BeforeValidator(saved_spec)]
    sizes: Sizes
    rule: Rule
    encoder: str | None = None
    int8_features: bool = False  # whether the encoder ran in int8 for all the features that it learned from
    camera: Camera | None = None  # of the first training sequence; live use takes it unless given another
    max_frame_age_s: float = 0.25

    def hardware(self, options: Compute) -> Hardware:
        """Unless told otherwise, the encoder runs in int8 only where it did so in training."""
        chosen = choose_hardware(options)
        if options.precision == "auto" and not self.int8_features:
            return replace(chosen, int8=False)
        return chosen

    def check_rate(self, rate_hz: float, source: str) -> None:
        """Faster data is thinned. Slower data would give other fixations than the model learned from."""
        if rate_hz < RATE_TOLERANCE * self.rule.rate_hz:
            raise UserError(
                f"{source} has {rate_hz:.3g} samples a second, and {self.name} was trained on {self.rule.rate_hz:g}. "
                f"Train a model for it: set rate_hz = {max(round(rate_hz), 1)} under [fixations], and run again."
            )


@dataclass(frozen=True)
class Model:
    metadata: WindowMetadata
    network: Network


def load_state(network: torch.nn.Module, arrays: Mapping[str, Array]) -> bool:
    """Give a network the state that `read_weights` returned. False if the names or shapes are not its own."""
    shapes = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    if shapes != {name: array.shape for name, array in arrays.items()}:
        return False
    network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return True


def save_model(model: Model, folder: Path) -> None:
    write_weights(folder, model.metadata, model.network.state_dict())


def load_with_spec(folder: str | Path, spec: WindowSpec) -> Model:
    """`spec` is the model's own, with the user's code if its network needs any."""
    metadata, arrays = read_weights(folder, WindowMetadata)
    network = spec.build(metadata.sizes)
    if not load_state(network, arrays):
        raise UserError(f"The weights in {folder} do not fit {spec.network}. Use the code that they were trained with.")
    return Model(metadata, network.eval())


def load_model(folder: str | Path, network_file: str | Path | None = None) -> Model:
    """`network_file` is the user's own code, for a model that has such a network."""
    spec = read_metadata(folder).spec
    if not isinstance(spec, WindowSpec):
        raise UserError(f"{folder} is a {spec.network} model, which forecasts no fixations. Use one that does.")
    return load_with_spec(folder, spec.with_code(network_file))


def load_spatial_model(folder: str | Path, network_file: str | Path | None = None) -> Model:
    model = load_model(folder, network_file)
    if model.metadata.spec.space == "2d":
        raise UserError(f"{folder} forecasts in the image, for the paper's Table 3 alone. Use a 3D model.")
    return model
