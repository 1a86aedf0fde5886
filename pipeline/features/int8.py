"""Linear layers in 8-bit integers, for CPUs."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from scanpath3d.pipeline.features.threads import one_core_each, spread, thread_count
from scanpath3d.pipeline.geometry import Array

_SMOOTHING = 0.35  # how much of an input channel's excess size is moved into the weights


def integer_product(weights: Array, scales: Array) -> Callable[[Array], Array]:
    """uint8 `[n, k]` -> float32 `[n, m]`: the exact product with int8 `weights` `[k, m]`, times `scales` `[m]`.

    ONNX Runtime has kernels for every common CPU. Torch's are fast only with VNNI.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it reports to its makers unless this is set before it loads
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    constants = {"weights": weights, "one": np.ones((), np.float32), "scales": scales}
    graph = helper.make_graph(
        [helper.make_node("MatMulIntegerToFloat", ["x", *constants], ["y"], domain="com.microsoft")],
        "product",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, [None, len(weights)])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda x: np.asarray(session.run(None, {"x": x})[0])


def _floored(sizes: Tensor, share: float) -> Tensor:
    return sizes.clamp(min=share * sizes.median().item() + 1e-12)


class Int8Linear(nn.Module):
    """`layer`, given the root mean square `input_sizes` `[in]` of each input channel.

    DINOv2 has a few channels and tokens that dwarf the rest, so one scale for a whole tensor ruins it. Channels are
    evened out against the weights once, and each token gets its own range as it comes.
    """

    def __init__(self, layer: nn.Linear, input_sizes: Tensor) -> None:
        super().__init__()
        weight_sizes = torch.linalg.vector_norm(layer.weight, dim=0)
        self._even = _floored(weight_sizes, 0.1) ** (1 - _SMOOTHING) / _floored(input_sizes, 0.3) ** _SMOOTHING
        weights = layer.weight / self._even
        # AVX2 adds the products of neighbours in 16 bits, and clips. 255 times a pair of at most 128 fits.
        pairs = weights[:, :-1:2] + weights[:, 1::2]
        largest = torch.stack([weights.amax(1), -weights.amin(1), pairs.abs_().amax(1)]).amax(0)
        scales = largest.clamp(min=1e-20) / 127
        integers = weights.div_(scales[:, None]).round_()
        self._product = integer_product(integers.numpy().astype(np.int8).T, scales.numpy())
        self._sums = integers.sum(1) * scales
        self._bias = torch.zeros(len(scales)) if layer.bias is None else layer.bias.clone()

    def forward(self, input: Tensor) -> Tensor:
        x = input.flatten(0, -2) * self._even
        low = x.amin(1, keepdim=True).clamp_(max=0)
        high = x.amax(1, keepdim=True).clamp_(min=1e-20)
        step = (high - low) / 255
        low /= step
        levels = x.div_(step).sub_(low - 0.5).numpy().astype(np.uint8)  # x = (levels + low) * step, to half a step
        parts = list(spread(self._product, np.array_split(levels, min(thread_count(), 8))))
        y = torch.from_numpy(np.concatenate(parts) if len(parts) > 1 else parts[0])
        y.addcmul_(low, self._sums)
        return torch.addcmul(self._bias, y, step, out=y).view(*input.shape[:-1], -1)


@contextmanager
def recording_sizes(network: nn.Module) -> Iterator[dict[str, Tensor]]:
    """After the block, it holds the root mean square `[in]` of what each linear layer was given, by its name."""
    sizes: dict[str, Tensor] = {}
    squares: dict[str, list[Tensor]] = defaultdict(list)

    def record(name: str, layer: nn.Module, inputs: tuple[Tensor]) -> None:
        squares[name].append(inputs[0].flatten(0, -2).square().mean(0))

    with ExitStack() as hooks:
        for name, layer in network.named_modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_pre_hook(partial(record, name)))
        yield sizes
    for name, found in squares.items():  # sorted, so that the order in which threads came does not reach the sum
        sizes[name] = torch.stack(found).sort(0).values.mean(0).sqrt()


def int8_layers(network: nn.Module, sizes: dict[str, Tensor]) -> dict[str, nn.Module]:
    with one_core_each():
        layers = spread(lambda name: Int8Linear(cast(nn.Linear, network.get_submodule(name)), sizes[name]), sizes)
        return dict(zip(sizes, layers, strict=True))


def swap(network: nn.Module, layers: dict[str, nn.Module]) -> dict[str, nn.Module]:
    """Put `layers` in by name, and return those that were there."""
    before = {name: network.get_submodule(name) for name in layers}
    for name, layer in layers.items():
        network.set_submodule(name, layer)
    return before
