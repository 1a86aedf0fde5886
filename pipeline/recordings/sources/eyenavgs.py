"""The EyeNavGS data set, as either of its two sites publishes it."""

import csv
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.sources.source import NOT_ADT, Entry, FolderSource, first_file, require_folder
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.pipeline.recordings.recording import Recording

SCENE_FILE = "scene_setting.csv"
_TRACES = "user*_*.csv"


def _scene_file(trace: Path) -> Path | None:
    """NTHU keeps it beside the scenes' folders, and Rutgers one level above them."""
    return first_file(folder / SCENE_FILE for folder in trace.parents[1:3])


def _listed_scenes(scene_file: Path) -> set[str]:
    with scene_file.open(encoding="utf-8-sig", errors="replace", newline="") as lines:
        return {row[0] for row in csv.reader(lines) if row}


class EyeNavGSSource(FolderSource):
    kind: Literal["eyenavgs"] = "eyenavgs"

    defaults: ClassVar[dict[str, Any]] = {"intersection": {"method": "direction"}}

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.is_file() and path.match(_TRACES) and _scene_file(path) is not None

    def _traces(self) -> list[Path]:
        if self.path.is_file():
            return [self.path]
        require_folder(self.path)
        return sorted(self.path.rglob(_TRACES))

    def find(self, store: Store) -> list[Entry]:
        entries = []
        for trace in self._traces():
            scene_file = _scene_file(trace)
            if scene_file is None:
                raise UserError(
                    f"{trace} has no {SCENE_FILE} above its scene's folder. That file levels and scales each scene: "
                    "keep the data set's folders as they are published."
                )
            if trace.parent.name in _listed_scenes(scene_file):  # NTHU has one stray file, of no scene
                person = trace.name.partition("_")[0]
                entries.append(Entry(trace.stem, trace, person, [trace, scene_file]))
        return entries

    def read(self, entry: Entry) -> "Recording":
        from scanpath3d.pipeline.recordings.formats import eyenavgs

        trace, scene_file = entry.files
        return eyenavgs.read(trace, scene_file)

    def title(self, scenes: Collection[str | None]) -> str:
        return f"Real VR gaze directions from the EyeNavGS data set (Ding et al.). {NOT_ADT}"

    def standard_sequences(self, names: Collection[str]) -> Collection[str]:
        return names
