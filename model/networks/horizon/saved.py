"""A `horizon` model's folder: half-precision weights, with the metadata inside them and beside them."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from scanpath3d.model.networks.horizon.network import HorizonNetwork
from scanpath3d.model.networks.horizon.spec import HORIZON, HorizonSpec, model_folder
from scanpath3d.pipeline.engine.store import FORMAT_VERSION
from scanpath3d.pipeline.errors import UserError

WEIGHTS = "weights.safetensors"


class HorizonMetadata(BaseModel):
    format_version: int = FORMAT_VERSION
    name: str
    seed: int
    spec: HorizonSpec


@dataclass(frozen=True)
class HorizonModel:
    metadata: HorizonMetadata
    network: HorizonNetwork


def new_model(metadata: HorizonMetadata) -> HorizonModel:
    spec = metadata.spec
    return HorizonModel(metadata, HorizonNetwork(spec.width, spec.blocks, spec.dropout))


def save_horizon(model: HorizonModel, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    metadata = model.metadata.model_dump_json(indent=1)
    weights = {name: tensor.cpu().half() for name, tensor in model.network.state_dict().items()}
    (folder / WEIGHTS).write_bytes(save(weights, {"card": metadata}))
    (folder / "model.json").write_text(metadata + "\n")


def _weights_file(model: str | Path) -> Path:
    path = model_folder(model)
    return path if path.is_file() else path / WEIGHTS


def _stored_metadata(file: Path) -> str:
    with safe_open(file, "pt") as stored:
        return str((stored.metadata() or {}).get("card", ""))


def is_horizon_model(model: str | Path) -> bool:
    """False too for a model that is missing or damaged, which the other models' loader explains."""
    try:
        return bool(json.loads(_stored_metadata(_weights_file(model)))["spec"]["network"] == HORIZON)
    except (OSError, SafetensorError, ValueError, KeyError):
        return False


def load_horizon(model: str | Path) -> HorizonModel:
    """From a model folder, its weights file, or the name `pretrained`."""
    file = _weights_file(model)
    if not is_horizon_model(model):
        raise UserError(f'{model} holds no intact `horizon` model. Give the folder of one, or "pretrained".')
    try:
        metadata = HorizonMetadata.model_validate_json(_stored_metadata(file))
        if metadata.format_version > FORMAT_VERSION:
            raise UserError(f"{file}: format {metadata.format_version} is newer than this release. Upgrade scanpath3d.")
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random numbers alone
            loaded = new_model(metadata)
        loaded.network.load_state_dict(load_file(file))
    except (ValidationError, RuntimeError):
        raise UserError(f"{file} is damaged, or not from this release of scanpath3d. Copy or train it again.") from None
    loaded.network.eval()
    return loaded
