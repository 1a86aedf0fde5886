"""A model folder's files: weights with their metadata and checksum inside. Nothing here loads torch."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, SerializeAsAny
from safetensors import SafetensorError, safe_open

from scanpath3d.model.networks.spec import Spec
from scanpath3d.model.specs import saved_spec
from scanpath3d.pipeline.engine.store import FORMAT_VERSION
from scanpath3d.pipeline.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor

    from scanpath3d.pipeline.geometry import Array

WEIGHTS = "weights.safetensors"
METADATA_KEY = "card"  # in a weights file and an ONNX file
SHIPPED = Path(__file__).parent / "pretrained"


class Metadata(BaseModel):
    """What every model records. Each kind of model adds what is needed to feed it."""

    model_config = ConfigDict(defer_build=True)

    format_version: int = FORMAT_VERSION
    name: str
    seed: int
    spec: Annotated[SerializeAsAny[Spec], BeforeValidator(saved_spec)]
    learned_from: list[str] | None = None  # content ids of the training and validation recordings; format 1 has none


def weights_file(model: str | Path) -> Path:
    """Of a model folder, or the file itself. `pretrained` is the shipped model, unless it is a model of the user's."""
    path = Path(model)
    file = path if path.is_file() else path / WEIGHTS
    if file.is_file():
        return file
    if path == Path(SHIPPED.name):
        return SHIPPED / WEIGHTS
    raise UserError(f"{model} holds no {WEIGHTS}. Give a model folder, such as data/demo/models/paper.")


def _checksum(fields: Mapping[str, Any], arrays: Mapping[str, "Array"]) -> str:
    layout = {name: [str(array.dtype), array.shape] for name, array in arrays.items()}
    checksum = hashlib.sha256(json.dumps([fields, layout], sort_keys=True).encode())
    for name in sorted(arrays):
        checksum.update(arrays[name].tobytes())
    return checksum.hexdigest()


def write_weights(folder: Path, metadata: Metadata, state: Mapping[str, "Tensor"]) -> None:
    """The metadata goes inside the weights file, so that the two cannot be mixed up. `model.json` is a copy to read."""
    from safetensors.numpy import save

    arrays = {name: tensor.cpu().contiguous().numpy() for name, tensor in state.items()}
    fields = metadata.model_dump(mode="json")
    text = json.dumps(fields | {"checksum": _checksum(fields, arrays)}, indent=1)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / WEIGHTS).write_bytes(save(arrays, {METADATA_KEY: text}))
    (folder / "model.json").write_text(text + "\n")


@contextmanager
def _naming_damage(file: Path) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, ValueError, TypeError, KeyError):
        raise UserError(f"{file} is damaged, or not from this release of scanpath3d. Copy or train it again.") from None


def _is_intact(fields: dict[str, Any], arrays: Mapping[str, "Array"]) -> bool:
    import numpy as np

    if fields["format_version"] == 1 and "checksum" not in fields:
        return all(np.isfinite(array).all() for array in arrays.values())
    covered = {name: value for name, value in fields.items() if name != "checksum"}
    return bool(fields["checksum"] == _checksum(covered, arrays))


def read_weights[M: Metadata](model: str | Path, kind: type[M]) -> tuple[M, dict[str, "Array"]]:
    """A model's metadata and its state, verified against their checksum."""
    file = weights_file(model)
    with _naming_damage(file), safe_open(file, "numpy") as stored:
        fields = json.loads((stored.metadata() or {})[METADATA_KEY])
        arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        if fields["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{file}: format {fields['format_version']} is newer than this release knows. Upgrade scanpath3d."
            )
        if not _is_intact(fields, arrays):
            raise UserError(f"{file} is damaged: it is not as it was saved. Copy or train it again.")
        return kind.model_validate(fields), arrays


def read_metadata(model: str | Path) -> Metadata:
    """The part that every model has. The type of its `spec` tells which kind of model it is."""
    return read_weights(model, Metadata)[0]
