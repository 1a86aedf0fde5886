import numpy as np
import pytest

from scanpath3d.model.networks.horizon.chances import Candidates, chances_of, spheres_of
from scanpath3d.pipeline.errors import UserError

NEAR, FAR, ASIDE, BEHIND = [1, 0, 0], [4, 0, 0], [0, 2, 0], [-2, 0, 0]


@pytest.mark.parametrize(
    ("distances", "expected"),
    [
        pytest.param(None, [0.7, 0, 0.2, 0], id="the_first_on_the_ray"),
        pytest.param([4.1, 2, 1], [0, 0.7, 0.2, 0], id="the_one_that_it_ends_in"),
        pytest.param([9, 2, 1], [0.35, 0, 0.2, 0], id="half_for_passing_through"),
    ],
)
def test_each_ray_counts_for_one_target_at_most(distances, expected):
    gaze = Candidates(np.array([0.7, 0.2, 0.1]), np.zeros(3), np.eye(3), distances and np.array(distances))
    assert chances_of(gaze, np.array([NEAR, FAR, ASIDE, BEHIND]), np.full(4, 0.3)) == pytest.approx(expected)


@pytest.mark.parametrize("target", [[1, 2, 3], ([1, 2], 1), (1, 1), ([1, 2, 3], 0), ([1, 2, np.nan], 1), None])
def test_a_bad_target_is_named(target):
    with pytest.raises(UserError, match="'door'"):
        spheres_of({"lamp": (NEAR, 1), "door": target})
