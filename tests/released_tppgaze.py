"""Random weights with the key names and shapes of TPP-Gaze's released checkpoints."""

import torch
from torch import nn


def _densenet201():
    modules, width = {"conv0": nn.Conv2d(3, 64, 7, bias=False), "norm0": nn.BatchNorm2d(64)}, 64
    for block, layers in enumerate((6, 12, 48, 32), 1):
        for layer in (f"denseblock{block}.denselayer{number + 1}" for number in range(layers)):
            modules |= {f"{layer}.norm1": nn.BatchNorm2d(width), f"{layer}.conv1": nn.Conv2d(width, 128, 1, bias=False)}
            modules |= {f"{layer}.norm2": nn.BatchNorm2d(128), f"{layer}.conv2": nn.Conv2d(128, 32, 3, bias=False)}
            width += 32
        if block < 4:
            modules[f"transition{block}.norm"] = nn.BatchNorm2d(width)
            modules[f"transition{block}.conv"] = nn.Conv2d(width, width // 2, 1, bias=False)
            width //= 2
    return modules | {"norm5": nn.BatchNorm2d(width)}


def released_state(history):
    modules = {f"metadata.backbone.features.features.0.features.{name}": m for name, m in _densenet201().items()}
    for number, (before, after) in enumerate([(2051, 8), (8, 16), (16, 1)], 1):
        modules[f"metadata.conv{number}"] = nn.Conv2d(before, after, 1, bias=False)
        modules[f"metadata.image_norm{number}"] = nn.BatchNorm2d(after)
    modules["metadata.fc1"] = nn.Linear(256, 256)
    modules |= {"inter_time_dist.linear": nn.Linear(512, 12), "marks_dist.linear": nn.Linear(512, 80)}
    state = {"context.context_init": torch.zeros(256)}
    if history == "rnn":
        modules["context.rnn"] = nn.GRU(3, 256)
    else:
        state |= {"context.encoder.alpha": torch.tensor(-0.1), "context.encoder.beta": torch.tensor(1.0)}
        modules["context.encoder.encoder.marks_linear"] = nn.Linear(2, 256)
        modules |= {
            f"context.encoder.encoder.layer_stack.{i}": nn.TransformerEncoderLayer(256, 4, 1024) for i in range(4)
        }
        modules |= {"context.encoder.rnn.rnn": nn.LSTM(256, 256), "context.encoder.rnn.projection": nn.Linear(256, 256)}
    return state | {
        f"{name}.{key}": value for name, module in modules.items() for key, value in module.state_dict().items()
    }
