"""Write a model as ONNX. `docs/export.md` says how to feed it."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from scanpath3d.model.networks.network import Batch, Network
from scanpath3d.model.saved import Model, load_spatial_model
from scanpath3d.pipeline.engine.files import replacing
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.cache import PATCHES


class _Positional(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        return tuple(self.network(dict(zip(self.network.inputs, inputs, strict=True))).values())


def _example(model: Model) -> Batch:
    """One window: that is what an application forecasts at a time."""
    history, samples, sizes = len(model.network.lags), model.network.samples, model.card.sizes
    shapes = {
        "fixations": (history, 4),
        "poses": (history, 7),
        "ages": (history,),
        "mask": (history,),
        "samples": (samples, 3),
        "sample_poses": (samples, 7),
        "sample_ages": (samples,),
        "sample_mask": (samples,),
        "up": (3,),
        "globals": (sizes.observed - 1, sizes.features),
        "patches": (PATCHES, sizes.features),
        "patch_rays": (PATCHES, 3),
        "uniform": (sizes.future, 2),
        "normal": (sizes.future, 4),
    }
    return {
        name: torch.ones(1, *shapes[name], dtype=torch.bool if "mask" in name else None)
        for name in model.network.inputs
    }


def export(model_folder: str | Path, out: str | Path | None = None) -> Path:
    """Returns the file, which holds the weights, and the model's card under the metadata key `card`."""
    if not find_spec("onnxscript"):
        raise UserError('Export needs the ONNX packages. In a clone, run: pip install ".[onnx]"')
    model = load_spatial_model(model_folder)
    file = Path(out or f"{model.card.name}.onnx")
    if file.suffix != ".onnx":
        raise UserError(f"{file}: the name must end in .onnx.")
    example = _example(model)
    for logger in ("torch.onnx", "onnxscript"):
        logging.getLogger(logger).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # the exporter's own deprecations
        program = torch.onnx.export(
            _Positional(model.network).eval(),
            (list(example.values()),),
            input_names=list(example),
            output_names=list(model.network(example)),
            verbose=False,
        )
    assert program
    program.model.metadata_props["card"] = model.card.model_dump_json()
    program.model.graph.metadata_props.clear()
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    with replacing(file) as scratch:
        program.save(scratch, external_data=False)
    return file
