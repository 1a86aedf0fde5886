"""A transformer encoder over poses and frames, and a decoder over the observed fixations and learned queries."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, mse_loss

from scanpath3d.model.networks.dropout import Dropout
from scanpath3d.model.networks.network import Batch, Network, sinusoid
from scanpath3d.model.networks.paper.attention import attend
from scanpath3d.model.networks.paper.spec import PaperSpec
from scanpath3d.model.networks.spec import Sizes


def blocked(attention: str, observed: int, future: int) -> Tensor | None:
    """`[n, n]`, minus infinity where the row's token may not attend to the column's. Observed tokens come first."""
    if attention == "bidirectional":
        return None
    mask = torch.full((observed + future, observed + future), -torch.inf).triu(1)
    if attention == "partial_causal":
        mask[:observed, :observed] = 0
    return mask


class _Attention(nn.MultiheadAttention):
    """The stock layer's weights, through `attend`. It has no dropout, whose draws would cost more than its products."""

    def forward(self, *inputs: Any, **options: Any) -> tuple[Tensor, None]:
        weights, biases = self.in_proj_weight.chunk(3), self.in_proj_bias.chunk(3)
        query, key, value = map(linear, inputs, weights, biases)
        mixed = attend(query, key, value, self.num_heads, options["attn_mask"])
        return self.out_proj(mixed), None


def _layers(spec: PaperSpec, cross_attention: bool) -> nn.ModuleList:
    kind = nn.TransformerDecoderLayer if cross_attention else nn.TransformerEncoderLayer
    layers = nn.ModuleList()
    for _ in range(spec.layers):
        layer = kind(spec.width, spec.heads, spec.feed_forward, batch_first=True, norm_first=True)
        for name, child in layer.named_children():
            if isinstance(child, nn.Dropout):
                setattr(layer, name, Dropout(spec.dropout))
            if isinstance(child, nn.MultiheadAttention):
                setattr(layer, name, _Attention(spec.width, spec.heads, batch_first=True))
        layers.append(layer)
    return layers


class PaperNetwork(Network):
    takes_bfloat16 = True
    times: Tensor
    mask: Tensor | None

    def __init__(self, spec: PaperSpec, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.spec = spec
        self.context = spec.context_length(sizes.observed)
        width = spec.width
        values = 4 if spec.space == "3d" else 3  # of a fixation

        sources = {}  # the encoder's inputs, with their widths
        if spec.pose:
            sources["poses"] = 7
        if spec.vision == "video":
            sources["globals"] = sizes.features
        if spec.vision != "none":
            sources["patches"] = sizes.features
            self.piece = 8
        self.inputs = ("fixations", *sources)
        self.embed = nn.ModuleDict({name: nn.Linear(size, width) for name, size in sources.items()})
        self.encoder = _layers(spec, cross_attention=False) if sources else nn.ModuleList()
        self.encoder_norm = nn.LayerNorm(width) if sources else nn.Identity()

        self.embed_fixation = nn.Linear(values, width)
        self.queries = nn.Parameter(torch.randn(sizes.future, width))
        self.decoder = _layers(spec, cross_attention=bool(sources))
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, values))
        self.register_buffer("times", sinusoid(torch.arange(sizes.observed), width), persistent=False)
        self.register_buffer("mask", blocked(spec.attention, self.context, sizes.future), persistent=False)

    def _visual_context(self, batch: Batch) -> Tensor | None:
        """`[batch, tokens, width]`. A pose and a frame of one moment get the same time code."""
        if not self.embed:
            return None
        times = {"poses": self.times, "globals": self.times[:-1], "patches": self.times[-1]}
        parts = []
        for name, embed in self.embed.items():
            embedded = embed(batch[name])
            parts.append(embedded + times[name].to(embedded.dtype))  # bfloat16 tokens stay so through the encoder
        tokens = torch.cat(parts, dim=1)
        for layer in self.encoder:
            tokens = layer(tokens)
        return torch.as_tensor(self.encoder_norm(tokens))

    def decode(self, past: Tensor, memory: Tensor | None) -> Tensor:
        """Embedded fixations `[batch, context, width]` -> `[batch, context + future, width]`."""
        tokens = torch.cat([past, self.queries.expand(past.shape[0], -1, -1)], dim=1)
        for layer in self.decoder:
            tokens = layer(tokens, self.mask) if memory is None else layer(tokens, memory, self.mask)
        return tokens

    def _path(self, batch: Batch) -> Tensor:
        observed = self.embed_fixation(batch["fixations"]) + self.times
        past = observed[:, self.sizes.observed - self.context :]
        tokens = self.decode(past, self._visual_context(batch))
        return torch.as_tensor(self.project(tokens[:, self.context :]))

    def forward(self, batch: Batch) -> Batch:
        path = self._path(batch)
        positions, durations = path[..., :-1], path[..., -1:]
        return {"path": torch.cat([positions, durations.clamp(min=0)], dim=-1)}

    def loss(self, batch: Batch, truth: Tensor) -> Tensor:
        path = self._path(batch).float()
        position_loss = mse_loss(path[..., :-1], truth[..., :-1])
        duration_loss = mse_loss(path[..., -1], truth[..., -1])
        return self.spec.position_weight * position_loss + self.spec.duration_weight * duration_loss
