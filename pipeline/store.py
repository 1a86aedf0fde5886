"""Where each output lives in a store. `docs/formats.md` describes them."""

import re
from dataclasses import dataclass
from pathlib import Path

from scanpath3d.pipeline.engine.store import BaseStore

_OUTPUTS = ["recordings", "gaze_points", "fixations", "windows.parquet", "frames", "features", "models"]
_OUTPUTS += ["predictions", "report", "reports", "folds", "downloads", "simulated", "object_models"]

# Every file that format 1 wrote into an output folder.
_FORMAT_1_FILES = re.compile(
    r"""
      recordings/[^/]+/(samples\.parquet | setup\.json | frame_times\.parquet)
    | (frames|features)/[^/]+/(\w+/)?(zarr\.json | c([./]\d+)+)
    | models/[^/]+/runs/[^/]+/(weights\.safetensors | model\.json | curve\.csv)
    | report/(index\.html | metrics\.parquet | scores\.parquet | record\.json)
    | report/tables/(table[1-5] | differences | uncertainty | objects | steps | sequences | inputs)\.(csv|tex)
    | report/figures/(examples | steps | learning_curves | saccades | fixations)\.(png|pdf)
    | object_models/[^/]+/3d-asset\.glb
    | (downloads/[^/]+/groundtruth | simulated/[^/]+)/(
        (eyegaze | aria_trajectory | scene_objects | 3d_bounding_box | true_hits)\.csv
        | (metadata | instances)\.json | video\.vrs | mps/slam/semidense_points\.csv\.gz
      )
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Store(BaseStore):
    fold: int | None = None  # of a cross-validation, from 0. Each has its own windows

    def outputs_present(self) -> list[str]:
        return [name for name in _OUTPUTS if (self.root / name).exists()]

    def written_by_format_1(self, file: Path) -> bool:
        return bool(_FORMAT_1_FILES.fullmatch(self.relative(file)))

    def split(self) -> Path:
        return self.root / "split.json"

    def threshold(self) -> Path:
        return self.root / "threshold.json"

    def recording(self, name: str) -> Path:
        return self.root / "recordings" / name

    def gaze_points(self, name: str) -> Path:
        return self.root / "gaze_points" / f"{name}.parquet"

    def fixations(self, name: str) -> Path:
        return self.root / "fixations" / f"{name}.parquet"

    def windows(self) -> Path:
        folder = self.root if self.fold is None else self.root / "folds" / str(self.fold + 1)
        return folder / "windows.parquet"

    def frames(self, name: str) -> Path:
        return self.root / "frames" / f"{name}.zarr"

    def features(self, name: str) -> Path:
        return self.root / "features" / f"{name}.zarr"

    def model(self, name: str) -> Path:
        return self.root / "models" / name

    def checkpoint(self, fingerprint: str) -> Path:
        return self.root / ".checkpoints" / f"{fingerprint}.pt"

    def predictions(self, name: str) -> Path:
        return self.root / "predictions" / f"{name}.parquet"

    def report(self) -> Path:
        return self.root / "report"

    def reports(self) -> Path:
        return self.root / "reports"

    def simulated(self, name: str) -> Path:
        return self.root / "simulated" / name

    def object_models(self) -> Path:
        return self.root / "object_models"

    def groundtruth(self, name: str) -> Path:
        return self.root / "downloads" / name / "groundtruth"

    def video_head(self, name: str) -> Path:
        return self.root / "downloads" / name / "calibration.head"

    def video(self, name: str) -> Path:
        return self.root / "downloads" / name / "video.vrs"

    def partial(self, name: str, checksum: str) -> Path:
        return self.root / "downloads" / ".partial" / f"{name}.{checksum}"
