"""Fetch ADT's files whole, each verified by its checksum."""

import hashlib
import zipfile
from pathlib import Path, PureWindowsPath

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.download.links import (
    GROUNDTRUTH,
    GROUNDTRUTH_FILES,
    Link,
    model_links,
    sequence_links,
)
from scanpath3d.pipeline.recordings.download.transfer import RemoteFile
from scanpath3d.pipeline.recordings.sources.adt import AdtSource
from scanpath3d.pipeline.recordings.sources.source import MODEL_FILE
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store

MAX_UNPACKED_BYTES = 8 * 2**30


def link_of(settings: Settings, name: str, group: str) -> Link:
    assert isinstance(settings.source, AdtSource) and settings.source.links
    link = sequence_links(settings.source.links)[name].get(group)
    if link is None:
        raise UserError(f"{settings.source.links} has no `{group}` for it. Get a links file with that group.")
    return link


def fetch_verified(settings: Settings, name: str, link: Link, label: str) -> Path:
    """Download to the store's partial folder, resuming what is there. Returns the verified file."""
    file = Store(settings.store).partial(name, link.sha1sum)
    with RemoteFile(link, settings.download, label) as remote:
        for _ in range(2 if file.exists() else 1):  # bytes left by an earlier run may be the bad ones
            remote.save(file)
            with file.open("rb") as stream:
                if hashlib.file_digest(stream, "sha1").hexdigest() == link.sha1sum.lower():
                    return file
            file.unlink()
    raise UserError(f"{label}: the download does not match its SHA-1 checksum. Run again, or get a new links file.")


def unpack(archive: Path, folder: Path) -> None:
    """Extract the ground-truth files that the pipeline reads."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with zipfile.ZipFile(archive) as entries:
            for entry in entries.infolist():
                path = PureWindowsPath(entry.filename)  # takes both kinds of slash as separators
                if path.anchor or ".." in path.parts:
                    raise UserError(f"the zip entry {entry.filename!r} would escape its folder. Get a new links file.")
                if entry.filename in GROUNDTRUTH_FILES:
                    if entry.file_size > MAX_UNPACKED_BYTES:
                        raise UserError(f"the zip entry {entry.filename} unpacks to over 8 GiB. Get a new links file.")
                    entries.extract(entry, folder)
    except zipfile.BadZipFile as error:
        raise UserError(f"its ground truth is not a valid zip file ({error}). Get a new links file.") from None


def fetch_groundtruth(settings: Settings, name: str, folder: Path) -> Path:
    """Unpack a sequence's ground truth into `folder`. Returns its zip, which is not fetched again until deleted."""
    archive = fetch_verified(settings, name, link_of(settings, name, GROUNDTRUTH), GROUNDTRUTH)
    unpack(archive, folder)
    return archive


def fetch_object_model(settings: Settings, name: str, folder: Path) -> None:
    assert isinstance(settings.source, AdtSource) and settings.source.model_links
    file = fetch_verified(settings, name, model_links(settings.source.model_links)[name], "model")
    folder.mkdir(parents=True)
    file.rename(folder / MODEL_FILE)
