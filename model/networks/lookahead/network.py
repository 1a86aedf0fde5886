"""An MLP drafts paths from recent motion; places that were looked at before, or are in view, then attract them.

Shapes: B windows, T future steps, K alternatives, N places. Everything is in the canonical frame.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn

from scanpath3d.model.networks.lookahead.describe import MOTION, PLACE, motion, norm, place
from scanpath3d.model.networks.lookahead.loss import Draft, draft_loss, mirror, squared_distances
from scanpath3d.model.networks.lookahead.spec import LookaheadSpec
from scanpath3d.model.networks.network import Batch, Network
from scanpath3d.model.networks.spec import Sizes
from scanpath3d.pipeline.fixations.detect import Rule
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.windows.tracks import Windows, with_thresholds

_RECENT = 10  # fixations that the MLP reads directly
_DRAWN = 64  # past fixations drawn for a training step; a forecast reads the whole history
_WIDTH, _TOKEN, _KEY, _HEADS = 192, 64, 24, 4
_TYPICAL_LOG_DURATION = -2.3


def _mlp() -> nn.Module:
    return nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 2 * _WIDTH), nn.GELU(), nn.Linear(2 * _WIDTH, _WIDTH))


class PatchPlaces(nn.Module):
    """Makes each image patch a place: along the patch's viewing direction, at a range read from its features."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.read = nn.Linear(features, _TOKEN + 2)
        self.embed_direction = nn.Linear(9, _TOKEN)
        with torch.no_grad():
            self.read.weight *= 0.1

    def forward(self, patches: Tensor, rays: Tensor, now: Tensor, past: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Tokens `[B, 256, 64]`, places `[B, 256, 3]` and log-weights `[B, 256]`. `now` is `[B, 1, 3]`."""
        looks, log_range, weight = (self.read(patches) * 0.2).split([_TOKEN, 1, 1], dim=-1)
        turn = rays - now / norm(now, -1)
        angle = norm(turn, -1)
        visited = (-squared_distances(rays, past / norm(past, -1)) / 0.02).exp().sum(-1, keepdim=True).log1p()
        direction = torch.cat(
            [
                rays,
                turn / (angle + 0.05),
                (5 * angle + 0.05).log() * 0.6,
                visited,
                norm(now, -1).log().expand_as(angle),
            ],
            -1,
        )
        tokens = (looks * 3 + self.embed_direction(direction)).relu()
        return tokens, rays * (log_range + 0.8).clamp(-3, 4).exp(), weight[..., 0] * 3 - 3


class Lookahead(Network):
    max_gradient_norm = 1.0
    betas = (0.9, 0.98)
    calibrated = True
    prior: Tensor
    region_scale: Tensor

    def __init__(self, spec: LookaheadSpec, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.spec = spec
        self.steps = sizes.future
        self.samples = spec.samples
        self.past_fixations = spec.history
        self.recent = min(spec.history, _RECENT)
        self.inputs = ("fixations", "poses", "ages", "mask")
        self.inputs += ("samples", "sample_poses", "sample_ages", "sample_mask") if spec.samples else ()
        self.inputs += ("up",) if spec.gravity else ()
        self.inputs += ("patches", "patch_rays") if spec.vision == "image" else ()

        # Each recent fixation and sample gets 16 channels; the newest of each also goes in whole.
        width = 16 * self.recent + MOTION + 1 + (16 * spec.samples + MOTION if spec.samples else 0) + 3 * spec.gravity
        self.embed_fixation = nn.Linear(MOTION + 1, 16)
        self.embed_sample = nn.Linear(MOTION, 16) if spec.samples else None
        self.embed_place = nn.Linear(PLACE + 1, _TOKEN)
        self.patch_places = PatchPlaces(sizes.features) if spec.vision == "image" else None
        self.stem, self.before, self.after = nn.Linear(width, _WIDTH), _mlp(), _mlp()
        self.ask = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, _HEADS * _TOKEN))
        self.answer, self.norm = nn.Linear(_HEADS * _TOKEN, _WIDTH), nn.LayerNorm(_WIDTH)
        self.keys, self.queries = nn.Linear(_TOKEN, _KEY), nn.Linear(_WIDTH, (self.steps + spec.alternatives) * _KEY)
        self.parts = [8 * self.steps, 6 * self.steps * spec.alternatives, spec.alternatives]
        self.out = nn.Linear(_WIDTH, sum(self.parts))
        with torch.no_grad():  # start near "the eyes stay where they are"
            self.out.weight *= 0.1
            self.out.bias.zero_()

        # Training draws old fixations sparsely. Weighting each by its chance of being drawn lets a forecast read
        # them all and see the same balance of old and new.
        sparseness = 4 * max(spec.history - _DRAWN, 0) / (_DRAWN - _RECENT) ** 2
        old = torch.from_numpy(self.lags - _RECENT).float().clamp(min=0)
        self.register_buffer("prior", -0.5 * torch.log1p(sparseness * old), persistent=False)
        self.register_buffer("region_scale", torch.ones(self.steps, 1))

    @property
    def _cuts_more_windows(self) -> bool:
        """Fixations at other thresholds have no frames in the store."""
        return bool(self.spec.more_thresholds) and self.spec.vision == "none"

    @property
    def trains_on_samples(self) -> bool:
        return super().trains_on_samples or self._cuts_more_windows

    def training_windows(self, windows: Windows, rule: Rule, stride: int) -> Windows:
        if not self._cuts_more_windows:
            return windows
        return with_thresholds(windows, rule, [1, *self.spec.more_thresholds]).keeping(slice(None, None, stride))

    def training_lags(self, random: np.random.Generator) -> Array:
        """Every recent fixation, then ever sparser random ones."""
        if len(self.lags) <= _DRAWN:
            return self.lags
        rank = np.arange(_DRAWN)
        old = (rank - _RECENT + random.random(_DRAWN)).clip(0) / (_DRAWN - _RECENT)
        return np.asarray(rank + ((len(self.lags) - _DRAWN) * old**2).astype(int))[::-1]

    def _recent_motion(self, batch: Batch, dwell: Tensor, now: Tensor) -> Tensor:
        fixations, poses, ages, mask = (batch[name][:, -self.recent :] for name in self.inputs[:4])
        described = torch.cat([motion(fixations[..., :3], poses, ages, mask, now), dwell[..., -self.recent :]], 1).mT
        parts = [self.embed_fixation(described).relu().flatten(1), described[:, -1]]
        if self.embed_sample is not None:
            samples, poses, ages, mask = (batch[name] for name in self.inputs[4:8])
            described = motion(samples, poses, ages, mask, now).mT
            parts += [self.embed_sample(described).relu().flatten(1), described[:, -1]]
        state: Tensor = self.stem(torch.cat([*parts, 2 * batch["up"]] if self.spec.gravity else parts, 1))
        return state + torch.as_tensor(self.before(state))

    def _places(self, batch: Batch, dwell: Tensor, now: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Tokens `[B, N, 64]`, places `[B, N, 3]` and their log-weights `[B, N]`."""
        places = batch["fixations"][..., :3]
        described = torch.cat([place(places, batch["poses"], batch["ages"], now), dwell], 1).mT.contiguous()
        prior = self.prior if places.shape[1] == len(self.prior) else 0.0
        found = self.embed_place(described).relu(), places, torch.where(batch["mask"], prior, -1e4)
        if self.patch_places is None:
            return found
        seen = self.patch_places(batch["patches"], batch["patch_rays"], now.mT, places[:, -self.recent :])
        tokens, places, weights = (torch.cat(pair, 1) for pair in zip(found, seen, strict=True))
        return tokens, places, weights

    def draft(self, batch: Batch) -> Draft:
        steps, count = self.steps, self.spec.alternatives
        now = batch["samples" if self.samples else "fixations"][:, -1, :3, None]  # [B, 3, 1]
        dwell = (batch["fixations"][:, None, :, 3] + 0.01).log() - _TYPICAL_LOG_DURATION
        state = self._recent_motion(batch, dwell, now)  # [B, width]
        tokens, places, weights = self._places(batch, dwell, now)
        ask = self.ask(state).unflatten(1, (_HEADS, -1)) * _TOKEN**-0.5
        state = state + self.answer(((ask @ tokens.mT + weights[:, None]).softmax(-1) @ tokens).flatten(1))
        state = self.norm(state + self.after(state))

        one, many, logits = self.out(state).split(self.parts, 1)
        one, many = one.unflatten(1, (steps, 8)), many.unflatten(1, (count * steps, 6))
        queries = self.queries(state).unflatten(1, (steps + count, -1)) * _KEY**-0.5
        liking = queries @ self.keys(tokens).mT + weights[:, None]  # [B, T + K, N]
        origin, unit = now.mT, (norm(now) + 1) / 4  # offsets grow with range

        # The point: two Weiszfeld steps from its draft towards the geometric median of the likely places, since the
        # median is what minimises the expected distance.
        revisit = liking[:, :steps].log_softmax(-1)
        chance, trust = revisit.exp(), (2 * one[..., 4:5] + 2).clamp(-10, 10).exp()
        point = start = origin + unit * one[..., :3]
        for _ in range(2):
            pull = chance * (squared_distances(point, places) + 0.04).rsqrt()
            point = (pull @ places + trust * start) / (pull.sum(-1, keepdim=True) + trust)

        # The alternatives: each drafted point moves part of the way to the liked places near it.
        start = origin + unit * many[..., :3]  # [B, K * T, 3]
        sharpness = (many[..., 4:5] / 2).clamp(max=5).exp()  # 1 / m^2
        near = (
            torch.cat([2 * sharpness * start, -sharpness], -1)
            @ torch.cat([places, places.square().sum(-1, keepdim=True)], -1).mT
        )
        share = (near.unflatten(1, (count, steps)) + liking[:, steps:, None]).flatten(1, 2).softmax(-1)
        paths = start + (many[..., 5:] - 1).sigmoid() * (share @ places - start)

        point = torch.cat([point, (one[..., 3:4] + _TYPICAL_LOG_DURATION).exp()], -1)
        paths = torch.cat([paths, (many[..., 3:4] + _TYPICAL_LOG_DURATION).exp()], -1).unflatten(1, (count, steps))
        return Draft(point, paths, logits, unit * one[..., 5:].exp(), revisit, places)

    def forward(self, batch: Batch) -> Batch:
        draft = self.draft(batch)
        return {
            "path": draft.point,
            "alternatives": draft.paths,
            "probabilities": draft.logits.softmax(-1),
            "radii": draft.radii * self.region_scale,
        }

    def loss(self, batch: Batch, truth: Tensor) -> Tensor:
        batch = mirror(batch | {"truth": truth}, torch.rand(len(truth), device=truth.device) < 0.5 * self.spec.mirror)
        truth = batch.pop("truth")
        return draft_loss(self.draft(batch), truth)

    def batch_size(self, stated: int, examples: int) -> int:
        """Smaller on little data, so that an epoch still has 32 steps."""
        return min(stated, max(examples // 32, 8))

    def rate(self, progress: float) -> float:
        return min(0.01 + progress / 0.05, (1 - progress) / 0.95)

    def calibrate(self, outputs: dict[str, Array], truth: Array) -> None:
        """Scale each step's ellipsoid until it holds the stated share of these windows (split conformal)."""
        reach = np.linalg.norm((outputs["path"] - truth)[..., :3] / outputs["radii"], axis=-1)
        rank = min(math.ceil((len(reach) + 1) * self.spec.coverage), len(reach)) - 1
        self.region_scale *= torch.from_numpy(np.sort(reach, axis=0)[rank, :, None]).to(self.region_scale)
