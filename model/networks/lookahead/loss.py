"""What `lookahead` is trained on. Shapes: B windows, T future steps, K alternatives, N places."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, l1_loss

from scanpath3d.model.networks.lookahead.describe import norm, squared_distances

_REVISIT_RADIUS_M = 0.3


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
    lengths = norm(path.diff(dim=1), -1)
    return (lengths + 0.05).log().sort(1).values


def draft_loss(draft: Draft, truth: Tensor) -> Tensor:
    """`truth` is `[B, T, 4]`."""
    true_points = truth[..., :3]
    log_durations = (truth[..., 3] + 1e-3).log()
    miss = draft.point[..., :3] - true_points
    total = norm(miss, -1).mean()  # the distance that is scored, not its square

    # The nearest alternative takes nearly all the gradient, and must also move as far as real gaze does.
    errors = norm(draft.paths[..., :3] - true_points[:, None], -1).mean((2, 3))
    least_error, nearest = errors.min(1)
    nearest_path = draft.paths[torch.arange(len(nearest), device=nearest.device), nearest]
    total = total + 0.99 * least_error.mean() + 0.01 * errors.mean()
    total = total + 0.1 * cross_entropy(draft.logits, nearest)
    if truth.shape[1] > 1:
        total = total + 0.15 * l1_loss(_saccades(nearest_path[..., :3]), _saccades(true_points))
    for path in (draft.point, nearest_path):
        total = total + 0.05 * l1_loss(path[..., 3].log(), log_durations)

    # Negative log-likelihoods: an elliptical Laplace about the point, and a heavy-tailed kernel about each place.
    region_loss = norm(miss.detach() / draft.radii, -1).mean() + draft.radii.log().mean()
    total = total + 0.1 * region_loss
    log_kernel = -2 * torch.log1p(squared_distances(true_points, draft.places) / _REVISIT_RADIUS_M**2)
    return total - 0.3 * (draft.revisit + log_kernel).logsumexp(-1).mean()
