"""Any tracker's recordings, as CSV or Parquet tables."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.formats.header import column_key, find_header
from scanpath3d.pipeline.recordings.formats.tables.layout import GAZE_KEYS, KEYS, TIME, names_for
from scanpath3d.pipeline.recordings.sources.source import NOT_ADT, Entry, OwnRecordings, require_folder
from scanpath3d.pipeline.recordings.sources.walk import list_passed_over, name_and_person, visible_files
from scanpath3d.pipeline.section import Section
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.pipeline.recordings.recording import Recording

_SUFFIX = re.compile(r"(\.(csv|tsv|txt)(\.gz)?|\.parquet)$", re.IGNORECASE)
_ALWAYS_TABLES = (".csv", ".tsv", ".parquet")
# These enter fingerprints only where they are set, so that a store made without them stays current.
_LATER_KEYS = ("head_file", "valid", "time_format", "angle_unit", "check_frames")


class Range(Section):
    min: float | None = None
    max: float | None = None


Value = bool | float | str
Condition = Range | Value | Annotated[list[Value], Field(min_length=1)]


def _stem(file: Path) -> str:
    return _SUFFIX.sub("", file.name) if _SUFFIX.search(file.name) else file.stem


class TableSource(OwnRecordings):
    kind: Literal["table"] = "table"
    files: str | None = None
    head_file: str | None = None
    columns: dict[str, str] = Field(default_factory=dict)
    valid: dict[str, Condition] | None = None
    time_unit: Literal["s", "ms", "us", "100ns", "ns"] = "s"
    time_format: str | None = None
    length_unit: Literal["m", "cm", "mm"] = "m"
    angle_unit: Literal["deg", "rad"] = "deg"
    convention: Literal["opencv", "unity", "openxr", "unreal"] = "opencv"
    direction_frame: Literal["world", "head"] = "world"
    up: Literal["+x", "-x", "+y", "-y", "+z", "-z"] | None = None
    check_frames: bool = True

    selecting_keys: ClassVar[set[str]] = OwnRecordings.selecting_keys | {"files"}
    reader_version: ClassVar[int] = 2

    @model_validator(mode="before")
    @classmethod
    def _unreal_counts_centimetres(cls, given: Any) -> Any:
        is_unreal = isinstance(given, Mapping) and given.get("convention") == "unreal"
        return {"length_unit": "cm", **given} if is_unreal else given

    @field_validator("columns")
    @classmethod
    def _known_keys(cls, columns: dict[str, str]) -> dict[str, str]:
        if unknown := columns.keys() - set(KEYS):
            raise ValueError(f"unknown key {min(unknown)}. The keys are {', '.join(KEYS)}")
        return columns

    @field_validator("files", "head_file")
    @classmethod
    def _relative(cls, pattern: str | None) -> str | None:
        if pattern is None:
            return None
        path = PurePosixPath(pattern.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts or not path.parts:
            raise ValueError("this must lie below its folder, with no leading / and no ..")
        if any("**" in part and part != "**" for part in path.parts):
            raise ValueError("** must stand alone between slashes, as in **/*.csv")
        return str(path)

    @field_validator("time_format")
    @classmethod
    def _known_directives(cls, time_format: str | None) -> str | None:
        directives = re.findall(r"%(.?)", time_format or "")
        if time_format is not None and ("S" not in directives or not set(directives) <= set("aAbBdfHIjmMpSyYzZ")):
            raise ValueError("this must be a strptime format with seconds, such as %d.%m.%Y %H:%M:%S.%f")
        if len(set(directives)) < len(directives):
            raise ValueError("each directive may stand once")
        return time_format

    @model_validator(mode="after")
    def _head_file_can_be_matched(self) -> Self:
        if "*" in (self.head_file or "") and PurePosixPath(self.files or "").name.count("*") != 1:
            raise ValueError('a * in head_file needs one * in the file name of `files`, as in files = "*_gaze.csv"')
        return self

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.is_file() and bool(_SUFFIX.search(path.name))

    def options(self) -> dict[str, Any]:
        unset = {key for key in _LATER_KEYS if getattr(self, key) == type(self).model_fields[key].default}
        return self.model_dump(exclude=self.selecting_keys | unset)

    def _head_file_of(self, table: Path) -> list[Path]:
        """A * in its name stands for what the * of `files` matches in the table's."""
        if self.head_file is None:
            return []
        before, _, after = PurePosixPath(self.files or "").name.partition("*")
        matched = table.name.removeprefix(before).removesuffix(after)
        return [table.parent / self.head_file.replace("*", matched)]

    def _has_gaze(self, file: Path) -> bool:
        """Whether a text file has a header with the time and some gaze."""
        time, gaze = names_for([TIME], self.columns), names_for(GAZE_KEYS, self.columns)
        try:
            header = find_header(file, [*time, *gaze])
        except UserError:
            return True  # it cannot be opened, and reading it will say why
        keys = {column_key(name) for name in header.names} if header else set()
        return all(any(column_key(name) in keys for name in names) for names in (time, gaze))

    def _is_table(self, file: Path) -> bool:
        """Subfolders and text files often hold notes and event logs, so there a table is known by its header."""
        suffix = file.suffix.lower()
        has_table_suffix = bool(_SUFFIX.search(file.name))
        if self.files is not None:
            return has_table_suffix or self._has_gaze(file)
        if suffix == ".parquet" or (suffix in _ALWAYS_TABLES and file.parent == self.path):
            return True
        return has_table_suffix and self._has_gaze(file)

    def _tables(self) -> list[Path]:
        require_folder(self.path)
        files = visible_files(self.path, self.files)
        if self.files and not files:
            raise UserError(f"source.files: nothing in {self.path} matches {self.files!r}. Fix or remove it.")
        head_files = {head for file in files for head in self._head_file_of(file)}
        files = [file for file in files if file not in head_files]

        # A damaged table is named like the intact ones. It is kept, as are all if none fits, so that it fails aloud.
        names = {file.name for file in files if self._is_table(file)}
        tables = [file for file in files if file.name in names] or [file for file in files if self.recognises(file)]
        list_passed_over(self.path, set(files) - set(tables), "as not tables of gaze")
        return tables

    def _entry(self, table: Path, folders: tuple[str, ...]) -> Entry:
        name, person = name_and_person(self, [*folders, _stem(table)])
        return Entry(name, table, person, [table, *self._head_file_of(table)])

    def find(self, store: Store) -> list[Entry]:
        if self.path.is_file():
            return [self._entry(self.path, ())]
        return [self._entry(table, table.parent.relative_to(self.path).parts) for table in self._tables()]

    def read(self, entry: Entry) -> "Recording":
        from scanpath3d.pipeline.recordings.formats.tables import reader

        return reader.read(entry.files, self)

    def advice(self, entry: Entry) -> str | None:
        from scanpath3d.pipeline.recordings.formats.tables.proposal import describe_table

        return describe_table(entry.path, self)

    def title(self, scenes: Collection[str | None]) -> str:
        return f"Your own tables. {NOT_ADT}"
