"""Small-disk mode: a downloaded video is deleted once its frames are stored."""

from pipeline.links import VIDEO
from pipeline.settings import Settings
from pipeline.sources.catalog import Entry
from pipeline.store import Store, write_json


def drop_video(settings: Settings, entry: Entry) -> None:
    """In small-disk mode, delete the store's own copy of a video. A user's file is never one of those."""
    store = Store(settings.store)
    if entry.downloads and not settings.download.keep_video and store.video(entry.name).exists():
        write_json(store.note("video", entry.name, "dropped"), {"checksum": entry.download(VIDEO)[0]})
        store.video(entry.name).unlink()


def was_dropped(store: Store, entry: Entry) -> bool:
    return store.read_note("video", entry.name, "dropped").get("checksum") == entry.download(VIDEO)[0]
