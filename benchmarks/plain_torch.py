"""The plain recipe's features and training: the stock DINOv2 and torch's own layers, in float32."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from benchmarks.inputs import ENCODER
from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.model.batches import make_batch, make_truth, to_device
from scanpath3d.model.networks.network import Batch, Network, sinusoid
from scanpath3d.model.networks.paper.spec import PaperSpec
from scanpath3d.model.networks.spec import Sizes
from scanpath3d.model.saved import Model, WindowMetadata, load_model
from scanpath3d.model.training.examples import Examples, mean_error
from scanpath3d.pipeline.features.encoder import normalise
from scanpath3d.pipeline.features.hardware import choose_hardware
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.settings import Compute
from scanpath3d.pipeline.streams import chunks
from scanpath3d.pipeline.windows.load import load_split
from scanpath3d.pipeline.windows.tracks import Windows

DEVICE = choose_hardware(Compute()).device
PAPER = PaperSpec()


class StockEncoder(nn.Module):
    def __init__(self, name: str = ENCODER) -> None:
        from transformers import AutoModel, logging

        super().__init__()
        logging.disable_progress_bar()
        self.network = AutoModel.from_pretrained(name).requires_grad_(False)
        self.width = self.network.config.hidden_size
        self.eval()

    def forward(self, pixels: Tensor) -> Any:
        return self.network(pixels).last_hidden_state


def features(encoder: Any, images: Array, batch_size: int = 32) -> Array:
    """uint8 `[n, 224, 224, 3]` -> float32 `[n, 257, width]`."""
    with torch.inference_mode():
        batches = torch.from_numpy(images.copy()).split(batch_size)
        return torch.cat([encoder(normalise(batch.to(DEVICE))).float().cpu() for batch in batches]).numpy()


class MappedFeatures:
    """float32 features in a memory-mapped `.npy` file, `[fixations, 257, width]`."""

    def __init__(self, file: Path) -> None:
        self.tokens = np.load(file, mmap_mode="r")

    def globals(self, index: Array) -> Tensor:
        return torch.from_numpy(self.tokens[index, 0])

    def patches(self, index: Array) -> Tensor:
        return torch.from_numpy(self.tokens[index, 1:])


class PlainPaper(Network):
    """The network of `paper`. Torch's layers drop out attention weights too, which ours do not."""

    inputs = ("fixations", "poses", "globals", "patches")

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        width = PAPER.width
        self.embed = nn.ModuleDict({name: nn.Linear(self.input_shapes()[name][-1], width) for name in self.inputs})
        shape = (width, PAPER.heads, PAPER.feed_forward, PAPER.dropout)
        options: dict[str, Any] = {"batch_first": True, "norm_first": True}
        layers = [nn.TransformerEncoderLayer(*shape, **options) for _ in range(PAPER.layers)]
        self.encoder = nn.Sequential(*layers, nn.LayerNorm(width))
        self.decoder = nn.ModuleList(nn.TransformerDecoderLayer(*shape, **options) for _ in range(PAPER.layers))
        self.queries = nn.Parameter(torch.randn(sizes.future, width))
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4))
        self.register_buffer("times", sinusoid(torch.arange(sizes.observed), width))

    def forward(self, batch: Batch) -> Batch:
        times = {"fixations": self.times, "poses": self.times, "globals": self.times[:-1], "patches": self.times[-1]}
        past, *context = (self.embed[name](batch[name]) + times[name] for name in self.inputs)
        memory = self.encoder(torch.cat(context, dim=1))
        tokens = torch.cat([past, self.queries.expand(len(past), -1, -1)], dim=1)
        for layer in self.decoder:
            tokens = layer(tokens, memory)
        return {"path": self.project(tokens[:, self.sizes.observed :])}

    def loss(self, batch: Batch, truth: Tensor) -> Tensor:
        path = self(batch)["path"].float()
        return mse_loss(path[..., :3], truth[..., :3]) + mse_loss(path[..., 3], truth[..., 3])


def adamw(network: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.AdamW(network.parameters(), PAPER.learning_rate, weight_decay=PAPER.weight_decay)


def _epochs(metadata: WindowMetadata, windows: Windows, mapped: MappedFeatures) -> Iterator[Model]:
    """The model after each epoch. It is given the batches that ours was."""
    torch.manual_seed(metadata.seed)
    network = PlainPaper(metadata.sizes).to(DEVICE)
    model = Model(metadata, network)
    optimizer = adamw(network)
    for epoch in range(PAPER.epochs):
        network.train()
        order = np.random.default_rng([metadata.seed, epoch]).permutation(windows.last)
        for rows in chunks(len(order), PAPER.batch):
            batch = to_device(make_batch(model, windows.tracks, order[rows], mapped), DEVICE)
            truth = make_truth(model, windows.tracks, order[rows]).to(DEVICE)
            optimizer.zero_grad()
            network.loss(batch, truth).backward()
            optimizer.step()
        yield model


def train(plan: Experiment, folder: Path) -> tuple[Model, float]:
    """On the `.npy` file of each split in `folder`. Gives the last model, and the least validation error."""
    metadata = load_model(plan.store.model("paper")).metadata
    validation = Examples(load_split(plan, "val"), MappedFeatures(folder / "val.npy"))
    errors = []
    for model in _epochs(metadata, load_split(plan, "train"), MappedFeatures(folder / "train.npy")):
        errors.append(mean_error(model, validation))
    return model, min(errors)
