import pytest
import torch

from scanpath3d.model.networks.dropout import Dropout


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_drops_its_share_keeps_the_mean_and_never_repeats(dtype):
    kept, again = (Dropout(0.1)(torch.ones(1001, 999, dtype=dtype)).float() for _ in range(2))
    dropped = (kept == 0).float()
    assert dropped.mean() == pytest.approx(0.1, abs=0.002)
    assert kept.mean() == pytest.approx(1, abs=0.004)
    assert dropped.flatten()[:-3].view(-1, 4).mean(0).tolist() == pytest.approx([0.1] * 4, abs=0.004)
    assert (dropped * (again == 0)).mean() == pytest.approx(0.01, abs=0.001)
