"""The `recordings` stage: read a sequence with its source's reader."""

from pipeline.geometry import SECOND
from pipeline.recording import Recording, save_recording
from pipeline.settings import AriaSource, CafeSource, Settings, Source, TableSource
from pipeline.sources import adt, aria, cafe, table
from pipeline.sources.catalog import Entry
from pipeline.store import Info, Store


def read_recording(entry: Entry, source: Source) -> Recording:
    match source:
        case CafeSource():
            return cafe.read(entry)
        case AriaSource():
            return aria.read(entry, source)
        case TableSource():
            return table.read(entry, source)
    return adt.read(entry)


def build(settings: Settings, out: Store, entry: Entry) -> Info:
    recording = read_recording(entry, settings.source)
    save_recording(recording, out.recording(entry.name))
    times = recording.samples["time_ns"]
    return {"samples": len(times), "seconds": float(times.max() - times.min()) / SECOND, **recording.setup.notes}
