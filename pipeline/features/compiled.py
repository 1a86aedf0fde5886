"""The encoder's layers compiled by OpenVINO, which runs them faster than torch does on a CPU."""

import sys
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

_PIECE = 4  # images that a core takes at a time


def load_openvino() -> Any:
    """It reports to its makers as it loads, unless its telemetry package cannot be imported."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


class CompiledLayers(nn.Module):
    """Stands in for frozen `layers`, given the tokens of one image as an `example` `[1, tokens, width]`.

    Each of torch's cores takes images of its own. If `live`, they all work on one image, which is then ready sooner.
    A CPU without bfloat16 instructions runs them in float32.
    """

    def __init__(self, layers: nn.Module, example: Tensor, bfloat16: bool, live: bool) -> None:
        super().__init__()
        openvino = load_openvino()
        core = openvino.Core()
        self.in_bfloat16 = bfloat16 and "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self._piece = 1 if live else _PIECE

        piece = example.repeat(self._piece, 1, 1)
        model = openvino.convert_model(torch.export.export(layers, (piece,)), input=list(piece.shape))
        threads = torch.get_num_threads()
        options = {
            "INFERENCE_PRECISION_HINT": "bf16" if self.in_bfloat16 else "f32",
            "PERFORMANCE_HINT": "LATENCY" if live else "THROUGHPUT",
            "NUM_STREAMS": str(1 if live else threads),
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # or processes side by side would all take the same cores
        }
        self._requests = openvino.AsyncInferQueue(core.compile_model(model, "CPU", options))
        self._requests.set_callback(lambda request, out: np.copyto(out, request.get_output_tensor().data))

    def forward(self, tokens: Tensor) -> Tensor:
        """float32 `[n, tokens, width]`, in and out."""
        padded = pad(tokens, (0, 0, 0, 0, 0, -len(tokens) % self._piece))  # a copy, which the results overwrite
        for piece in padded.split(self._piece):
            self._requests.start_async(piece.numpy(), userdata=piece.numpy())
        self._requests.wait_all()
        return padded[: len(tokens)]
