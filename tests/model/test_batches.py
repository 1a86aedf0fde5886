from types import SimpleNamespace

import numpy as np
import pytest
import torch

from scanpath3d.model.batches import CachedFeatures
from scanpath3d.pipeline.features.cache import create_cache
from scanpath3d.pipeline.store import Store

COUNT, WIDTH = 20, 4
BYTES = COUNT * 257 * WIDTH * 2


@pytest.mark.parametrize(("cached", "held"), [(2 * BYTES, True), (0, False)])
def test_gpu_memory_that_torch_has_cached_counts_as_free(tmp_path, monkeypatch, cached, held):
    """As in a worker that has trained a model before: the driver has next to nothing left."""
    store, gpu, devices = Store(tmp_path), SimpleNamespace(free=100), []
    create_cache(store.features("a"), COUNT, WIDTH)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: setattr(gpu, "free", gpu.free + cached))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (gpu.free, 10 * BYTES))
    monkeypatch.setattr(CachedFeatures, "hold", lambda self, device: devices.append(device))
    CachedFeatures(store, ["a"], SimpleNamespace(track=np.zeros(COUNT, int)), torch.device("cuda"))
    assert bool(devices) == held
