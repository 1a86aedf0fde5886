import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from scanpath3d.model.inference.export import export
from scanpath3d.model.inference.forecast import run_network
from scanpath3d.model.networks.spec import WindowSpec
from scanpath3d.model.saved import save_model
from scanpath3d.model.specs import NAMED
from tests.helpers import SMALL_PAPER
from tests.model.helpers import random_batch, untrained


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lookahead", "paper", "tppgaze_3d", "paper_causal"])
def test_onnx_runtime_gives_torch_s_forecast(tmp_path, name):
    import onnxruntime

    model = untrained(tmp_path, NAMED[name].model_copy(update=SMALL_PAPER if "paper" in name else {}))
    model.network.eval()
    file = export(tmp_path, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(file)
    assert json.loads(session.get_modelmeta().custom_metadata_map["card"])["rule"]["rate_hz"] == 30
    assert b"site-packages" not in file.read_bytes()
    for _ in range(3):
        batch = random_batch(1, model.network)
        batch["mask"][:, :5] = False
        batch["fixations"][:, -2] = batch["fixations"][:, -1]  # no movement: lengths of zero must not become NaN
        expected = run_network(model, batch)
        outputs = session.run(list(expected), {key: batch[key].numpy() for key in model.network.inputs})
        for output, (key, values) in zip(outputs, expected.items(), strict=True):
            np.testing.assert_allclose(output, values, atol=1e-3, err_msg=key)


def test_a_model_s_name_does_not_choose_the_folder(tmp_path, monkeypatch):
    model = untrained(tmp_path)
    save_model(replace(model, metadata=model.metadata.model_copy(update={"name": "../elsewhere"})), tmp_path)
    monkeypatch.setattr(WindowSpec, "export", lambda *arguments: None)
    assert export(tmp_path) == Path("elsewhere.onnx")
