"""Numbers that describe places and motion, of about unit size, from canonical points and poses.

Shapes: B windows, N entries (oldest first), and channels between the two, because arithmetic along a last axis of 3
is slow on a CPU. Points are in metres, and ages in seconds.
"""

import torch
from torch import Tensor

PLACE, MOTION = 20, 41  # channels of `place` and `motion`


def norm(vectors: Tensor, dim: int = 1) -> Tensor:
    # A clamp, because the ONNX optimiser drops `+ 1e-8` as if it were `+ 0`.
    return vectors.square().sum(dim, keepdim=True).clamp(min=1e-8).sqrt()


def _channels_first(values: Tensor) -> Tensor:
    return values.transpose(1, 2).contiguous()


def _squash(vectors: Tensor, knee: float) -> Tensor:
    """Keep the direction of `[B, C, N]` vectors, and make lengths above `knee` logarithmic."""
    length = norm(vectors)
    return vectors * ((1 + length / knee).log() / length)


def _change(values: Tensor) -> Tensor:
    """From the entry before; 0 for the first."""
    return values - torch.cat([values[..., :1], values[..., :-1]], -1)


def _facing(quaternions: Tensor) -> Tensor:
    """`[B, 4, N]` -> the camera's z axis `[B, 3, N]`."""
    x, y, z, w = quaternions.unbind(1)
    return torch.stack([2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)], 1)


def place(points: Tensor, poses: Tensor, ages: Tensor, now: Tensor) -> Tensor:
    """`[B, PLACE, N]`: where `[B, N, 3]` points lie, from the head and from the gaze point `now` `[B, 3, 1]`."""
    points = _channels_first(points)
    head = _channels_first(poses[..., :3])
    distance = norm(points)
    ray = points / distance
    shift = points - now
    turn = ray - now / norm(now)
    shift_length = norm(shift)
    angle = norm(turn)

    vectors = [points / 3, ray, shift / (shift_length + 0.2), turn / (angle + 0.05), _squash(head, 0.2)]
    log_distances = (torch.cat([distance, norm(points - head)], 1) + 0.05).log() - 1
    log_separations = torch.cat([shift_length + 0.05, 5 * angle + 0.05, ages[:, None] + 0.05], 1).log() * 0.6
    return torch.cat([*vectors, log_distances, log_separations], 1)


def motion(points: Tensor, poses: Tensor, ages: Tensor, mask: Tensor, now: Tensor) -> Tensor:
    """`[B, MOTION, N]`: `place`, and how the gaze and head moved between consecutive entries."""
    gaze_point = _channels_first(points)
    head, quaternions = _channels_first(poses).split([3, 4], 1)
    facing = _facing(quaternions)
    distance = norm(gaze_point - head)
    ray = (gaze_point - head) / distance
    step = _change(gaze_point)
    seconds = (-_change(ages[:, None])).clamp(min=0.02)

    gaze_motion = [
        _squash(step, 0.1),
        (norm(step) + 0.02).log(),
        _squash(_change(ray), 0.02),
        _squash(_change((distance + 0.05).log()), 0.05),
    ]
    channels = [
        place(points, poses, ages, now),
        0.6 * torch.cat(gaze_motion, 1),
        4 * (ray - facing),  # the eyes in the head
        facing,
        _squash(_change(head) / seconds, 0.2),
        _squash(_change(facing) / seconds, 0.3),
        mask[:, None].to(points.dtype),
    ]
    return torch.cat(channels, 1)


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """`[B, T, 3]` and `[B, N, 3]` -> `[B, T, N]`."""
    squares = a.square().sum(-1, keepdim=True) + b.square().sum(-1)[:, None]
    return (squares - 2 * a @ b.transpose(1, 2)).clamp(min=0)
