"""A wearer who carries items about the room, and looks at the task, at screens that light up, and around.

A screen lights up one glance before the wearer turns to it. Nothing but the image tells which one, or when.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.geometry import Array, length, pose_of, rotation, unit
from scanpath3d.pipeline.recordings.simulator.room import BOXES, FIXTURES, ITEMS, SCREENS, SHELVES, trace

PERIOD_NS = 33_328_000
_DT = PERIOD_NS / 1e9
_LOOP_M = np.array([1.6, 1.25])  # the wearer walks an ellipse about the table
_SACCADE_RAD = np.radians(12)  # per sample
_EYE_RANGE_RAD = np.radians(35)
_NOISE_RAD = np.radians(0.2)


@dataclass(frozen=True)
class Take:
    """A row per 30 Hz sample."""

    world_cpf: Array  # [n, 7]; the central pupil frame has x left, y up, z forward
    gaze: Array  # [n, 3] unit, in that frame, as the tracker reports it
    distances: Array  # [n] metres to the true hit of that ray
    hits: Array  # [n] index of the box that it hits
    dropped: Array  # [n] bool: the tracker gave no distance
    box_poses: Array  # [n, boxes, 7]
    lit: Array  # [n, boxes] bool


def _wrap(radians: Array) -> Array:
    return np.asarray((radians + np.pi) % (2 * np.pi) - np.pi)


def _angles(vector: Array) -> Array:
    """Heading about +y from +z, and elevation."""
    return np.stack([np.arctan2(vector[..., 0], vector[..., 2]), np.arcsin(unit(vector)[..., 1])], axis=-1)


def _vector(angles: Array) -> Array:
    heading = angles[..., 0]
    elevation = angles[..., 1]
    return np.stack([np.sin(heading) * np.cos(elevation), np.sin(elevation), np.cos(heading) * np.cos(elevation)], -1)


def _chores(random: np.random.Generator, count: int) -> tuple[Array, Array, Array]:
    """Eye positions `[count, 3]`, box poses `[count, boxes, 7]`, and the point `[count, 3]` that the task is about."""
    height = random.uniform(1.5, 1.75)
    speed = random.uniform(0.5, 0.8)
    shelf_of = dict(zip(ITEMS, random.permutation(len(SHELVES)).tolist(), strict=False))
    poses = np.array([box.pose for box in BOXES])

    def resting(item: int) -> Array:
        return np.asarray(SHELVES[shelf_of[item]] + [0, BOXES[item].half[1], 0])

    for item in ITEMS:
        poses[item] = pose_of(resting(item), Rotation.from_euler("y", random.uniform(0, np.pi)))
    eyes: list[Array] = []
    history = []
    tasks = []
    place = random.uniform(-np.pi, np.pi)

    def live(seconds: float, turn: float, goal: Array, item: int, held_from: float, held_to: float) -> None:
        """Walk `turn` radians round the loop while the item moves between its shelf (0) and the hand (1)."""
        nonlocal place
        start = place
        for share in np.linspace(0, 1, max(round(seconds / _DT), 2)):
            eased = share * share * (3 - 2 * share)
            place = start + turn * eased
            x, z = _LOOP_M * [np.cos(place), np.sin(place)]
            eyes.append(np.array([x, height + 0.012 * np.sin(14 * place), z]))
            hand = eyes[-1] + 0.45 * unit((goal - eyes[-1]) * [1, 0, 1]) - [0, 0.45, 0]
            held = held_from + (held_to - held_from) * eased
            poses[item, :3] = (1 - held) * resting(item) + held * hand
            history.append(poses.copy())
            tasks.append(goal if turn else poses[item, :3].copy())

    def walk_to(goal: Array, item: int, held: float) -> None:
        turn = float(_wrap(np.arctan2(goal[2] / _LOOP_M[1], goal[0] / _LOOP_M[0]) - place))
        live(0.5 + abs(turn) * _LOOP_M.mean() / speed, turn, goal, item, held, held)

    while len(eyes) < count:
        item = int(random.choice(ITEMS))
        origin = resting(item)
        walk_to(origin, item, 0)
        live(random.uniform(0.8, 1.5), 0, origin, item, 0, 1)
        shelf_of[item] = int(random.choice([shelf for shelf in range(len(SHELVES)) if shelf not in shelf_of.values()]))
        goal = resting(item)
        for share in np.linspace(0, 1, 15):  # turn to the new shelf with the item in hand
            facing = _angles(origin - eyes[-1]) + share * _wrap(_angles(goal - eyes[-1]) - _angles(origin - eyes[-1]))
            live(0, 0, eyes[-1] + _vector(facing), item, 1, 1)
        walk_to(goal, item, 1)
        live(random.uniform(0.8, 1.5), 0, goal, item, 1, 0)
    return np.array(eyes[:count]), np.array(history[:count]), np.array(tasks[:count])


def _glances(random: np.random.Generator, eyes: Array, poses: Array, tasks: Array) -> tuple[Array, Array]:
    """The point `[n, 3]` that the wearer means to look at, and which screens are lit `[n, boxes]`."""
    count = len(eyes)
    targets = np.empty((count, 3))
    lit = np.zeros((count, len(BOXES)), bool)
    seen: list[int] = []
    start = 0
    box = None  # None is the task
    while start < count:
        end = min(start + round(random.uniform(0.9, 1.8) / _DT), count)
        now = start
        while now < end:  # a glance is several fixations on one thing
            span = slice(now, min(now + 3 + round(random.gamma(2, 0.1) / _DT), end))
            if box is None:
                targets[span] = tasks[span] + random.normal(0, [0.08, 0.03, 0.08])
            else:
                spot = rotation(poses[now, box]).apply(random.uniform(-0.8, 0.8, 3) * BOXES[box].half)
                targets[span] = poses[span, box, :3] + spot
            now = span.stop

        headings = _angles(poses[start, :, :3] - eyes[start])[:, 0]
        in_view = np.abs(_wrap(headings - _angles(targets[start] - eyes[start])[0])) < np.radians(45)
        screens = [index for index in SCREENS if in_view[index] and index != box]
        seen_lately = [index for index in seen[-4:] if index != box and index not in SCREENS]
        others = [index for index in FIXTURES + ITEMS if in_view[index] and index not in SCREENS]
        kinds = [screens, seen_lately, others, []]  # with nothing to choose, the wearer looks at the task
        choices = kinds[random.choice(len(kinds), p=[0.50, 0.10, 0.15, 0.25])]
        if box is not None:
            seen.append(box)
            lit[start:end, box] = box in SCREENS
        box = int(random.choice(choices)) if choices else None
        if box in SCREENS:
            lit[min(start + 4, end) : end, box] = True
        start = end
    return targets, lit


def simulate(random: np.random.Generator, seconds: float) -> Take:
    count = round(seconds / _DT)
    eyes, poses, tasks = _chores(random, count)
    targets, lit = _glances(random, eyes, poses, tasks)

    wanted = _angles(targets - eyes)
    gazes = np.empty((count, 2))
    heads = np.empty((count, 2))
    gaze = wanted[0]
    head = wanted[0] * [1, 0.7]
    for now in range(count):  # the eyes jump at a limited speed and the head follows
        step = _wrap(wanted[now] - gaze)
        gaze = gaze + step * min(1, _SACCADE_RAD / max(float(length(step)), 1e-9))
        head = head + 0.12 * (gaze * [1, 0.7] - head)
        gaze = head + (gaze - head).clip(-_EYE_RANGE_RAD, _EYE_RANGE_RAD)
        gazes[now] = gaze
        heads[now] = head

    roll = np.radians(2) * np.sin(np.arange(count) * _DT * 1.3 + random.uniform(0, 6))
    turns = Rotation.from_euler("YXZ", np.column_stack([heads[:, 0], -heads[:, 1], roll]))
    rays = _vector(gazes + random.normal(0, 2 * _NOISE_RAD, 2) + random.normal(0, _NOISE_RAD, (count, 2)))
    found = [trace(poses[now], eyes[now], rays[now, None]) for now in range(count)]
    distances = np.concatenate([distance for distance, _, _ in found])
    hits = np.concatenate([hit for _, hit, _ in found])

    dropped = random.random(count) < 0.005
    for start in np.flatnonzero(random.random(count) < _DT / 30):  # a longer loss about twice a minute
        dropped[start : start + random.integers(4, 10)] = True
    return Take(pose_of(eyes, turns), turns.inv().apply(rays), distances, hits, dropped, poses, lit)
