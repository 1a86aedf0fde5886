"""Small-disk mode: a downloaded video is deleted once its frames are stored."""

from scanpath3d.pipeline.engine.files import write_json
from scanpath3d.pipeline.recordings.download.links import VIDEO
from scanpath3d.pipeline.recordings.sources.source import Entry
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store


def drop_video(settings: Settings, entry: Entry) -> None:
    """In small-disk mode, delete the store's own copy of a video. A user's file is never one of those."""
    store = Store(settings.store)
    if entry.downloads and not settings.download.keep_video and store.video(entry.name).exists():
        write_json(store.note("video", entry.name, "dropped"), {"checksum": entry.download(VIDEO)[0]})
        store.video(entry.name).unlink()


def was_dropped(store: Store, entry: Entry) -> bool:
    return store.read_note("video", entry.name, "dropped").get("checksum") == entry.download(VIDEO)[0]
