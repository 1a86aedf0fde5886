import json

import numpy as np
import pandas as pd
import pytest

from scanpath3d.evaluation.metrics import METRICS, score
from scanpath3d.evaluation.predictions.heuristics import heuristic
from scanpath3d.evaluation.scores import spread_scores
from scanpath3d.evaluation.summary import interval, summarise
from tests.helpers import ROOT

CASES = json.loads((ROOT / "tests/metric_vectors.json").read_text())["cases"]


def along_x(*xs, duration=0.1):
    return np.array([[[x, 0, 0, duration] for x in xs]], float)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_matches_the_reference_libraries(case):
    scores = score([case["pred"]], [case["truth"]])
    for name, expected in case["expected"].items():
        assert scores[name][0] == pytest.approx(np.nan if expected is None else expected, abs=1e-5, nan_ok=True), name


def test_a_batch_scores_as_its_pairs_do_alone():
    pred, truth = np.random.default_rng(0).random((2, 2100, 10, 4))
    together = score(pred, truth)
    for row in (0, 1999, 2099):
        alone = score(pred[[row]], truth[[row]])
        assert [together[name][row] for name in METRICS] == pytest.approx([alone[name][0] for name in METRICS])
    assert (together["dtw"] <= together["euc"] + 1e-12).all()


def test_ties_take_the_diagonal():
    # Every saccade is alike, so all alignments cost 0. Only the diagonal pairs fixations exactly 5 m apart.
    assert score(along_x(0, 1, 2, 3), along_x(5, 6, 7, 8))["mm_position"][0] == 5


def test_no_movement_has_a_right_angle_and_durations_are_clamped():
    scores = score(along_x(1, 1, 1, duration=-2), along_x(0, 1, 2))
    assert scores["mm_direction"][0] == pytest.approx(np.pi / 2)
    assert scores["mm_duration"][0] == 1
    assert score(along_x(0, 1, 2, duration=0), along_x(0, 1, 2, duration=0))["mm_duration"][0] == 0
    assert np.isnan(score(along_x(0, 1, 2, duration=np.nan), along_x(0, 1, 2))["mm_duration"][0])


def test_wrong_shapes_are_refused():
    with pytest.raises(ValueError, match=r"\(10, 4\)"):
        score(np.zeros((10, 4)), np.zeros((10, 4)))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("last_point", [[5, 0, 0], [5, 0, 0]]),
        ("observed_average", [[2, 0, 0], [2, 0, 0]]),
        ("linear", [[9, 0, 0], [13, 0, 0]]),
        ("center_prior", [[0, 0, 3], [0, 0, 3]]),
        ("dataset_average", [[1, 2, 3], [1, 2, 3]]),
    ],
)
def test_heuristics(name, expected):
    path = heuristic(name, along_x(0, 1, 5), 2, np.array([1, 2, 3, 0.2]))[0]
    assert path[:, :3].tolist() == expected
    assert np.isnan(path[:, 3]).all() == (name != "dataset_average")


def test_scores_of_alternatives_by_hand():
    outputs = {
        "path": along_x(1, 3),
        "alternatives": np.stack([along_x(1, 1), along_x(-3, -3)], axis=1),
        "probabilities": np.array([[0.75, 0.25]]),
        "radii": np.array([[[2, 1, 4], [2, 1, 4]]]),
    }
    scores = {name: values[0] for name, values in spread_scores(outputs, along_x(0, 0)).items()}
    assert scores == pytest.approx({"best_of_k": 1, "energy": 1.5 - 0.75, "coverage": 0.5, "radius_m": 2})


def test_intervals_resample_whole_groups():
    means = np.random.default_rng(1).normal(size=100)
    low, high = interval(np.repeat(means, 50)[:, None], np.repeat(np.arange(100), 50))
    assert high[0] - low[0] == pytest.approx(2 * 1.96 * means.std() / 10, rel=0.1)


def test_differences_are_paired_and_seeds_averaged():
    base = pd.DataFrame({"window": range(6), "group": list("aabbcc"), "space": "3d", "euc": [1.0, 2, 5, 6, 9, 13]})
    runs = [("last_point", 0, 0), ("paper", 0, -0.4), ("paper", 1, -0.6)]
    scores = pd.concat(base.assign(method=name, seed=seed, euc=base["euc"] + gain) for name, seed, gain in runs)
    row = summarise(scores).set_index("method").loc["paper"]
    assert [row[f"euc_minus_last_point{end}"] for end in ("", "_low", "_high")] == pytest.approx([-0.5] * 3)
    assert (row["n_windows"], row["euc_seed_sd"]) == (6, pytest.approx(0.02**0.5))
    assert row["euc_high"] - row["euc_low"] > 5
