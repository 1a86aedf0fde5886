"""What `lookahead` is trained on. Shapes: B windows, T future steps, K alternatives, N places."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from scanpath3d.model.networks.lookahead.describe import norm
from scanpath3d.model.networks.network import Batch


class Draft(NamedTuple):
    """The network's raw outputs, in the canonical frame."""

    point: Tensor  # [B, T, 4] x, y, z in metres, and seconds
    paths: Tensor  # [B, K, T, 4]
    logits: Tensor  # [B, K] of each path being the nearest to the truth
    radii: Tensor  # [B, T, 3] semi-axes of an ellipsoid about `point`, before calibration
    revisit: Tensor  # [B, T, N] log-probability that a step lands near each of `places`
    places: Tensor  # [B, N, 3]


def _saccades(path: Tensor) -> Tensor:
    """Sorted log step lengths of a path `[B, T, 3]`."""
    return (norm(path.diff(dim=1), -1) + 0.05).log().sort(1).values


def draft_loss(draft: Draft, target: Tensor) -> Tensor:
    truth, log_durations = target[..., :3], (target[..., 3] + 1e-3).log()
    miss = draft.point[..., :3] - truth
    total = norm(miss, -1).mean()  # the distance that is scored, not its square

    # The nearest alternative takes nearly all the gradient, and must also move as far as real gaze does.
    errors = norm(draft.paths[..., :3] - truth[:, None], -1).mean((2, 3))
    least, index = errors.min(1)
    winner = draft.paths[torch.arange(len(index), device=index.device), index]
    total = total + 0.99 * least.mean() + 0.01 * errors.mean() + 0.1 * functional.cross_entropy(draft.logits, index)
    if target.shape[1] > 1:
        total = total + 0.15 * functional.l1_loss(_saccades(winner[..., :3]), _saccades(truth))
    for path in (draft.point, winner):
        total = total + 0.05 * functional.l1_loss(path[..., 3].log(), log_durations)

    # Negative log-likelihoods: an elliptical Laplace about the point, and a heavy-tailed kernel about each place.
    total = total + 0.1 * (norm(miss.detach() / draft.radii, -1).mean() + draft.radii.log().mean())
    kernel = -2 * torch.log1p(squared_distances(truth, draft.places) / 0.3**2)
    return total - 0.3 * (draft.revisit + kernel).logsumexp(-1).mean()


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """`[B, T, 3]` and `[B, N, 3]` -> `[B, T, N]`."""
    return (a.square().sum(-1, keepdim=True) + b.square().sum(-1)[:, None] - 2 * a @ b.transpose(1, 2)).clamp(min=0)


def mirror(batch: Batch, flip: Tensor) -> Batch:
    """Swap left and right in the windows where `flip` `[B]` is set. Patches keep their features and change rays."""
    mirrored = dict(batch)
    for name in batch.keys() & {"fixations", "samples", "up", "patch_rays", "truth", "poses", "sample_poses"}:
        values = batch[name]
        signs = values.new_ones(len(values), values.shape[-1])
        signs[:, [0, 4, 5] if name.endswith("poses") else [0]] = 1 - 2 * flip[:, None].to(values.dtype)
        mirrored[name] = values * (signs[:, None] if values.ndim == 3 else signs)
    return mirrored
