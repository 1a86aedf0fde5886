"""The `features` stage: DINOv2 features of each fixation's frame."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scanpath3d.pipeline.engine.files import digest, size_of
from scanpath3d.pipeline.engine.jobs import Bytes, Job, Stage, Step, Summary
from scanpath3d.pipeline.fixations.stage import FIXATIONS
from scanpath3d.pipeline.frames.stage import FRAMES, expected_fixations, why_no_frames
from scanpath3d.pipeline.plan import Plan
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store

_WIDTHS = {"small": 384, "base": 768, "large": 1024, "giant": 1536}
_TOKENS = 257  # the global one, and 16 x 16 patches


class FeaturesSummary(Summary):
    fixations: int
    encoded: int  # frames encoded in this job; the others were stored before
    width: int
    encoder: str  # the identity of its weights and the precision setting
    precisions: list[str]  # that the encoder ran in

    def counts(self) -> dict[str, int]:
        return {"fixations": self.fixations}


def encode_sequence(settings: Settings, name: str, encoder_identity: str, scratch: Store) -> FeaturesSummary:
    from scanpath3d.pipeline.features.encode import store_features

    return store_features(settings, scratch, name, encoder_identity)


def _encoder_identity(plan: Plan) -> str:
    name = plan.settings.features.encoder
    folder = Path(name)
    weights = plan.files.labels(sorted(folder.iterdir())) if folder.is_absolute() and folder.is_dir() else str(folder)
    return digest(weights, plan.settings.compute.precision, FEATURES.step.version)


def _jobs(plan: Plan) -> Iterator[Job[FeaturesSummary]]:
    if not plan.with_video:
        return
    encoder = _encoder_identity(plan)
    for name, frames in plan.fingerprints(FRAMES.step).items():
        work = partial(encode_sequence, plan.settings, name, encoder)
        yield FEATURES.step.job(name, [frames, encoder], [plan.store.features(name)], work)


def _width(encoder: str) -> int:
    """From a folder's configuration, or else from the end of a hub name."""
    by_name = _WIDTHS.get(encoder.rpartition("-")[2], _WIDTHS["base"])
    config = Path(encoder) / "config.json"
    return int(json.loads(config.read_bytes()).get("hidden_size", by_name)) if config.is_file() else by_name


def _bytes_needed(plan: Plan, jobs: list[Job[FeaturesSummary]]) -> Bytes:
    per_fixation = _TOKENS * _width(plan.settings.features.encoder) * 2  # float16
    growth = [per_fixation * expected_fixations(plan, job.name) - size_of(job.outputs[0]) for job in jobs]
    return Bytes(store=int(sum(max(size, 0) for size in growth)))


FEATURES: Stage[FeaturesSummary] = Stage(
    Step("features", FeaturesSummary, _jobs, "torch", bulky=True, bytes_needed=_bytes_needed),
    inputs=(FIXATIONS, FRAMES),  # a row of the cache is a fixation
    settings=("features.encoder", "compute.precision"),
    why_skipped=why_no_frames,
)
