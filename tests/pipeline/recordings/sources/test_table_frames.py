"""A table that is read in the wrong frame is refused, with settings that read it rightly."""

import re
import tomllib

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.quality import assess
from tests.helpers import gaze_table
from tests.pipeline.recordings.sources.wearer import Wearer, assert_loads, named, read_table

WEARER = Wearer()
IN_HEAD = {"direction_frame": "head"}
W_FIRST = named("head_q", WEARER.turn.as_quat(scalar_first=True))
OPENXR = {name: -WEARER.table()[name] for name in ("head_z", "head_qx", "head_qy", "gaze_z")}

MISTAKES = {
    "directions in the head": (WEARER.rays(WEARER.in_head), {}, "direction_frame"),
    "directions in the world": (WEARER.rays(WEARER.directions), IN_HEAD, "direction_frame"),
    "a point in the head": (
        WEARER.table().assign(**named("gaze_", WEARER.in_head * WEARER.distances[:, None])),
        {},
        "direction_frame",
    ),
    "x mirrored": (WEARER.rays(WEARER.in_head * [-1, 1, 1]), IN_HEAD, "x axis is mirrored"),
    "z mirrored": (WEARER.rays(WEARER.in_head * [1, 1, -1]), IN_HEAD, "z axis is mirrored"),
    "w first": (WEARER.table().assign(**W_FIRST), {}, "w, x, y, z"),
    "w first, gaze in the head": (WEARER.rays(WEARER.in_head).assign(**W_FIRST), IN_HEAD, "w, x, y, z"),
    "openxr": (WEARER.table().assign(**OPENXR), {}, "behind the head.*looks along -z"),
    "radians": (
        WEARER.rays(WEARER.in_head).drop(columns=list(W_FIRST)).assign(**named("head_r", np.radians(WEARER.angles))),
        IN_HEAD,
        "radians",
    ),
}


def advised(message):
    """The settings that a refusal asks for."""
    settings = dict(re.findall(r'Set source\.(\w+) = "(\w+)"', message))
    if columns := re.search(r'In source\.columns, set (.*?")\.', message):
        settings |= tomllib.loads(f"columns = {{{columns[1]}}}")
    return settings


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_refusal_names_the_cause_and_its_advice_works(tmp_path, mistake):
    table, source, cause = MISTAKES[mistake]
    with pytest.raises(UserError, match=cause) as refusal:
        read_table(tmp_path, table, **source)
    assert_loads(read_table(tmp_path, table, **source | advised(str(refusal.value))), WEARER)


def test_a_mirror_from_before_gaze_was_put_in_the_world_and_the_way_past_the_check(tmp_path):
    table = WEARER.rays(WEARER.turn.apply(WEARER.in_head * [-1, 1, 1]))
    with pytest.raises(UserError, match=r"mirrored before.*check_frames = false"):
        read_table(tmp_path, table)
    assert read_table(tmp_path, table, check_frames=False)[0].samples.notna().all(axis=None)


@pytest.mark.parametrize("has_origins", [False, True])
def test_gaze_in_another_world(tmp_path, has_origins):
    def elsewhere(points):
        return Rotation.from_euler("y", 120, degrees=True).apply(points) + np.array([3, 0, -1])

    table = WEARER.table().assign(**named("gaze_", elsewhere(WEARER.points)))
    origins = named("gaze_origin_", elsewhere(WEARER.head)) if has_origins else {}
    with pytest.raises(UserError, match="another world, turned"):
        read_table(tmp_path, table.assign(**origins))


@pytest.mark.parametrize("frame", ["world", "head"])
def test_a_failed_tracker_is_left_out_and_not_refused(tmp_path, frame):
    ahead = np.tile([0.0, 0, 1], (len(WEARER.time), 1))
    for cause, directions in {"off": WEARER.turn.apply(ahead), "frozen": ahead + np.array([3, 0, 0])}.items():
        table = WEARER.rays(WEARER.turn.inv().apply(directions) if frame == "head" else directions)
        assert assess(read_table(tmp_path, table, direction_frame=frame)[0]).cause == cause


def test_gaze_on_one_thing_while_the_head_turns_widely_loads(tmp_path):
    turn = Rotation.from_euler("y", 60 * np.sin(WEARER.time)[:, None], degrees=True)
    points = np.random.default_rng(0).normal([0.5, 1.6, 2], 0.003, WEARER.points.shape)
    table = WEARER.table().assign(**named("head_q", turn.as_quat()), **named("gaze_", points))
    assert read_table(tmp_path, table)[1]["valid"].all()


@pytest.mark.parametrize("seed", range(10))
def test_no_rightly_described_wearer_is_refused(tmp_path, seed):
    seconds, rate_hz = np.random.default_rng(seed).uniform([1, 10], [20, 200])
    table = gaze_table(seconds, rate_hz, seed)
    assert read_table(tmp_path, table, "one.parquet", convention="opencv")[1]["valid"].all()
