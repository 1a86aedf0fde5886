"""Which sequences the settings choose, and the split of each."""

from functools import cached_property

from pipeline.settings import Settings
from pipeline.sources.catalog import Entry, list_sequences, matches
from pipeline.splits import read_split, save_split, stable_split, unmatched
from pipeline.store import Store


class Roster:
    """It looks at the source once, so all the stages of a run that share it see the same sequences."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self._store = settings, Store(settings.store)

    @cached_property
    def listed(self) -> dict[str, Entry]:
        return list_sequences(self.settings)

    @cached_property
    def splits(self) -> dict[str, str]:
        """Sequence -> split. Exclusions play no part."""
        options = self.settings.split
        return (
            read_split(options.file, self.listed)
            if options.file
            else stable_split(self._store, self._groups, options, grows=self.settings.source.kind in ("aria", "table"))
        )

    @property
    def _groups(self) -> dict[str, str]:
        return {name: entry.group for name, entry in self.listed.items()}

    @cached_property
    def selected(self) -> dict[str, Entry]:
        exclude = self.settings.source.exclude
        return {n: entry for n, entry in self.listed.items() if n in self.splits and not matches(n, exclude)}

    @cached_property
    def left_out(self) -> dict[str, str]:
        """Sequence -> why it is not selected."""
        reasons = {
            name: "named in source.exclude" if name in self.splits else "not in the split file"
            for name in self.listed
            if name not in self.selected
        }
        if (file := self.settings.split.file) and self.settings.source.sequences is None:
            reasons |= dict.fromkeys(unmatched(file, self.listed), "in the split file, but not in the source")
        return reasons

    @cached_property
    def has_video(self) -> bool:
        return all(entry.video for entry in self.selected.values())

    def save_split(self) -> None:
        if not self.settings.split.file:
            save_split(self._store, self._groups, self.settings.split, self.splits)
