"""Which sequences the settings choose, and the split of each."""

from functools import cached_property

from scanpath3d.pipeline.engine.identities import FileIdentities
from scanpath3d.pipeline.errors import UserError, require_utf_8
from scanpath3d.pipeline.recordings import ownership
from scanpath3d.pipeline.recordings.names import matching, shared_people
from scanpath3d.pipeline.recordings.sources.source import Entry, OwnRecordings
from scanpath3d.pipeline.recordings.split_memory import Remembered, SplitMemory
from scanpath3d.pipeline.recordings.splits import merge_copies, parted, read_split, unmatched
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store


class Selection:
    """It looks at the source once, so all the stages of a run that share it see the same sequences."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._source = settings.source
        self._store = Store(settings.store)
        self._where = self._source.location or "the simulator"
        person = self._source.person if isinstance(self._source, OwnRecordings) else None
        self._memory = SplitMemory(self._store, settings.split, person.pattern if person else None)
        self._remembered = False

    @cached_property
    def files(self) -> FileIdentities:
        return FileIdentities(self._store.note("source", "files"), sampled_suffixes=(".vrs",))

    @cached_property
    def found(self) -> dict[str, Entry]:
        """Every sequence of the source."""
        entries: dict[str, Entry] = {}
        for entry in self._source.find(self._store):
            require_utf_8(entry.name, self._where, "Rename that recording.")
            if entries.setdefault(entry.name, entry) is not entry:
                raise UserError(f"{entries[entry.name].path} and {entry.path} have the same name. Rename or move one.")
        if not entries:
            raise UserError(f"{self._where} holds no {self._source.kind} recording. Check source.kind and source.path.")
        return entries

    def _named_by(self, key: str, patterns: list[str]) -> set[str]:
        for pattern in patterns:
            if not matching(self.found, [pattern]):
                raise UserError(f"source.{key}: nothing in {self._where} matches {pattern!r}. Fix or remove it.")
        return matching(self.found, patterns)

    @cached_property
    def listed(self) -> dict[str, Entry]:
        """Those that `source.sequences` chooses, before `source.exclude` and the split file are applied."""
        if self._source.sequences is None:
            names = set(self._source.default_sequences(self.found))
        else:
            names = self._named_by("sequences", self._source.sequences)
        if not names:
            raise UserError("source.sequences is empty. Name some sequences, or remove it.")
        return {name: entry for name, entry in self.found.items() if name in names}

    @cached_property
    def _standard(self) -> set[str]:
        return set(self._source.standard_sequences(self.found))

    @cached_property
    def _to_split(self) -> dict[str, Entry]:
        return {name: entry for name, entry in self.found.items() if name in self.listed or name in self._standard}

    @cached_property
    def contents(self) -> dict[str, str]:
        """Sequence -> an id that its copies share, in any store. It reveals no name or path."""
        return {name: self._source.content_id(entry, self.files) for name, entry in self._to_split.items()}

    @cached_property
    def _stated_groups(self) -> dict[str, str]:
        return {name: entry.group for name, entry in self._to_split.items()}

    @cached_property
    def groups(self) -> dict[str, str]:
        """Sequence -> its person or event. Copies of a recording are in one group."""
        return merge_copies(self._stated_groups, self.contents)

    @cached_property
    def _seeded(self) -> Remembered:
        groups = self._stated_groups
        known = self._memory.recall(groups)
        if not self._standard <= self.listed.keys():  # a trial's other sequences must not shift the standard split
            standard = {name: group for name, group in groups.items() if name in self._standard}
            known = self._memory.extended(known, standard, self.contents)
        return self._memory.extended(known, groups, self.contents)

    @cached_property
    def _assignment(self) -> dict[str, str]:
        file = self._settings.split.file
        return read_split(file, self.found) if file else self._seeded.splits

    def found_in(self, split: str) -> list[str]:
        """The source's sequences in a split, whether or not the settings choose them."""
        return [name for name in self.found if self._assignment.get(name) == split]

    @cached_property
    def splits(self) -> dict[str, str]:
        """Sequence -> split; with `split.folds`, the fold that tests it. Exclusions play no part."""
        splits = {name: self._assignment[name] for name in self.listed if name in self._assignment}
        if not splits:
            file = self._settings.split.file
            raise UserError(f"{file} names none of the source's sequences. Fix it, or remove split.file.")
        return splits

    @cached_property
    def selected(self) -> dict[str, Entry]:
        excluded = self._named_by("exclude", self._source.exclude)
        return {name: entry for name, entry in self.listed.items() if name in self.splits and name not in excluded}

    @cached_property
    def left_out(self) -> dict[str, str]:
        """Sequence -> why it is not selected."""
        reasons = {
            name: "named in source.exclude" if name in self.splits else "not in the split file"
            for name in self.listed
            if name not in self.selected
        }
        if (file := self._settings.split.file) and self._source.sequences is None:
            reasons |= dict.fromkeys(unmatched(file, self.found), "in the split file, but not in the source")
        return reasons

    @cached_property
    def has_video(self) -> bool:
        return all(entry.video for entry in self.selected.values())

    def _check_people(self) -> None:
        if not isinstance(self._source, OwnRecordings) or self._source.person:
            return
        originals = {self.contents[name]: name for name, entry in self.selected.items() if entry.group == name}
        shared = shared_people(originals.values())
        if shared is None:
            return
        pattern, people = shared
        apart = self.splits if self._settings.split.file else {name: name for name in people}
        for first, second in parted(people, apart):
            raise UserError(
                f"{first} and {second} look like recordings of one person, {people[first]}, who could land in two "
                f"splits. If they are, set `person = '{pattern}'` under [source]. If every recording is of another "
                "person, set `person = '.+'`."
            )

    def _check_copies(self) -> None:
        splits = {name: self.splits[name] for name in self.selected}
        for first, second in parted(self.contents, splits):
            file = self._settings.split.file
            fix = f"Put them in one split in {file}" if file else "Add one to source.exclude, or change split.seed"
            raise UserError(
                f"{first} ({splits[first]}) and {second} ({splits[second]}) have the same content, so one would give "
                f"the other away. {fix}."
            )

    def check(self) -> None:
        """Refuse a store that is not this source's, and splits that would leak. Nothing is written."""
        ownership.check_apart(self._settings)
        excluded = matching(self.found, self._source.exclude)
        users_own = [entry for name, entry in self.listed.items() if entry.files and name not in excluded]
        self.files.read_new(file for entry in users_own for file in (*entry.files, entry.video))
        ownership.check_owner(self._settings, self._store, self.found, self.contents)
        self._check_people()
        self._check_copies()
        self._memory.check_split_file(self.splits)

    def remember(self) -> None:
        """Only the holder of the store's lock calls it."""
        self.files.save()
        if self._remembered:
            return
        self._remembered = True
        ownership.record_owner(self._settings, self._store, self.contents)
        self._memory.announce_moves(self.splits)
        if self._settings.split.file is None:
            self._memory.save(self._seeded)
        elif self._settings.split.file == self._store.split():
            self._memory.leave_split_file_to_the_user()
