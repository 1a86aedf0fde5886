"""Places that gaze may go to, and how they pull a drafted path.

Shapes: B windows, T future steps, K alternatives, N places.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from scanpath3d.model.networks.lookahead.describe import norm, squared_distances
from scanpath3d.model.networks.network import float32_only

TOKEN = 64  # channels that describe a place


class Places(NamedTuple):
    tokens: Tensor  # [B, N, TOKEN]
    points: Tensor  # [B, N, 3] metres, in the canonical frame
    log_weights: Tensor  # [B, N]


class PatchPlaces(nn.Module):
    """Makes each image patch a place: along the patch's viewing direction, at a range read from its features."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.read = nn.Linear(features, TOKEN + 2)
        self.embed_direction = nn.Linear(9, TOKEN)
        with torch.no_grad():
            self.read.weight *= 0.1

    def forward(self, patches: Tensor, rays: Tensor, now: Tensor, recent: Tensor) -> Places:
        """`now` `[B, 1, 3]` is the current gaze point, and `recent` `[B, n, 3]` are the last fixations."""
        appearance, log_range, log_weight = (self.read(patches) * 0.2).split([TOKEN, 1, 1], dim=-1)
        turn = rays - now / norm(now, -1)
        angle = norm(turn, -1)
        with float32_only(rays):
            nearness = (-squared_distances(rays, recent / norm(recent, -1)) / 0.02).exp()
        direction = [
            rays,
            turn / (angle + 0.05),
            (5 * angle + 0.05).log() * 0.6,
            nearness.sum(-1, keepdim=True).log1p(),  # how much it has just been looked at
            norm(now, -1).log().expand_as(angle),
        ]
        tokens = (appearance * 3 + self.embed_direction(torch.cat(direction, -1))).relu()
        points = rays * (log_range.float() + 0.8).clamp(-3, 4).exp()
        return Places(tokens, points, log_weight[..., 0].float() * 3 - 3)


def towards_median(start: Tensor, trust: Tensor, chances: Tensor, places: Tensor) -> Tensor:
    """Two Weiszfeld steps from `start` `[B, T, 3]` towards the geometric median of `places` `[B, N, 3]`.

    The median is what minimises the expected distance. The places weigh `chances` `[B, T, N]`, and the start weighs
    `trust` `[B, T, 1]`.
    """
    point = start
    for _ in range(2):
        pull = chances * (squared_distances(point, places) + 0.04).rsqrt()
        point = (pull @ places + trust * start) / (pull.sum(-1, keepdim=True) + trust)
    return point


def nearby_mean(points: Tensor, sharpness: Tensor, preference: Tensor, places: Tensor) -> Tensor:
    """For each of `points` `[B, K * T, 3]`, the mean of the places that are near it and preferred by its path.

    A place's log-weight is `preference` `[B, K, N]`, less `sharpness` `[B, K * T, 1]` times its squared distance.
    """
    # Expanded into one product. The point's own square is the same for every place, so softmax cancels it.
    point_terms = torch.cat([2 * sharpness * points, -sharpness], -1)
    place_terms = torch.cat([places, places.square().sum(-1, keepdim=True)], -1)
    nearness = (point_terms @ place_terms.mT).unflatten(1, (preference.shape[1], -1))
    weights: Tensor = (nearness + preference[:, :, None]).flatten(1, 2).softmax(-1)
    return weights @ places
