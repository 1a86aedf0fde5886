"""Windows as arrays: what a forecaster may see, and what it should forecast, in the canonical frame.

The canonical frame is the camera at the last observed sample: x right, y down, z forward, in metres.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from scanpath3d.pipeline.camera import Camera
from scanpath3d.pipeline.fixations.detect import Rule, Samples, detect_fixations
from scanpath3d.pipeline.geometry import SECOND, Array, poses_to_local, rotation, to_local
from scanpath3d.pipeline.recordings.recording import POSE, XYZ
from scanpath3d.pipeline.windows.cut import window_starts


@dataclass(frozen=True)
class Tracks:
    """The fixations of one or more sequences, end to end, in world coordinates.

    Every training batch is gathered from these arrays, with `take`, which is three times as fast as indexing.
    """

    fixations: Array  # [F, 4] x, y, z, duration in seconds
    poses: Array  # [F, 7] world_camera at each one's last sample
    last_ns: Array  # [F]
    last_sample: Array  # [F] index into `samples`, where there are any
    segments: Array  # [F] rises at each break and each new sequence
    track: Array  # [F] which sequence
    starts: Array  # [sequences, 2] index of each one's first fixation and first sample
    up: Array  # [sequences, 3]
    cameras: Sequence[Camera | None]
    samples: Samples | None

    @classmethod
    def join(
        cls, tables: Sequence[pd.DataFrame], up: Array, cameras: Sequence[Camera | None], samples: Sequence[Samples]
    ) -> "Tracks":
        """From each sequence's fixation table, and its thinned samples if any model reads them."""
        table = pd.concat(tables)
        fixation_counts = np.array([len(part) for part in tables])
        track = np.repeat(np.arange(len(tables)), fixation_counts)
        starts = np.zeros((len(tables), 2), int)
        starts[1:, 0] = np.cumsum(fixation_counts)[:-1]
        last_sample = np.zeros(len(table), int)
        if samples:
            starts[1:, 1] = np.cumsum([len(part) for part in samples])[:-1]
            within = [np.searchsorted(own.time_ns, part["last_ns"]) for own, part in zip(samples, tables, strict=True)]
            last_sample = np.concatenate(within) + starts[track, 1]
        return cls(
            fixations=table[[*XYZ, "duration_s"]].to_numpy().copy("C"),
            poses=table[POSE].to_numpy().copy("C"),
            last_ns=table["last_ns"].to_numpy(),
            last_sample=last_sample,
            segments=(track << 32) + table["segment"].to_numpy(),
            track=track,
            starts=starts,
            up=up,
            cameras=cameras,
            samples=Samples.concatenate(samples) if samples else None,
        )

    def canonical(self, last: Array, index: Array) -> Array:
        """Fixations `index` `[batch, n]` as `[batch, n, 4]`, in the frame of the fixations `last` `[batch]`."""
        chosen = self.fixations.take(index, 0)
        chosen[..., :3] = to_local(self.poses[last], chosen[..., :3])
        return np.asarray(chosen)

    def future(self, last: Array, count: int) -> Array:
        return self.canonical(last, last[:, None] + np.arange(1, count + 1))

    def observe(self, last: Array, lags: Array, samples: int = 0) -> dict[str, Array]:
        """Everything but images that a model may see; nothing here indexes past `last`. See `docs/export.md`.

        `lags` `[n]` counts back from the last observed fixation, oldest first. Before the start of a sequence, its
        first entry is repeated and masked.
        """
        frame = self.poses[last]
        now_ns = self.last_ns[last, None]
        first, first_sample = self.starts[self.track[last]].T
        wanted = last[:, None] - lags
        index = np.maximum(wanted, first[:, None])
        seen = {
            "fixations": self.canonical(last, index),
            "poses": poses_to_local(frame, self.poses.take(index, 0)),
            "ages": (now_ns - self.last_ns[index]) / SECOND,
            "mask": wanted == index,
            "up": rotation(frame).apply(self.up[self.track[last]], inverse=True),
        }
        if samples:
            assert self.samples is not None
            wanted = self.last_sample[last, None] - np.arange(samples)[::-1]
            index = np.maximum(wanted, first_sample[:, None])
            seen |= {
                "samples": to_local(frame, self.samples.points.take(index, 0)),
                "sample_poses": poses_to_local(frame, self.samples.poses.take(index, 0)),
                "sample_ages": (now_ns - self.samples.time_ns[index]) / SECOND,
                "sample_mask": wanted == index,
            }
        return seen

    def by_sequence(self, last: Array) -> Iterator[tuple[int, Array]]:
        """Each sequence among `last`, with its rows."""
        track = self.track[last]
        return ((int(number), np.flatnonzero(track == number)) for number in np.unique(track))

    def to_image(self, last: Array, paths: Array) -> tuple[Array, Array]:
        """Canonical `[batch, n, 4]` as u, v (image lengths) and duration `[batch, n, 3]`; and `[batch]` all in view."""
        flat = paths[..., [0, 1, 3]]
        visible = np.zeros(len(last), bool)
        for number, rows in self.by_sequence(last):
            camera = self.cameras[number]
            assert camera
            flat[rows, :, :2], seen = camera.to_image(paths[rows, :, :3])
            visible[rows] = seen.all(axis=1)
        return flat, visible


@dataclass(frozen=True)
class Windows:
    names: list[str]  # of the tracks
    tracks: Tracks
    last: Array  # [windows] index of each one's last observed fixation
    observed: int
    future: int

    def __len__(self) -> int:
        return len(self.last)

    def keeping(self, rows: Array | slice) -> "Windows":
        return replace(self, last=self.last[rows])

    def every_start(self) -> "Windows":
        """The windows of the same sequences at stride 1."""
        last = window_starts(self.tracks.segments, self.observed + self.future, 1) + self.observed - 1
        return replace(self, last=last)

    @cached_property
    def keys(self) -> pd.DataFrame:
        track = self.tracks.track[self.last]
        first = self.last - self.tracks.starts[track, 0] - self.observed + 1
        return pd.DataFrame({"sequence": np.array(self.names)[track], "first_fixation": first})

    def past(self) -> Array:
        """`[windows, observed, 4]`, canonical."""
        return self.tracks.canonical(self.last, self.last[:, None] - np.arange(self.observed)[::-1])

    def truth(self) -> Array:
        """`[windows, future, 4]`, canonical."""
        return self.tracks.future(self.last, self.future)

    def in_view(self) -> Array:
        """`[windows]`: does all of the path stay inside the canonical image?"""
        return self.tracks.to_image(self.last, np.concatenate([self.past(), self.truth()], axis=1))[1]


def with_thresholds(windows: Windows, rule: Rule, multiples: Sequence[float]) -> Windows:
    """Every window of the same samples, cut into fixations at each multiple of the threshold. For training only."""
    tracks = windows.tracks
    assert tracks.samples is not None
    bounds = [*tracks.starts[:, 1], len(tracks.samples)]
    parts = [tracks.samples[start:end] for start, end in pairwise(bounds)]
    tables = [detect_fixations(part, rule.scaled(multiple)) for multiple in multiples for part in parts]
    count = len(multiples)
    joined = Tracks.join(tables, np.tile(tracks.up, (count, 1)), [*tracks.cameras] * count, parts * count)
    return replace(windows, names=windows.names * count, tracks=joined).every_start()
