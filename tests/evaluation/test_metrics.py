import json
import subprocess
import sys
from functools import cache

import numpy as np
import pytest

from scanpath3d.evaluation.metrics import DIRECTIONS, PAPER_METRICS, POINTS, REPORTED, score
from scanpath3d.evaluation.predictions.heuristics import heuristic
from scanpath3d.evaluation.scores import spatial_scores
from tests.helpers import ROOT
from tests.test_docs import follow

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
        assert [together[name][row] for name in PAPER_METRICS] == pytest.approx(
            [alone[name][0] for name in PAPER_METRICS]
        )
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
    scores = spatial_scores(POINTS, outputs, along_x(0, 0))
    expected = {"best_of_k": 1, "energy": 1.5 - 0.75, "coverage": 0.5, "radius_m": 2, "step_1": 1, "step_2": 3}
    assert {name: scores[name][0] for name in expected} == pytest.approx(expected)


def at_degrees(*degrees, distance=2.0):
    return np.array([[[distance * np.sin(a), 0, distance * np.cos(a), 0.1] for a in np.radians(degrees)]])


def test_gaze_with_no_distance_is_scored_by_angles_alone():
    scores = spatial_scores(DIRECTIONS, {"path": at_degrees(0, 0, 10, distance=7)}, at_degrees(0, 10, 30))
    expected = {
        "angle_deg": 10,
        "dtw_deg": 20 / 3,
        "fre_deg": 20,
        "eye_deg": 20 / 3,
        "step_3_deg": 20,
        "energy_deg": 10,
    }
    assert {name: scores[name][0] for name in expected} == pytest.approx(expected)
    assert [name for name in scores if not name.endswith("_deg")] == ["mm_duration"]


def test_a_forecast_at_the_camera_itself_has_no_perfect_angle():
    assert spatial_scores(DIRECTIONS, {"path": along_x(0, 0)}, at_degrees(0, 10))["angle_deg"][0] == pytest.approx(90)


@pytest.mark.parametrize("seed", range(20))
def test_alignments_agree_with_their_recursive_definition(seed):
    random = np.random.default_rng(seed)
    pred, truth = (random.random((length, 4)) for length in random.integers(1, 40, 2))

    @cache
    def least(i, j, combine):
        distance = np.linalg.norm(pred[i, :3] - truth[j, :3])
        before = [least(a, b, combine) for a, b in ((i - 1, j), (i, j - 1), (i - 1, j - 1)) if min(a, b) >= 0]
        return combine([distance, min(before, default=0)])

    scores = score([pred], [truth])
    last = len(pred) - 1, len(truth) - 1
    assert scores["dtw"][0] == pytest.approx(least(*last, sum) / max(len(pred), len(truth)))
    assert scores["fre"][0] == pytest.approx(least(*last, max))


def test_the_names_load_without_numpy():
    code = "import sys, scanpath3d.evaluation.metrics; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_docs_define_every_metric():
    page = (ROOT / "docs/metrics.md").read_text()
    assert [quantity.name for quantity in [*REPORTED, *DIRECTIONS.metrics] if f"`{quantity.name}`" not in page] == []


def test_the_example_in_the_docs():
    assert follow("metrics")["scores"]["euc"] == [1.0]
