"""Training examples: stretches of real recordings, as another person or tracker might have made them."""

import numpy as np

from scanpath3d.model.networks.horizon import stream
from scanpath3d.model.networks.horizon.arrays import from_angles, normalised, to_angles, wrapped
from scanpath3d.model.networks.horizon.knots import KNOTS_S
from scanpath3d.model.networks.horizon.stream import Stream, with_blinks_filled
from scanpath3d.pipeline.geometry import Array

Examples = tuple[Array, Array, Array]  # the arguments of `loss`: histories, truths, and where those are known

STRETCH_S = 80.0
PER_STRETCH = 200  # examples
_GAZE = slice(0, stream.FORWARD.start)
_HEAD = slice(stream.FORWARD.start, stream.POSITION.stop)


def thinned(time_s: Array, rate_hz: float, phase: float = 0.0) -> Array:
    """`[n]`: the first sample of each tick of a clock."""
    ticks = np.floor((time_s - time_s[0]) * rate_hz + phase)
    return np.asarray(np.diff(ticks, prepend=-1) > 0)


def _stretch_of(whole: Stream, random: np.random.Generator) -> Stream:
    start_s = random.uniform(0, max(whole.time_s[-1] - STRETCH_S, 0))
    first, end = whole.time_s.searchsorted([start_s, start_s + STRETCH_S])
    end = max(end, first + 1)
    rows = whole.rows[first:end].copy()
    rows[:, stream.POSITION] -= whole.rows[first, stream.POSITION]
    return Stream(whole.time_s[first:end] - whole.time_s[first], rows.astype(np.float32))


def _as_another_person(real: Stream, random: np.random.Generator) -> Stream:
    """Mirrored or not, quicker or slower, with larger or smaller movements, and with the device worn differently."""
    rows = real.rows.copy()
    head = to_angles(np, rows[:, stream.FORWARD])
    eyes = wrapped(to_angles(np, rows[:, stream.GAZE]) - head)
    head[:, 0] = np.unwrap(head[:, 0])

    head_size = eye_size = random.lognormal(0, 0.15)
    room_size = random.lognormal(0, 0.2)
    has_distance = random.random() < 0.7
    if random.random() < 0.1:  # as if seated: the head does little, and the eyes more of the work
        head_size = random.uniform(0.1, 0.6)
        eye_size = head_size ** random.uniform(0.4, 1)
        room_size = head_size**2
        has_distance = False
    side = random.choice([-1, 1])
    head = (head + (head_size - 1) * (head - head.mean(0)) + [0, random.normal(0, 0.1)]) * [side, 1]
    eyes = (eyes + (eye_size - 1) * (eyes - eyes.mean(0)) + random.normal(0, [0.03, 0.06])) * [side, 1]
    if random.random() < 0.3:
        eyes += random.normal(0, random.uniform(0, 0.005), eyes.shape)

    rows[:, stream.FORWARD] = from_angles(np, head.astype(np.float32))
    rows[:, stream.GAZE] = from_angles(np, (head + eyes).astype(np.float32))
    rows[:, stream.ROLL] *= side * head_size
    rows[:, stream.POSITION] *= room_size * np.array([1, side, 1], np.float32)
    rows[:, stream.HAS_DISTANCE] *= has_distance
    rows[:, stream.LOG_DISTANCE] = (rows[:, stream.LOG_DISTANCE] + np.log(room_size)) * rows[:, stream.HAS_DISTANCE]
    return Stream(real.time_s * random.lognormal(0, 0.2), rows)


def _by_another_tracker(real: Stream, random: np.random.Generator) -> Stream:
    """Slower or uneven, with more blinks, and with stray samples."""
    time_s = real.time_s
    kind = random.random()
    kept = np.ones(len(time_s), bool)
    if kind < 0.16:
        kept = thinned(time_s, 10, random.random())
    elif kind < 0.32:
        kept = thinned(time_s, random.uniform(12, 40), random.random())
    elif kind < 0.36:
        kept[1:] = random.random(len(time_s) - 1) < random.uniform(0.3, 0.9)

    valid = real.rows[:, stream.GAZE_AGE.start] == 0
    if random.random() < 0.3:
        for start_s in random.uniform(0, time_s[-1], int(time_s[-1] / 5)):
            first, end = time_s.searchsorted([start_s, start_s + random.lognormal(np.log(0.15), 1.1)])
            valid[first:end] = False
    rows = real.rows[kept]
    if random.random() < 0.25:
        stray = random.random(len(rows)) < random.uniform(0, 0.01)
        stray[1:] |= stray[:-1] & (random.random(len(rows) - 1) < 0.4)
        aside = normalised(random.normal(0, [1, 1, 0.5], (stray.sum(), 3)))
        rows[stray, stream.GAZE] = normalised(rows[stray, stream.GAZE] + 2 * aside)
    tracked = with_blinks_filled(time_s[kept], rows[:, _GAZE], rows[:, _HEAD], valid[kept])
    return Stream(tracked.time_s, tracked.rows.astype(np.float32))


def examples_at(seen: Stream, real: Stream, samples: Array, span_s: Array | None = None) -> Examples:
    truth, known = real.truth(seen.time_s[samples, None] + KNOTS_S)
    truth[..., stream.POSITION] -= seen.rows[samples, None, stream.POSITION]
    return seen.history(samples, span_s), truth.astype(np.float32), known


def joined(parts: list[Examples]) -> Examples:
    histories, truths, known = (np.concatenate(part) for part in zip(*parts, strict=True))
    return histories, truths, known


def draw_examples(streams: list[Stream], stretches: int, random: np.random.Generator) -> Examples:
    """`PER_STRETCH` examples from each of that many stretches, with every second of the streams as likely."""
    seconds = np.array([whole.time_s[-1] for whole in streams])
    parts = []
    for index in random.choice(len(streams), stretches, p=seconds / seconds.sum()):
        real = _as_another_person(_stretch_of(streams[index], random), random)
        seen = _by_another_tracker(real, random)
        samples = np.sort(random.integers(len(seen.time_s), size=PER_STRETCH))
        just_started = random.random(PER_STRETCH) < 0.02
        span_s = np.where(just_started, random.exponential(0.5, PER_STRETCH), np.inf)
        parts.append(examples_at(seen, real, samples, span_s))
    return joined(parts)
