"""A wearer whose gaze is known, written down as trackers do, and ways to read the result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from scanpath3d import find_fixations
from scanpath3d.pipeline.gaze_points.intersect import gaze_points
from scanpath3d.pipeline.geometry import rotation, unit
from scanpath3d.pipeline.recordings.recording import POSE, XYZ
from scanpath3d.pipeline.recordings.selection import Selection
from scanpath3d.pipeline.settings import load_settings


def named(prefix, values, axes="xyzw"):
    return {prefix + axis: column for axis, column in zip(axes, np.transpose(values), strict=False)}


def cells(values, form="({}, {}, {})"):
    return [form.format(*row) for row in np.asarray(values).tolist()]


@dataclass
class Wearer:
    """Rests on 30 points for 0.4 s each while the head sways. Unity's axes: x right, y up, z forward."""

    rate_hz: float = 90

    def __post_init__(self):
        self.time = time = np.arange(round(12 * self.rate_hz)) / self.rate_hz
        self.head = np.column_stack([0.5 + 0.05 * np.sin(time), 1.6 + 0.03 * np.sin(2 * time), -0.25 + 0.01 * time])
        self.angles = np.column_stack([8 * np.sin(1.3 * time), 20 * np.sin(1.6 * time), 3 * np.sin(time)])
        self.turn = Rotation.from_euler("zxy", self.angles[:, [2, 0, 1]], degrees=True)  # as Unity's manual has it
        targets = np.random.default_rng(1).uniform([0.2, 1.2, 1.2], [0.9, 2, 2.6], (30, 3))
        targets[::2, 0] *= -1
        self.points = targets[(time / 0.4 + 1e-6).astype(int)] + [0.5, 0, 0]
        self.distances = np.linalg.norm(self.points - self.head, axis=1)
        self.directions = unit(self.points - self.head)
        self.in_head = self.turn.inv().apply(self.directions)

    def poses(self):
        return pd.DataFrame({"time_s": self.time} | named("head_", self.head) | named("head_q", self.turn.as_quat()))

    def table(self):
        return self.poses().assign(**named("gaze_", self.points))

    def rays(self, directions):
        return self.poses().assign(**named("gaze_d", directions), gaze_distance=self.distances)

    def eyes(self):
        """Each eye's origin and direction in the world."""
        origins = {eye: self.head + self.turn.apply([x, 0, 0]) for eye, x in (("left", -0.032), ("right", 0.032))}
        return {eye: (origin, unit(self.points - origin)) for eye, origin in origins.items()}


def listed(path, kind="table", intersection=None, **source):
    given = {"source": {"kind": kind, "path": path, **source}, "intersection": intersection or {}}
    settings = load_settings(None, given)
    return settings, Selection(settings).listed


def read(path, kind="table", intersection=None, **source):
    """The one recording at `path`, and its gaze points."""
    settings, entries = listed(path, kind, intersection, **source)
    (entry,) = entries.values()
    recording = settings.source.read(entry)
    return recording, gaze_points(recording, entry, settings.intersection)


def read_table(folder, table, name="one.csv", **source):
    """`table` is text or a DataFrame, by default in Unity's axes."""
    if isinstance(table, str):
        (folder / name).write_text(table, "utf-8", newline="")
    elif name.endswith(".parquet"):
        table.to_parquet(folder / name)
    else:
        table.to_csv(folder / name, index=False)
    return read(folder / name, **{"convention": "unity"} | source)


def in_head(points):
    poses = points[POSE].to_numpy(copy=True)
    return rotation(poses).inv().apply(points[XYZ].to_numpy() - poses[:, :3])


def assert_loads(result, wearer, invalid=(), atol=1e-6):
    """The wearer's points as the head sees them, which no choice of world changes, and 30 fixations."""
    points = result[1]
    assert np.flatnonzero(~points["valid"]).tolist() == list(invalid)
    expected = wearer.in_head * wearer.distances[:, None] * [1, -1, 1]
    np.testing.assert_allclose(in_head(points.query("valid")), expected[points["valid"]], atol=atol)
    assert len(find_fixations(points)) == 30
