"""What every source provides."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from scanpath3d.pipeline.engine.files import digest
from scanpath3d.pipeline.engine.identities import FileIdentities
from scanpath3d.pipeline.engine.jobs import Step
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.section import Location, Section
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.pipeline.plan import Plan
    from scanpath3d.pipeline.recordings.recording import Recording

OBJECT_FILES = ["instances.json", "scene_objects.csv", "3d_bounding_box.csv"]  # a digital twin, in ADT's form
MODEL_FILE = "3d-asset.glb"
HIDDEN = (".", "~$", "__MACOSX")  # starts of names; with spreadsheets' lock files, and what macOS adds to a zip
NOT_ADT = "These are not ADT results, and cannot be compared with the paper's."


@dataclass(frozen=True)
class Entry:
    """One sequence of a source, before it is read."""

    name: str
    path: Path  # its folder, or its table
    group: str  # the person or event: a group stays in one split, and is resampled whole for intervals
    files: list[Path] = field(default_factory=list)  # the user's files that it is read from
    video: Path | None = None
    calibration: Path | None = None  # a VRS, or the start of one
    cloud: Path | None = None
    downloads: dict[str, tuple[str, int]] | None = None  # group -> (SHA-1, bytes), if it comes from a links file

    @property
    def has_objects(self) -> bool:
        return all((self.path / name).is_file() for name in OBJECT_FILES)

    @property
    def how_to_get_video(self) -> str:
        """For a sequence in a store's `downloads/` that has only the start of its video. Empty for any other."""
        if self.calibration and not self.video:
            return "Its video was not kept: set download.keep_video = true and run again."
        return ""

    def download(self, group: str) -> tuple[str, int]:
        """(SHA-1, bytes). A group that the links file lacks is empty here, and fails when it is fetched."""
        return (self.downloads or {}).get(group, ("", 0))


class Source(Section):
    """A subclass adds `kind` and its own settings, and provides `find`, `read` and `title`."""

    sequences: list[str] | None = None
    exclude: list[str] = Field(default_factory=list)

    defaults: ClassVar[dict[str, Any]] = {}  # of the other settings, nested like the file
    groups_are_people: ClassVar[bool] = True  # or else they are events
    reader_version: ClassVar[int] = 1  # raise it to redo the stored recordings to which `read` adds a `revision` note
    # Every other key enters the fingerprint of each recording.
    selecting_keys: ClassVar[set[str]] = {"sequences", "exclude", "path", "person"}

    @abstractmethod
    def find(self, store: Store) -> list[Entry]:
        """Every sequence, without opening its files."""

    @abstractmethod
    def read(self, entry: Entry) -> "Recording": ...

    @abstractmethod
    def title(self, scenes: Collection[str | None]) -> str:
        """How a report names the data, given the scenes that its recordings state."""

    def advice(self, entry: Entry) -> str | None:
        """For a recording that `read` refuses: what its file holds, and settings that may fit it."""
        return None

    @classmethod
    def recognises(cls, path: Path) -> bool:
        """Whether `predict` should read one recording at `path` with this source."""
        return False

    @property
    def folder(self) -> Path | None:
        """The user's folder or file of recordings."""
        return None

    @property
    def location(self) -> Path | None:
        """Where the recordings are listed from."""
        return self.folder

    def is_adt(self, scenes: Collection[str | None]) -> bool:
        """Whether these are real recordings of Aria Digital Twin."""
        return False

    def default_sequences(self, names: Collection[str]) -> Collection[str]:
        """Those used when `sequences` is not set."""
        return names

    def standard_sequences(self, names: Collection[str]) -> Collection[str]:
        """Those of a published data set. They are split together, however few of them a run selects."""
        return ()

    def options(self) -> dict[str, Any]:
        """The settings that change what is in a recording."""
        return self.model_dump(exclude=self.selecting_keys)

    def content_id(self, entry: Entry, files: FileIdentities) -> str:
        """The same for two copies of a recording, in any store."""
        return digest(files.hashes([*entry.files, entry.video]) or entry.name)

    def preparation(self) -> Sequence[Step[Any]]:
        """The steps that make or fetch the files that `read` needs."""
        return ()

    def recording_inputs(self, plan: "Plan", entry: Entry) -> tuple[object, str | None]:
        """For a recording's fingerprint: what stands for its files, and the fingerprint of a job that prepares them."""
        return plan.files.labels([*entry.files, entry.video], entry.name), None

    def video_identity(self, plan: "Plan", entry: Entry) -> str:
        """Stored frames are reused while this stays the same."""
        return digest(plan.files.labels([entry.video], entry.name))

    def object_models(self, store: Store) -> Path | None:
        """The folder of the digital twin's meshes, where there is one."""
        return None

    def object_models_identity(self, plan: "Plan") -> str:
        folder = self.object_models(plan.store)
        meshes = sorted(folder.glob(f"*/{MODEL_FILE}")) if folder else []
        labels = [label for mesh in meshes for label in plan.files.labels([mesh], mesh.parent.name)]
        return digest([mesh.parent.name for mesh in meshes], labels)


class FolderSource(Source):
    """A source whose recordings lie at `path`."""

    path: Location

    @property
    def folder(self) -> Path:
        return self.path


class OwnRecordings(FolderSource):
    """Recordings that the user has named, so that only the user can say who is in each."""

    person: re.Pattern[str] | None = None

    def person_in(self, name: str) -> str:
        if self.person is None:
            return name
        if match := self.person.search(name):
            return match[min(self.person.groups, 1)] or match[0]
        raise UserError(f"source.person ({self.person.pattern}) finds no person in the name {name}. Fix the pattern.")


def first_file(paths: Iterable[Path]) -> Path | None:
    return next((path for path in paths if path.is_file()), None)


def require_folder(path: Path) -> None:
    if not path.is_dir():
        raise UserError(f"{path} is not a folder. Set source.path to the folder that holds the recordings.")


def children(folder: Path) -> list[Path]:
    """Those that are not hidden, in order."""
    require_folder(folder)
    return sorted(path for path in folder.iterdir() if not path.name.startswith(HIDDEN))
