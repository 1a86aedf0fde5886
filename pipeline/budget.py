"""The bytes that a run has yet to download and to store."""

import json
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import UserError
from pipeline.links import GROUNDTRUTH, HEAD_BYTES, VIDEO
from pipeline.plan import Plan
from pipeline.store import size_of

# Until a sequence's fixations are known, they are estimated from its video: the paper's 646 test windows of 19
# sequences scale to 125,000 fixations in the 366 GB of all 184.
VIDEO_BYTES_PER_FIXATION = 366e9 / 125_000
FRAME_BYTES = 125_000  # measured on real frames, rounded up
MODEL_BYTES = 14_000_000  # links to object models state no size; the 400 or so take 5.5 GB
_WIDTHS = {"small": 384, "large": 1024, "giant": 1536}


@dataclass
class Budget:
    download: int = 0
    store: int = 0  # at the peak
    video: int = 0  # the part of `store` that small-disk mode mostly saves


def gigabytes(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e8 else f"{count / 1e6:.1f} MB"


def _feature_bytes(encoder: str) -> int:
    config = Path(encoder) / "config.json"
    width = _WIDTHS.get(encoder.rpartition("-")[2], 768)
    if config.is_file():
        width = json.loads(config.read_bytes()).get("hidden_size", width)
    return 257 * 2 * width


def video_to_fetch(plan: Plan, name: str) -> int:
    """Bytes of a downloaded sequence's video that are not in the store."""
    checksum, size = plan.roster.selected[name].download(VIDEO)
    receipt = plan.store.whole("video", name)
    if not size or (receipt and receipt.fingerprint == checksum):
        return 0
    return max(size - size_of(plan.store.partial(name, checksum)), 0)


def remaining(plan: Plan, assets: Collection[str]) -> Budget:
    budget, store = Budget(), plan.store

    def pending(step: str) -> list[str]:
        return [job.name for job in plan.pending(step)] if plan.STEPS[step].asset in assets else []

    def growth(name: str, per_fixation: int, old: Path) -> int:
        entry = plan.sequences[name]
        video = entry.download(VIDEO)[1] or (size_of(entry.video) if entry.video else 0)
        count = plan.info(plan.jobs("fixations")[name]).get("fixations", video / VIDEO_BYTES_PER_FIXATION)
        return max(int(count * per_fixation) - size_of(old), 0)

    budget.download += sum(plan.roster.selected[name].download(GROUNDTRUTH)[1] for name in pending("groundtruth"))
    budget.download += sum(
        min(HEAD_BYTES, plan.roster.selected[name].download(VIDEO)[1]) for name in pending("calibration")
    )
    budget.download += MODEL_BYTES * len(pending("object_models"))
    budget.store = budget.download  # the few files kept from a zip are taken to be as large as the zip

    frames = pending("frames")
    videos = sorted((video_to_fetch(plan, name) for name in frames), reverse=True)
    budget.download += sum(videos)
    budget.video = sum(videos if plan.settings.download.keep_video else videos[: plan.settings.download.connections])
    budget.store += budget.video + sum(growth(name, FRAME_BYTES, store.frames(name)) for name in frames)
    feature_bytes = _feature_bytes(plan.settings.features.encoder)
    budget.store += sum(growth(name, feature_bytes, store.features(name)) for name in pending("features"))
    return budget


def check_disk(plan: Plan, assets: Collection[str]) -> None:
    budget, free = remaining(plan, assets), shutil.disk_usage(plan.store.root).free
    if budget.store > free:
        small = budget.video and plan.settings.download.keep_video
        raise UserError(
            f"This run needs about {gigabytes(budget.store)} more in {plan.store.root}, and the disk has "
            f"{gigabytes(free)} free. Free some space, move `store`, or choose fewer sequences."
            + (
                f" Small-disk mode drops each video ({gigabytes(budget.video)} in all) once its frames are stored:"
                " set `keep_video = false` under [download]."
                if small
                else ""
            )
        )
