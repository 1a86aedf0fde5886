"""Check a network that someone else wrote against what the pipeline expects, before any time is spent on it."""

import torch
from torch import Tensor

from scanpath3d.model.networks.network import Network

_FRAME_INPUTS = ("globals", "patches", "patch_rays")
_WINDOWS = 2  # in the trial batch


def _fault_of_inputs(network: Network, has_frames: bool) -> str | None:
    known = network.input_shapes()
    if not network.inputs or not set(network.inputs) <= known.keys():
        return f"has inputs = {network.inputs!r}. That must be a tuple of names from {', '.join(known)}"
    for name in network.inputs:
        if name.startswith("sample") and not network.samples:
            return f"reads {name}, so its class must say how many samples it wants, such as samples = 6"
        if name in _FRAME_INPUTS and not has_frames:
            return f'reads {name}, so its variant needs vision = "image"'
    return None


def _fault_of_outputs(network: Network) -> str | None:
    with torch.no_grad():
        outputs = network.eval()(network.example_batch(_WINDOWS))
    if not isinstance(outputs, dict) or not all(isinstance(values, Tensor) for values in outputs.values()):
        return 'must return a dictionary of tensors from `forward`, such as {"path": path}'
    shapes = {name: list(values.shape) for name, values in outputs.items()}
    future = network.sizes.future
    expected = {"path": [_WINDOWS, future, 4]}
    if "radii" in outputs:
        expected["radii"] = [_WINDOWS, future, 3]
    if outputs.keys() & {"alternatives", "probabilities"}:
        count = outputs["probabilities"].shape[-1] if "probabilities" in outputs else 1
        expected["alternatives"] = [_WINDOWS, count, future, 4]
        expected["probabilities"] = [_WINDOWS, count]
    if shapes != expected:
        return f"returns the shapes {shapes} for {_WINDOWS} windows, and must return {expected}"
    return None


def fault_of(network: Network, has_frames: bool) -> str | None:
    """The end of a sentence that starts with the network's name, or None if all is well."""
    if not any(parameter.requires_grad for parameter in network.parameters()):
        return "has no parameters to train"
    return _fault_of_inputs(network, has_frames) or _fault_of_outputs(network)
