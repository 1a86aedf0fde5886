"""Write a model as ONNX. `docs/export.md` says how to feed it."""

import logging
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from scanpath3d.model.networks.network import Batch
from scanpath3d.model.saved import load_spatial_model
from scanpath3d.model.weights import METADATA_KEY, Metadata, read_metadata
from scanpath3d.pipeline.engine.files import replacing
from scanpath3d.pipeline.errors import UserError


class _Positional(nn.Module):
    """ONNX graphs take and give lists, and networks take and give dictionaries."""

    def __init__(self, network: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.network = network
        self.names = names

    def forward(self, inputs: list[Tensor]) -> tuple[Tensor, ...]:
        outputs = self.network(dict(zip(self.names, inputs, strict=True)))
        return tuple(outputs.values())


def write_onnx(
    network: nn.Module, example: Batch, metadata: Metadata, file: Path, dynamic_shapes: Sequence[object] = ()
) -> None:
    """Of a network that maps named tensors to named tensors.

    The graph takes the shapes of `example`, unless `dynamic_shapes` has an entry for each input, as `torch.export` has.
    """
    for logger in ("torch.onnx", "onnxscript"):
        logging.getLogger(logger).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # the exporter's own deprecations
        program = torch.onnx.export(
            _Positional(network, list(example)).eval(),
            (list(example.values()),),
            input_names=list(example),
            output_names=list(network(example)),
            dynamic_shapes=(list(dynamic_shapes),) if dynamic_shapes else None,
            verbose=False,
        )
    assert program
    program.model.metadata_props[METADATA_KEY] = metadata.model_dump_json()
    program.model.graph.metadata_props.clear()
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    with replacing(file) as scratch:
        program.save(scratch, external_data=False)


def export_window_model(folder: Path, file: Path, network_file: str | Path | None) -> None:
    """For one window: that is what an application forecasts at a time."""
    model = load_spatial_model(folder, network_file)
    try:
        write_onnx(model.network, model.network.example_batch(1), model.metadata, file)
    except torch.onnx.OnnxExporterError as error:
        raise UserError(
            f"{model.metadata.spec.network} cannot be written as ONNX. Its `forward` must keep to torch's operations, "
            f"and not branch on the values of tensors. Torch says: {error.__cause__ or error}"
        ) from None


def export(model_folder: str | Path, out: str | Path | None = None, network: str | Path | None = None) -> Path:
    """Returns the file, which holds the weights and the model's metadata. `network` is the user's own code."""
    if not find_spec("onnxscript"):
        raise UserError('Export needs the ONNX packages. In a clone, run: pip install ".[onnx]"')
    metadata = read_metadata(model_folder)
    file = Path(out or Path(f"{metadata.name}.onnx").name)  # someone else's model does not choose the folder
    if file.suffix != ".onnx":
        raise UserError(f"{file}: the name must end in .onnx.")
    metadata.spec.export(Path(model_folder), file, network)
    return file
