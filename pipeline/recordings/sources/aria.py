"""People's own Aria recordings: the output of Meta's Machine Perception Services (MPS), with or without its VRS."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from scanpath3d.pipeline.recordings.sources.source import NOT_ADT, Entry, OwnRecordings, children, first_file
from scanpath3d.pipeline.section import Location
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.pipeline.recordings.recording import Recording

# MPS file names, best first; the older names follow the current ones.
_GAZE = ["personalized_eye_gaze", "calibrated_eye_gaze", "general_eye_gaze", "generalized_eye_gaze"]
_GAZE += ["generalized_gaze", "eyegaze"]
CLOUDS = ["semidense_points.csv.gz", "global_points.csv.gz"]


def mps_gaze_file(folder: Path) -> Path | None:
    return first_file(folder / "eye_gaze" / f"{name}.csv" for name in _GAZE)


def mps_slam_file(folder: Path, *names: str) -> Path | None:
    return first_file(folder / part / name for part in ("slam", "trajectory") for name in names)


def _is_mps(path: Path) -> bool:
    return any((path / part).is_dir() for part in ("eye_gaze", "slam", "trajectory"))


def _is_vrs(path: Path) -> bool:
    return path.suffix.lower() == ".vrs"


class AriaSource(OwnRecordings):
    kind: Literal["aria"] = "aria"
    calibration: Location | None = None

    defaults: ClassVar[dict[str, Any]] = {"intersection": {"method": "points"}}
    selecting_keys: ClassVar[set[str]] = OwnRecordings.selecting_keys | {"calibration"}  # it is one of the files

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return (path.is_file() and _is_vrs(path)) or _is_mps(path)

    def _entry(self, path: Path) -> Entry:
        """`path` is a VRS, or its MPS folder."""
        if _is_vrs(path):
            name = path.stem
            folder = path.with_name(f"mps_{name}_vrs")
            video = first_file([path])
        else:
            name = re.sub(r"^mps_(.+)_vrs$", r"\1", path.name)
            folder = path
            video = first_file([path.with_name(f"{name}.vrs"), *sorted(path.glob("*.vrs"))])
        slam = [mps_slam_file(folder, file) for file in ("closed_loop_trajectory.csv", "online_calibration.jsonl")]
        files = [file for file in (mps_gaze_file(folder), *slam, self.calibration) if file]
        return Entry(name, folder, self.person_in(name), files, video, video, mps_slam_file(folder, *CLOUDS))

    def find(self, store: Store) -> list[Entry]:
        if self.path.is_file() or _is_mps(self.path):
            return [self._entry(self.path)]
        entries = [self._entry(path) for path in children(self.path) if _is_vrs(path) or _is_mps(path)]
        return list({entry.path: entry for entry in entries}.values())

    def read(self, entry: Entry) -> "Recording":
        from scanpath3d.pipeline.recordings.formats import aria

        return aria.read(entry, self)

    def title(self, scenes: Collection[str | None]) -> str:
        return f"Your own Aria recordings. {NOT_ADT}"
