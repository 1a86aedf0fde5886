"""Numbers that describe places and motion, of about unit size, from canonical points and poses.

Shapes: B windows, N entries (oldest first), and channels between the two.
"""

import torch
from torch import Tensor

PLACE, MOTION = 20, 41  # channels of `place` and `motion`


def norm(v: Tensor, dim: int = 1) -> Tensor:
    # A clamp, because the ONNX optimiser drops `+ 1e-8` as if it were `+ 0`.
    return v.square().sum(dim, keepdim=True).clamp(min=1e-8).sqrt()


def _squash(v: Tensor, knee: float) -> Tensor:
    """Keep the direction of [B,C,N] vectors and make lengths above `knee` logarithmic."""
    length = norm(v)
    return v * ((1 + length / knee).log() / length)


def _change(v: Tensor) -> Tensor:
    return v - torch.cat([v[..., :1], v[..., :-1]], -1)


def place(points: Tensor, poses: Tensor, ages: Tensor, now: Tensor) -> Tensor:
    """Where [B,N,3] points lie, from the head and from the current gaze `now`: [B,20,N]."""
    # Channels come first because arithmetic along a last axis of 3 is slow on a CPU.
    p, head = points.transpose(1, 2).contiguous(), poses[..., :3].transpose(1, 2).contiguous()
    reach = norm(p)
    ray = p / reach
    shift, turn = p - now, ray - now / norm(now)
    far, angle = norm(shift), norm(turn)
    logs = torch.cat([far + 0.05, 5 * angle + 0.05, ages[:, None] + 0.05], 1).log() * 0.6
    ranges = (torch.cat([reach, norm(p - head)], 1) + 0.05).log() - 1
    vectors = [p / 3, ray, shift / (far + 0.2), turn / (angle + 0.05), _squash(head, 0.2)]
    return torch.cat([*vectors, ranges, logs], 1)


def motion(points: Tensor, poses: Tensor, ages: Tensor, mask: Tensor, now: Tensor) -> Tensor:
    """`place`, and how the gaze and head moved between consecutive entries: [B,MOTION,N]."""
    p, pose = points.transpose(1, 2).contiguous(), poses.transpose(1, 2).contiguous()
    head, (x, y, z, w) = pose[:, :3], pose[:, 3:].unbind(1)
    facing = torch.stack([2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)], 1)
    reach, step = norm(p - head), _change(p)
    ray = (p - head) / reach
    dt = (-_change(ages[:, None])).clamp(min=0.02)
    gaze = [_squash(step, 0.1), (norm(step) + 0.02).log(), _squash(_change(ray), 0.02)]
    gaze.append(_squash(_change((reach + 0.05).log()), 0.05))
    body = [facing, _squash(_change(head) / dt, 0.2), _squash(_change(facing) / dt, 0.3)]
    rest = [0.6 * torch.cat(gaze, 1), 4 * (ray - facing), *body, mask[:, None].to(p.dtype)]
    return torch.cat([place(points, poses, ages, now), *rest], 1)
