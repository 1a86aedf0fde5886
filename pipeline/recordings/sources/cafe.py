"""The café data set, "Dine In or Take Out"."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from scanpath3d.pipeline.recordings.sources.source import NOT_ADT, Entry, FolderSource, require_folder
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.pipeline.recordings.recording import Recording

_FILES = ["EyeGaze.csv", "Head.csv"]


class CafeSource(FolderSource):
    kind: Literal["cafe"] = "cafe"

    defaults: ClassVar[dict[str, Any]] = {"fixations": {"threshold_m": 0.10}}

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return (path / "Head.csv").exists()

    def find(self, store: Store) -> list[Entry]:
        require_folder(self.path)
        folders = sorted({file.parent for name in _FILES for file in self.path.rglob(name)})
        return [
            Entry(folder.name, folder, group=folder.name.split("_")[0], files=[folder / name for name in _FILES])
            for folder in folders
        ]

    def read(self, entry: Entry) -> "Recording":
        from scanpath3d.pipeline.recordings.formats import cafe

        return cafe.read(entry)

    def title(self, scenes: Collection[str | None]) -> str:
        return f'Real VR gaze from the café data set, "Dine In or Take Out" (Ibragimov et al.). {NOT_ADT}'

    def standard_sequences(self, names: Collection[str]) -> Collection[str]:
        return names
