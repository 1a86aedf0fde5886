import json

import torch
from safetensors.numpy import load_file, save_file

from scanpath3d.model.networks.network import Network
from scanpath3d.model.networks.spec import Sizes
from scanpath3d.model.saved import Model, WindowMetadata, save_model
from scanpath3d.model.specs import NAMED
from scanpath3d.pipeline.fixations.detect import Rule
from scanpath3d.pipeline.store import Store
from tests.helpers import SMALL_PAPER

SIZES = Sizes(10, 10, 8)


def random_batch(count=3, network=None):
    """Every input that a network can name, in the shapes that this one reads."""
    shapes = (network or Network(SIZES)).input_shapes()
    return {
        name: torch.ones(count, *shape, dtype=bool) if "mask" in name else torch.rand(count, *shape)
        for name, shape in shapes.items()
    }


def differs(a, b):
    return not torch.allclose(a, b, atol=1e-6)


def train_here(plan, name, scratch):
    """Do a model's first job in this process. Returns its folder and its summary."""
    job = plan.runs(name)[0]
    threads = torch.get_num_threads()
    try:
        summary = job.work(Store(scratch))
    finally:  # a job sets its process up as a worker
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)
    return scratch / plan.store.relative(job.outputs[0]), summary


def untrained(folder, spec=None):
    """Save a model with its first weights: by default, a small one."""
    spec = spec or NAMED["paper_trajectory"].model_copy(update=SMALL_PAPER)
    metadata = WindowMetadata(name="untrained", seed=0, spec=spec, sizes=SIZES, rule=Rule(0.05, 30), learned_from=[])
    model = Model(metadata, spec.build(SIZES))
    save_model(model, folder)
    return model


def as_format_1(file):
    """Rewrite a weights file without what format 1 lacked."""
    fields = json.loads(file.with_name("model.json").read_text()) | {"format_version": 1}
    del fields["checksum"], fields["learned_from"]
    save_file(load_file(file), file, {"card": json.dumps(fields)})
