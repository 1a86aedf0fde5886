"""TPP-Gaze with the weights that its authors released, for the zero-shot rows."""

import pickle
import re
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from scanpath3d.model.networks.network import sinusoid
from scanpath3d.model.networks.spec import Sizes
from scanpath3d.model.networks.tppgaze.network import WIDTH, TppGaze
from scanpath3d.model.networks.tppgaze.spec import TppGazeSpec
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.encoder import normalise
from scanpath3d.pipeline.geometry import Array

IMAGE_PX = 512
BACKBONE = "metadata.backbone.features.features.0.features."
_LOG_DURATION = (-1.5126096, 0.5891745)  # the released model's mean and deviation
_RENAMED = {
    r"context\.rnn\.": "history.",
    r"context\.encoder\.encoder\.marks_linear\.": "history.embed.",
    r"context\.encoder\.encoder\.layer_stack\.": "history.layers.",
    r"context\.encoder\.rnn\.rnn\.": "history.lstm.",
    r"context\.encoder\.rnn\.projection\.": "history.out.",
    **{rf"metadata\.conv{i + 1}\.": f"image.convolutions.{i}." for i in range(3)},
    **{rf"metadata\.image_norm{i + 1}\.": f"image.norms.{i}." for i in range(3)},
    r"metadata\.fc1\.": "image.out.",
    r"inter_time_dist\.linear\.": "duration.",
    r"marks_dist\.linear\.": "position.",
}


class TransformerHistory(nn.Module):
    """As released, whose attention runs across the batch and never across time.

    With upstream's `n_simulations=1`, each event attends to itself alone. That is what this does, for any batch.
    """

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(2, WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH)
        self.layers = nn.ModuleList(nn.TransformerEncoderLayer(WIDTH, 4, 1024) for _ in range(4))
        self.lstm = nn.LSTM(WIDTH, WIDTH, batch_first=True)

    def forward(self, events: Tensor) -> Tensor:
        alone = events.reshape(1, -1, 3)  # sequences of length one
        tokens = self.embed(alone[..., 1:])
        time_code = sinusoid(alone[..., 0], WIDTH)
        for layer in self.layers:
            tokens = layer(tokens + time_code)
        states, _ = self.lstm(tokens.view(*events.shape[:2], WIDTH))
        return torch.as_tensor(self.out(states))


def input_pixels(image: Image.Image, sideways: bool) -> Array:
    """`[512, 512, 3]` uint8, as upstream makes it of an upright picture: decoded in full, and resized bilinearly."""
    upright = image.transpose(Image.Transpose.ROTATE_270) if sideways else image
    return np.array(upright.convert("RGB").resize((IMAGE_PX, IMAGE_PX), Image.Resampling.BILINEAR))


def densenet_map(weights: dict[str, Tensor], images: Tensor) -> Tensor:
    """uint8 `[n, 512, 512, 3]` -> `[n, 256, 2048]`: three outputs of DenseNet-201's last block.

    It runs straight from the checkpoint's tensors, which spares users torchvision for one optional row.
    """

    def norm(x: Tensor, name: str) -> Tensor:
        mean, variance, scale, shift = (
            weights[f"{name}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
        )
        return functional.batch_norm(x, mean, variance, scale, shift)

    def convolve(x: Tensor, name: str, stride: int = 1) -> Tensor:
        kernel = weights[f"{name}.weight"]
        return functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)

    x = functional.max_pool2d(norm(convolve(normalise(images), "conv0", 2), "norm0").relu(), 3, 2, 1)
    for block, layers in enumerate((6, 12, 48, 31), start=1):
        for layer in (f"denseblock{block}.denselayer{number + 1}" for number in range(layers)):
            narrow = convolve(norm(x, f"{layer}.norm1").relu(), f"{layer}.conv1")
            x = torch.cat([x, convolve(norm(narrow, f"{layer}.norm2").relu(), f"{layer}.conv2")], dim=1)
        if block < 4:
            x = functional.avg_pool2d(convolve(norm(x, f"transition{block}.norm").relu(), f"transition{block}.conv"), 2)
    normed = norm(x, "denseblock4.denselayer32.norm1")
    narrow = convolve(normed.relu(), "denseblock4.denselayer32.conv1")
    return torch.cat([normed, narrow, x[:, -32:]], dim=1).flatten(2).transpose(1, 2)


def load_released(file: Path, observed: int, future: int, device: torch.device) -> tuple[TppGaze, dict[str, Tensor]]:
    """The network, and the weights for `densenet_map`, from `model_transformer.pth` or `model_rnn.pth`."""
    network = TppGaze(TppGazeSpec(space="2d"), Sizes(observed, future, 2048))
    state = {
        "mean": torch.tensor([_LOG_DURATION[0], 0.5, 0.5]),
        "deviation": torch.tensor([_LOG_DURATION[1], *[(IMAGE_PX - 1) / IMAGE_PX / 2] * 2]),
    }
    try:
        released = torch.load(file, map_location=device, weights_only=True)
        if "context.encoder.encoder.marks_linear.weight" in released:
            network.history = TransformerHistory()
        for key, tensor in released.items():
            for pattern, name in _RENAMED.items():
                if match := re.match(pattern, key):
                    state[name + key[match.end() :]] = tensor.flatten(1) if tensor.ndim == 4 else tensor
        network.load_state_dict(state)
        backbone = {key.removeprefix(BACKBONE): tensor for key, tensor in released.items() if key.startswith(BACKBONE)}
        densenet_map(backbone, torch.zeros(1, 32, 32, 3, device=device))  # finds any missing or misshapen tensor
    except (OSError, RuntimeError, KeyError, AttributeError, EOFError, pickle.UnpicklingError) as error:
        raise UserError(
            f"{file} is not a released TPP-Gaze checkpoint ({str(error)[:200]}). Download model_transformer.pth from "
            "the releases of github.com/phuselab/tppgaze."
        ) from None
    return network.eval().to(device), backbone
