"""Aria Digital Twin (ADT), from a folder or from a links file."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import model_validator

from scanpath3d.pipeline.engine.files import digest
from scanpath3d.pipeline.engine.identities import FileIdentities
from scanpath3d.pipeline.engine.jobs import Step
from scanpath3d.pipeline.recordings.download import steps
from scanpath3d.pipeline.recordings.download.links import GROUNDTRUTH_FILES, VIDEO, sequence_links
from scanpath3d.pipeline.recordings.download.object_check import OBJECT_CHECK
from scanpath3d.pipeline.recordings.download.probe import PROBE
from scanpath3d.pipeline.recordings.sources import simulated
from scanpath3d.pipeline.recordings.sources.aria import CLOUDS, mps_slam_file
from scanpath3d.pipeline.recordings.sources.source import Entry, Source, children, first_file
from scanpath3d.pipeline.section import Location
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.pipeline.plan import Plan
    from scanpath3d.pipeline.recordings.recording import Recording


def _event(name: str) -> str:
    """Two wearers of one event, and a clip and its parent, share their name up to the sequence number."""
    match = re.match(r".*_seq\d+", name)
    return match[0] if match else name


def _is_sequence(folder: Path) -> bool:
    """Half-downloaded sequences count, so that they are reported and not passed over."""
    names = [
        "eyegaze.csv",
        "aria_trajectory.csv",
        "video.vrs",
        "groundtruth",
        ".download_status.json",
        "gt-metadata.json",
    ]
    return any((folder / name).exists() for name in names) or (folder.is_dir() and "_release_" in folder.name)


def adt_entry(folder: Path) -> Entry:
    """As Meta's downloader leaves a sequence, or as a store's `downloads/` has it, where the video may be absent."""
    path = folder
    vrs = folder / "video.vrs"
    video: Path | None = vrs
    calibration = vrs
    if (folder / "groundtruth").is_dir():
        path = folder / "groundtruth"
        video = first_file([vrs])
        calibration = first_file([vrs, folder / "calibration.head"]) or vrs
    files = [path / name for name in GROUNDTRUTH_FILES]
    cloud = mps_slam_file(folder / "mps", *CLOUDS)
    return Entry(folder.name, path, _event(folder.name), files, video, calibration, cloud)


def _linked_entries(file: Path, store: Store) -> list[Entry]:
    return [
        Entry(
            name,
            store.groundtruth(name),
            _event(name),
            video=store.video(name),
            calibration=store.video_head(name),
            downloads={group: (link.sha1sum, link.file_size_bytes) for group, link in links.items()},
        )
        for name, links in sorted(sequence_links(file).items())
    ]


class AdtSource(Source):
    kind: Literal["adt"] = "adt"
    path: Location | None = None
    links: Location | None = None
    models: Location | None = None
    model_links: Location | None = None

    groups_are_people: ClassVar[bool] = False
    selecting_keys: ClassVar[set[str]] = Source.selecting_keys | {"links", "models", "model_links"}

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.path is None) == (self.links is None):
            raise ValueError("give either `path` (a folder of sequences) or `links` (a links file)")
        return self

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return (path / "aria_trajectory.csv").exists() or (path / "groundtruth").is_dir()

    @property
    def folder(self) -> Path | None:
        return self.path

    @property
    def location(self) -> Path | None:
        return self.path or self.links

    def find(self, store: Store) -> list[Entry]:
        if self.links:
            return _linked_entries(self.links, store)
        assert self.path
        folders = [folder for folder in children(self.path) if _is_sequence(folder) and folder.name != "groundtruth"]
        return [adt_entry(folder) for folder in folders or filter(_is_sequence, [self.path])]

    def read(self, entry: Entry) -> "Recording":
        from scanpath3d.pipeline.recordings.formats import adt

        return adt.read(entry)

    def is_adt(self, scenes: Collection[str | None]) -> bool:
        """Simulated sequences can come through this source too, so the files themselves decide."""
        return simulated.SCENE not in scenes

    def title(self, scenes: Collection[str | None]) -> str:
        if not self.is_adt(scenes):
            return simulated.TITLE
        return "Aria Digital Twin (Aria Digital Twin Dataset, Meta Reality Labs Research)."

    def default_sequences(self, names: Collection[str]) -> Collection[str]:
        """The paper uses the apartment alone."""
        if any(name.startswith("Apartment_") for name in names):
            return [name for name in names if not name.startswith("Lite_")]
        return names

    def standard_sequences(self, names: Collection[str]) -> Collection[str]:
        return self.default_sequences(names)

    def content_id(self, entry: Entry, files: FileIdentities) -> str:
        """A sequence has one name everywhere, whether it is downloaded or in a folder."""
        return digest("adt", entry.name)

    def preparation(self) -> Sequence[Step[Any]]:
        return PROBE, steps.CALIBRATION, steps.GROUNDTRUTH_ZIPS, OBJECT_CHECK, steps.OBJECT_MODELS

    def recording_inputs(self, plan: "Plan", entry: Entry) -> tuple[object, str | None]:
        if entry.downloads is None:
            return super().recording_inputs(plan, entry)
        return entry.downloads, steps.calibration_identity(plan, entry.name)

    def video_identity(self, plan: "Plan", entry: Entry) -> str:
        return super().video_identity(plan, entry) if entry.downloads is None else entry.download(VIDEO)[0]

    def object_models(self, store: Store) -> Path | None:
        return self.models or (store.object_models() if self.model_links else None)

    def object_models_identity(self, plan: "Plan") -> str:
        if self.model_links and not self.models:
            return digest({}, plan.fingerprints(steps.OBJECT_MODELS))
        return super().object_models_identity(plan)
