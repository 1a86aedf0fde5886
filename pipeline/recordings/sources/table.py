"""Any tracker's recordings, as CSV or Parquet tables."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from scanpath3d.pipeline.recordings.sources.source import NOT_ADT, Entry, OwnRecordings, children
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.pipeline.recordings.recording import Recording

_SUFFIXES = (".csv", ".tsv", ".parquet")


class TableSource(OwnRecordings):
    kind: Literal["table"] = "table"
    columns: dict[str, str] = Field(default_factory=dict)
    time_unit: Literal["s", "ms", "us", "ns"] = "s"
    length_unit: Literal["m", "cm", "mm"] = "m"
    convention: Literal["opencv", "unity", "openxr"] = "opencv"
    direction_frame: Literal["world", "head"] = "world"
    up: Literal["+x", "-x", "+y", "-y", "+z", "-z"] | None = None

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.is_file() and path.suffix.lower() in _SUFFIXES

    def find(self, store: Store) -> list[Entry]:
        files = [self.path] if self.path.is_file() else children(self.path)
        tables = [file for file in files if file.suffix.lower() in _SUFFIXES]
        return [Entry(file.stem, file, self.person_in(file.stem), [file]) for file in tables]

    def read(self, entry: Entry) -> "Recording":
        from scanpath3d.pipeline.recordings.formats import table

        return table.read(entry, self)

    def title(self, scenes: Collection[str | None]) -> str:
        return f"Your own tables. {NOT_ADT}"
