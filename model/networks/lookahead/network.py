"""An MLP drafts paths from recent motion; places that were looked at before, or are in view, then attract them.

Shapes: B windows, T future steps, K alternatives, N places. Everything is in the canonical frame.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn

from scanpath3d.model.networks.lookahead.describe import MOTION, PLACE, motion, norm, place
from scanpath3d.model.networks.lookahead.loss import Draft, draft_loss
from scanpath3d.model.networks.lookahead.mirror import mirror
from scanpath3d.model.networks.lookahead.places import TOKEN, PatchPlaces, Places, nearby_mean, towards_median
from scanpath3d.model.networks.lookahead.spec import LookaheadSpec
from scanpath3d.model.networks.network import Batch, Network, float32_only
from scanpath3d.model.networks.spec import Sizes
from scanpath3d.pipeline.fixations.detect import Rule
from scanpath3d.pipeline.geometry import Array
from scanpath3d.pipeline.windows.tracks import Windows, with_thresholds

_FIXATION_INPUTS = ("fixations", "poses", "ages", "mask")
_SAMPLE_INPUTS = ("samples", "sample_poses", "sample_ages", "sample_mask")
_RECENT = 10  # fixations that the MLP reads directly
_DRAWN = 64  # past fixations drawn for a training step; a forecast reads the whole history
_WIDTH = 192
_ENTRY = 16  # channels for each recent fixation and sample
_KEY = 24
_HEADS = 4
_POINT_PARTS = [3, 1, 1, 3]  # for each step: offset, log duration, trust in the offset, log radii
_PATH_PARTS = [3, 1, 1, 1]  # for each step of an alternative: offset, log duration, log sharpness, pull
_TYPICAL_LOG_DURATION = -2.3


def _mlp() -> nn.Module:
    return nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 2 * _WIDTH), nn.GELU(), nn.Linear(2 * _WIDTH, _WIDTH))


def _with_duration(points: Tensor, log_duration: Tensor) -> Tensor:
    return torch.cat([points, (log_duration + _TYPICAL_LOG_DURATION).exp()], -1)


class Lookahead(Network):
    max_gradient_norm = 1.0
    betas = (0.9, 0.98)
    takes_bfloat16 = True
    calibrated = True
    prior: Tensor  # [history] log-weight of each past fixation
    region_scale: Tensor  # [T, 1]

    def __init__(self, spec: LookaheadSpec, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.spec = spec
        self.samples = spec.samples
        self.past_fixations = spec.history
        self.recent = min(spec.history, _RECENT)
        sees = spec.vision == "image"
        self.piece = 32 if sees else 128

        # The MLP reads each recent fixation and sample in brief, and the newest of each in full.
        self.inputs = _FIXATION_INPUTS
        stem_width = _ENTRY * self.recent + MOTION + 1
        if spec.samples:
            self.inputs += _SAMPLE_INPUTS
            stem_width += _ENTRY * spec.samples + MOTION
        if spec.gravity:
            self.inputs += ("up",)
            stem_width += 3
        if sees:
            self.inputs += ("patches", "patch_rays")

        self.embed_fixation = nn.Linear(MOTION + 1, _ENTRY)
        self.embed_sample = nn.Linear(MOTION, _ENTRY) if spec.samples else None
        self.embed_place = nn.Linear(PLACE + 1, TOKEN)
        self.patch_places = PatchPlaces(sizes.features) if sees else None
        self.stem = nn.Linear(stem_width, _WIDTH)
        self.before = _mlp()  # and after the attention over places
        self.after = _mlp()
        self.ask = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, _HEADS * TOKEN))
        self.answer = nn.Linear(_HEADS * TOKEN, _WIDTH)
        self.norm = nn.LayerNorm(_WIDTH)
        steps, count = sizes.future, spec.alternatives
        self.keys = nn.Linear(TOKEN, _KEY)
        self.queries = nn.Linear(_WIDTH, (steps + count) * _KEY)
        self.out_parts = [steps * sum(_POINT_PARTS), count * steps * sum(_PATH_PARTS), count]
        self.out = nn.Linear(_WIDTH, sum(self.out_parts))
        with torch.no_grad():  # start near "the eyes stay where they are"
            self.out.weight *= 0.1
            self.out.bias.zero_()

        # Training draws old fixations sparsely. Weighting each by its chance of being drawn lets a forecast read
        # them all and see the same balance of old and new.
        sparseness = 4 * max(spec.history - _DRAWN, 0) / (_DRAWN - _RECENT) ** 2
        beyond_recent = torch.from_numpy(self.lags - _RECENT).float().clamp(min=0)
        self.register_buffer("prior", -0.5 * torch.log1p(sparseness * beyond_recent), persistent=False)
        self.register_buffer("region_scale", torch.ones(steps, 1))

    def _recent_motion(self, batch: Batch, dwell: Tensor, now: Tensor) -> Tensor:
        """`[B, width]`"""
        fixations, poses, ages, mask = (batch[name][:, -self.recent :] for name in _FIXATION_INPUTS)
        moved = motion(fixations[..., :3], poses, ages, mask, now)
        described = torch.cat([moved, dwell[..., -self.recent :]], 1).mT
        parts = [self.embed_fixation(described).relu().flatten(1), described[:, -1]]
        if self.embed_sample is not None:
            samples, poses, ages, mask = (batch[name] for name in _SAMPLE_INPUTS)
            described = motion(samples, poses, ages, mask, now).mT
            parts += [self.embed_sample(described).relu().flatten(1), described[:, -1]]
        if self.spec.gravity:
            parts.append(2 * batch["up"])
        state: Tensor = self.stem(torch.cat(parts, 1)).float()
        return state + torch.as_tensor(self.before(state))

    def _places(self, batch: Batch, dwell: Tensor, now: Tensor) -> Places:
        points = batch["fixations"][..., :3]
        described = torch.cat([place(points, batch["poses"], batch["ages"], now), dwell], 1).mT.contiguous()
        reads_whole_history = points.shape[1] == len(self.prior)
        log_weights = torch.where(batch["mask"], self.prior if reads_whole_history else 0.0, -1e4)
        visited = Places(self.embed_place(described).relu(), points, log_weights)
        if self.patch_places is None:
            return visited
        in_view = self.patch_places(batch["patches"], batch["patch_rays"], now.mT, points[:, -self.recent :])
        return Places(*(torch.cat(pair, 1) for pair in zip(visited, in_view, strict=True)))

    def _attend(self, state: Tensor, places: Places) -> Tensor:
        """Let the state `[B, width]` read the places."""
        queries = self.ask(state).unflatten(1, (_HEADS, -1)) * TOKEN**-0.5
        attention = (queries @ places.tokens.mT + places.log_weights[:, None]).softmax(-1)
        state = state + self.answer((attention @ places.tokens).flatten(1))
        return torch.as_tensor(self.norm(state + self.after(state)))

    def _paths(self, head: Tensor, preference: Tensor, places: Tensor, now: Tensor) -> Draft:
        """From the last layer's outputs, and how much each step and each alternative prefers each place."""
        steps, count = self.sizes.future, self.spec.alternatives
        point_head, path_head, logits = head.split(self.out_parts, 1)
        origin = now.mT
        scale = (norm(now) + 1) / 4  # offsets grow with range

        offset, log_duration, trust_logit, log_radii = point_head.unflatten(1, (steps, -1)).split(_POINT_PARTS, -1)
        revisit = preference[:, :steps].log_softmax(-1)
        chances = revisit.exp()
        trust = (2 * trust_logit + 2).clamp(-10, 10).exp()
        point = _with_duration(towards_median(origin + scale * offset, trust, chances, places), log_duration)

        # Each point of an alternative moves part of the way to the preferred places near it.
        offset, log_duration, log_sharpness, pull = path_head.unflatten(1, (count * steps, -1)).split(_PATH_PARTS, -1)
        start = origin + scale * offset
        sharpness = (log_sharpness / 2).clamp(max=5).exp()  # 1 / m^2
        target = nearby_mean(start, sharpness, preference[:, steps:], places)
        paths = _with_duration(start + (pull - 1).sigmoid() * (target - start), log_duration)
        return Draft(point, paths.unflatten(1, (count, steps)), logits, scale * log_radii.exp(), revisit, places)

    def draft(self, batch: Batch) -> Draft:
        now = batch["samples" if self.samples else "fixations"][:, -1, :3, None]  # [B, 3, 1] the gaze point
        dwell = (batch["fixations"][:, None, :, 3] + 0.01).log() - _TYPICAL_LOG_DURATION
        state = self._recent_motion(batch, dwell, now)
        places = self._places(batch, dwell, now)
        state = self._attend(state, places)
        head = self.out(state).float()
        queries = self.queries(state).unflatten(1, (-1, _KEY)) * _KEY**-0.5
        preference = queries @ self.keys(places.tokens).mT + places.log_weights[:, None]  # [B, T + K, N]
        with float32_only(head):
            return self._paths(head, preference, places.points, now)

    def forward(self, batch: Batch) -> Batch:
        draft = self.draft(batch)
        return {
            "path": draft.point,
            "alternatives": draft.paths,
            "probabilities": draft.logits.softmax(-1),
            "radii": draft.radii * self.region_scale,
        }

    def loss(self, batch: Batch, truth: Tensor) -> Tensor:
        draft = self.draft(batch)
        with float32_only(truth):
            return draft_loss(draft, truth)

    def augment(self, batch: Batch, truth: Tensor) -> tuple[Batch, Tensor]:
        if not self.spec.mirror:
            return batch, truth
        return mirror(batch, truth, torch.rand(len(truth), device=truth.device) < 0.5)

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
        depth = (rank - _RECENT + random.random(_DRAWN)).clip(0) / (_DRAWN - _RECENT)  # 0 to 1 into the older past
        skipped = ((len(self.lags) - _DRAWN) * depth**2).astype(int)
        return np.asarray(rank + skipped)[::-1]

    def batch_size(self, stated: int, examples: int) -> int:
        """Smaller on little data, so that an epoch still has 32 steps."""
        return min(stated, max(examples // 32, 8))

    def rate(self, progress: float) -> float:
        """It rises over the first 5% of the steps, and then falls to 0."""
        return min(0.01 + progress / 0.05, (1 - progress) / 0.95)

    def calibrate(self, outputs: dict[str, Array], truth: Array) -> None:
        """Scale each step's ellipsoid until it holds the stated share of these windows (split conformal)."""
        miss = (outputs["path"] - truth)[..., :3]
        scales = np.linalg.norm(miss / outputs["radii"], axis=-1)  # [windows, T] that would just hold the truth
        rank = min(math.ceil((len(scales) + 1) * self.spec.coverage), len(scales)) - 1
        self.region_scale *= torch.from_numpy(np.sort(scales, axis=0)[rank, :, None]).to(self.region_scale)
