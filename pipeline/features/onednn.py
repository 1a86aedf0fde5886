"""Float32 products through oneDNN. Torch sends only bfloat16 ones there, and its own are slow on AMD's CPUs."""

from torch import Tensor, nn
from torch.nn.functional import linear


class OneDnnLinear(nn.Module):
    """Stands in for a frozen `layer`."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._weight = layer.weight.to_mkldnn()
        self._bias = None if layer.bias is None else layer.bias.to_mkldnn()

    def forward(self, input: Tensor) -> Tensor:
        return linear(input.to_mkldnn(), self._weight, self._bias).to_dense()
