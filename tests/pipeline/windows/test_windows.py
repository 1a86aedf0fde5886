"""Windows, their frames, and the canonical frame."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from scanpath3d.pipeline.fixations.detect import Rule, Samples, detect_fixations
from scanpath3d.pipeline.geometry import compose, nearest, pose_of, poses_to_local, rotation
from scanpath3d.pipeline.recordings.formats.mps import pair_with_poses
from scanpath3d.pipeline.recordings.recording import POSE, XYZ
from scanpath3d.pipeline.settings import Windows
from scanpath3d.pipeline.windows.cut import cut_sequence, frame_of, observes, window_starts
from scanpath3d.pipeline.windows.tracks import Tracks
from tests.helpers import gaze_table

RULE = Rule(0.05, 30)


def test_lost_windows_are_counted_by_cause():
    fixations = pd.DataFrame({"segment": [0] * 7 + [1] * 5, "last_ns": np.arange(12) * 10**9})
    cut = cut_sequence(fixations, np.delete(fixations["last_ns"].to_numpy(), 1), Windows(observed=2, future=1), 1)
    assert (cut.starts.tolist(), cut.lost_to_gaps, cut.without_frames) == ([2, 3, 4, 7, 8, 9], 2, 2)


def test_windows_span_no_gap():
    segments = np.array([0] * 7 + [1] * 2 + [2] * 3)
    assert window_starts(segments, 3, 1).tolist() == [0, 1, 2, 3, 4, 9]
    assert window_starts(segments, 3, 3).tolist() == [0, 3, 9]


def test_a_fixation_takes_the_latest_recent_frame():
    frames, last = np.array([100, 200, 1000]) * 10**6, np.array([50, 199, 190, 449, 460]) * 10**6
    assert frame_of(frames, last, 0.25).tolist() == [-1, 1, 0, 1, -1]
    assert observes(np.array([0, 2, 4, 5]), 3, np.array([4])).tolist() == [False, True, True, False]


def test_drifting_clocks_stay_paired_to_the_end():
    gaze, poses = np.arange(3000) * 33_333_000 + 10_000_000, np.arange(3001) * 33_328_000
    index, tracked = pair_with_poses(poses, gaze)
    assert tracked.all()
    assert index.tolist() == np.abs(poses - gaze[:, None]).argmin(axis=1).tolist()
    assert np.abs(poses[index] - gaze).max() <= 33_328_000 / 2
    assert nearest(np.array([5]), np.array([0, 9])).tolist() == [0, 0]


def test_relative_poses_agree_with_scipy():
    random = np.random.default_rng(0)
    poses = pose_of(random.normal(size=(40, 3)), Rotation.random(40, rng=random))
    frames, others = poses[:4], poses[4:].reshape(4, 9, 7)
    for frame, local, world in zip(frames, poses_to_local(frames, others), others, strict=True):
        expected = (rotation(frame).inv() * rotation(world)).as_quat(canonical=True)
        np.testing.assert_allclose(local[:, 3:], expected, atol=1e-12)
        np.testing.assert_allclose(compose(frame, local)[:, :3], world[:, :3], atol=1e-12)


def tracks_of(samples, up=(0, -1.0, 0), fixations=None):
    return Tracks.join(
        [detect_fixations(samples, RULE) if fixations is None else fixations], np.array([up]), [None], [samples]
    )


def wandering(seed):
    table = gaze_table(seed=seed).to_numpy(copy=True)
    return Samples((table[:, 0] * 1e9).astype(int), table[:, 8:], table[:, 1:8])


def test_the_canonical_frame_by_hand():
    facing_x = [1, 2, 3, 0, np.sqrt(0.5), 0, np.sqrt(0.5)]
    tracks = tracks_of(Samples(np.array([0]), np.array([[3.0, 2.5, 2.0]]), np.array([facing_x])))
    np.testing.assert_allclose(tracks.observe(np.array([0]), np.array([0]))["fixations"][0, 0, :3], [1, 0.5, 2])


@pytest.mark.parametrize("seed", range(3))
def test_moving_and_turning_the_world_changes_no_window(seed):
    random, samples = np.random.default_rng(seed), wandering(seed)
    move = pose_of(random.normal(0, 50, 3), Rotation.random(rng=random))
    moved = Samples(samples.time_ns, rotation(move).apply(samples.points) + move[:3], compose(move, samples.poses))
    before, after = tracks_of(samples), tracks_of(moved, rotation(move).apply([0, -1, 0]))
    last, lags = np.arange(9, 60), np.arange(64)[::-1]
    np.testing.assert_allclose(after.future(last, 10), before.future(last, 10), atol=1e-9)
    for name, values in before.observe(last, lags, 12).items():
        np.testing.assert_allclose(after.observe(last, lags, 12)[name], values, atol=1e-9, err_msg=name)


def test_nothing_after_the_last_observed_sample_is_an_input():
    samples, last, lags = wandering(0), np.array([30]), np.arange(64)[::-1]
    fixations = detect_fixations(samples, RULE)
    later = (samples.time_ns > fixations["last_ns"][30])[:, None]
    spoiled = replace(
        samples, points=np.where(later, np.nan, samples.points), poses=np.where(later, np.nan, samples.poses)
    )
    spoiled_fixations = fixations.copy()
    spoiled_fixations.loc[31:, [*XYZ, *POSE, "duration_s"]] = np.nan
    seen = tracks_of(spoiled, fixations=spoiled_fixations).observe(last, lags, 12)
    for name, values in tracks_of(samples).observe(last, lags, 12).items():
        np.testing.assert_array_equal(seen[name], values, err_msg=name)
