"""Made-up samples with known futures, in a world whose up is -y."""

import numpy as np
from scipy.spatial.transform import Rotation

from scanpath3d.model.networks.horizon.stream import Samples

UP = np.array([0.0, -1.0, 0.0])


def _samples(time_s, head_yaw, directions, positions=0.0, distances=np.nan):
    poses = np.column_stack(
        [np.zeros((len(time_s), 3)) + positions, Rotation.from_euler("y", head_yaw[:, None]).as_quat()]
    )
    return Samples(np.round(time_s * 1e9).astype(np.int64) + 10**15, poses, directions, distances + 0 * time_s, UP)


def facing(yaw):
    return np.stack([np.sin(yaw), 0 * yaw, np.cos(yaw)], -1)


def turning(seconds=6, rate_hz=30, speed=0.5):
    """Head and gaze turn together, at `speed` radians a second."""
    time_s = np.arange(round(seconds * rate_hz)) / rate_hz
    return _samples(time_s, speed * time_s, facing(speed * time_s))


def walking_past(point, seconds=6, rate_hz=30):
    """Gaze rests on a point while the head moves sideways at 0.5 m/s."""
    time_s = np.arange(round(seconds * rate_hz)) / rate_hz
    positions = time_s[:, None] * [0.5, 0, 0]
    return _samples(time_s, 0 * time_s, point - positions, positions, np.linalg.norm(point - positions, axis=1))


def wandering(seconds=25, rate_hz=40, seed=0):
    """Uneven times, jumps of gaze, blinks, samples with no distance or pose, and one long gap."""
    random = np.random.default_rng(seed)
    count = round(seconds * rate_hz)
    time_s = np.cumsum(random.uniform(0.3, 1.7, count) / rate_hz + 3 * (np.arange(count) == count // 3))
    head_yaw, fixation = np.sin(0.7 * time_s), np.cumsum(random.random(count) < 3 / rate_hz)
    directions = facing(head_yaw) + random.normal(0, 0.2, (count, 3))[fixation]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    distances = np.where(fixation % 4 == 1, np.nan, random.uniform(1, 4, count)[fixation])
    blink = (time_s % 2.3 < 0.25) | (np.arange(count) < 2)
    directions[blink], distances[blink] = np.nan, np.nan
    samples = _samples(time_s, head_yaw, directions, np.sin(time_s[:, None] * [0.3, 0, 0.5]), distances)
    samples.poses[50::97] = np.nan
    return samples


def unpredictable(seconds=90, rate_hz=10, seed=0):
    """The head swings widely and gaze ignores it: it drifts at random. Nothing can beat holding gaze."""
    random, time_s = np.random.default_rng(seed), np.arange(seconds * rate_hz) / rate_hz
    yaw = np.cumsum(random.normal(0, 0.004, len(time_s)))
    return _samples(time_s, 0.6 * np.sin(1.3 * time_s), facing(yaw))
