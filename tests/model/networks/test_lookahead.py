import numpy as np
import pytest
import torch

from scanpath3d.model.networks.lookahead.mirror import mirror
from scanpath3d.model.networks.lookahead.network import Lookahead
from scanpath3d.model.networks.lookahead.spec import LookaheadSpec
from scanpath3d.model.networks.spec import Sizes
from scanpath3d.pipeline.features.hardware import Hardware
from scanpath3d.pipeline.geometry import pose_of, rotation
from tests.model.helpers import SIZES, random_batch


def test_mirroring_a_pose_mirrors_what_it_sees():
    from scipy.spatial.transform import Rotation

    poses = pose_of(np.ones((5, 3)), Rotation.random(5, rng=0))
    batch, truth = mirror({"poses": torch.tensor(poses)[None]}, torch.ones(1, 1, 4), torch.tensor([True]))
    assert truth.tolist() == [[[-1, 1, 1, 1]]]
    flipped = batch["poses"][0].numpy()
    flip = np.diag([-1, 1, 1])
    np.testing.assert_allclose(rotation(flipped).as_matrix(), flip @ rotation(poses).as_matrix() @ flip, atol=1e-12)
    assert flipped[0, :3].tolist() == [-1, 1, 1]


def test_regions_cover_their_share_of_new_windows():
    network, random = Lookahead(LookaheadSpec(vision="none", coverage=0.8), Sizes(10, 3)), np.random.default_rng(0)
    misses = random.standard_t(3, (2, 4000, 3, 4)) * np.array([1, 2, 5])[:, None]
    network.calibrate({"path": np.zeros((4000, 3, 4)), "radii": np.ones((4000, 3, 3))}, misses[0])
    inside = np.linalg.norm(misses[1, ..., :3] / network.region_scale.numpy(), axis=2) <= 1
    assert inside.mean(axis=0) == pytest.approx([0.8] * 3, abs=0.03)


def test_in_bfloat16_far_points_keep_their_centimetres():
    """At 20 m, bfloat16 has steps of 12 cm. With a zero last layer, nothing but geometry is left."""
    network = Lookahead(LookaheadSpec(vision="none", history=10), SIZES).eval()
    for layer in (network.out, network.queries):
        torch.nn.init.zeros_(layer.weight), torch.nn.init.zeros_(layer.bias)
    batch = random_batch(4, network)
    batch["fixations"][..., 2] += 20
    batch["samples"][..., 2] += 20
    with Hardware(torch.device("cpu"), bfloat16=True).autocast():
        rounded = network(batch)
    torch.testing.assert_close(rounded, network(batch), atol=1e-3, rtol=0)
