"""What a store remembers of its splits, so that no recording moves unless the user asks."""

from collections.abc import Mapping

from pydantic import BaseModel

from scanpath3d.pipeline.engine.files import digest, read_note, write_json
from scanpath3d.pipeline.engine.log import log
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.splits import as_lists, merge_copies, read_split, seeded_folds, seeded_split
from scanpath3d.pipeline.settings import Split
from scanpath3d.pipeline.store import Store


class Remembered(BaseModel):
    """Every sequence that has had a seeded split, by name. Deleted ones stay, so they come back to the same split."""

    splits: dict[str, str] = {}
    groups: dict[str, str] = {}
    contents: dict[str, str] = {}


class SplitMemory:
    """There is one memory for each value of `[split]` and `source.person`."""

    def __init__(self, store: Store, options: Split, person: str | None) -> None:
        self._store = store
        self._options = options
        self._key = digest(options.model_dump(), person)
        self._key_of_format_1 = digest(options.model_dump(exclude=None if options.folds else {"folds"}))  # no person

    def recall(self, groups: Mapping[str, str]) -> Remembered:
        """Format 1's memory counts only if it has the same sequence -> group."""
        if note := self._store.read_note("split", self._key):
            return Remembered(**note)
        known = Remembered(**self._store.read_note("split", self._key_of_format_1))
        same_people = all(groups.get(name, group) == group for name, group in known.groups.items())
        return known if same_people else Remembered()

    def extended(self, known: Remembered, groups: Mapping[str, str], contents: Mapping[str, str]) -> Remembered:
        """`known`, with a split for each sequence in `groups`. A new one joins its person, or the one it copies."""
        every_group = known.groups | dict(groups)
        every_content = {name: name for name in every_group} | known.contents | dict(contents)
        merged = merge_copies(every_group, every_content)
        split_of = {merged[name]: split for name, split in known.splits.items()}
        placed = {name: split_of[merged[name]] for name in groups if merged[name] in split_of} | known.splits
        assign = seeded_folds if self._options.folds else seeded_split
        splits = assign({name: merged[name] for name in groups}, self._options, placed)
        return Remembered(splits=known.splits | splits, groups=every_group, contents=every_content)

    def _split_file_is_the_users(self) -> bool:
        """It is, once it has been edited or named as `split.file`."""
        file = self._store.split()
        return file.exists() and read_note(file) != self._store.read_note("split", "written")

    def check_split_file(self, splits: Mapping[str, str]) -> None:
        """Refuse an edit to the store's `split.json` that these splits would ignore."""
        file = self._store.split()
        if self._options.file == file or self._options.folds or not self._split_file_is_the_users():
            return
        listed = read_split(file, splits)
        if differing := [name for name in splits if listed.get(name) != splits[name]]:
            raise UserError(
                f"{file} has been edited or used as split.file, and no longer agrees with the settings on "
                f"{differing[0]}. To use it, set `file = {str(file)!r}` under [split]. Otherwise move it away."
            )

    def save(self, remembered: Remembered) -> None:
        write_json(self._store.note("split", self._key), remembered.model_dump())
        if not self._options.folds and not self._split_file_is_the_users():
            write_json(self._store.split(), as_lists(remembered.splits))
            write_json(self._store.note("split", "written"), as_lists(remembered.splits))

    def leave_split_file_to_the_user(self) -> None:
        self._store.note("split", "written").unlink(missing_ok=True)

    def announce_moves(self, splits: Mapping[str, str]) -> None:
        """Say which recordings are in another split than in the store's last run."""
        written = self._store.read_note("split", "written")
        last_of_format_1 = {name: split for split in written for name in written[split]}
        last = self._store.read_note("split", "last") or last_of_format_1
        if moved := [name for name in splits if last.get(name, splits[name]) != splits[name]]:
            log.warning(
                f"[split] or source.person has changed, so the recordings were split anew: {len(moved)} moved, such as "
                f"{moved[0]} from {last[moved[0]]} to {splits[moved[0]]}. What was tuned on may now be test data."
            )
        write_json(self._store.note("split", "last"), last | dict(splits))
