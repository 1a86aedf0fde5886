"""What the stages share when they list their jobs.

Neither this nor any `stage.py` loads a numerical library before a job is done, so that `status` and a run with nothing
to do are quick.
"""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

from scanpath3d.pipeline.engine.identities import FileIdentities
from scanpath3d.pipeline.engine.planner import Planner
from scanpath3d.pipeline.errors import UserError, require_utf_8
from scanpath3d.pipeline.recordings.selection import Selection
from scanpath3d.pipeline.recordings.sources.source import Entry, OwnRecordings
from scanpath3d.pipeline.recordings.splits import split_of_fold
from scanpath3d.pipeline.recordings.stage import QUALITY, RECORDINGS
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.store import Store


class Plan(Planner[Store]):
    def __init__(self, settings: Settings, selection: Selection | None = None, fold: int | None = None) -> None:
        super().__init__(settings, Store(settings.store, fold))
        self.fold = fold
        self.selection = selection or Selection(settings)

    def renewed(self) -> Self:
        return type(self)(self.settings, self.selection, self.fold)

    def check(self) -> None:
        """Refuse settings that cannot work, before anything is done or written."""
        require_utf_8(str(self.store.root), "store", "Rename that folder, or set `store` to another.")
        self.store.check_format()
        self.selection.check()

    def remember(self) -> None:
        self.selection.remember()

    def advice_after(self, failed: Iterable[str]) -> str | None:
        if set(failed) <= self.selection.selected.keys():
            return "To go on without a sequence, add it to source.exclude."
        return None

    @property
    def subjects(self) -> set[str]:
        """The names that `--redo` takes."""
        return set(self.selection.selected)

    @property
    def files(self) -> FileIdentities:
        return self.selection.files

    @cached_property
    def left_out(self) -> dict[str, str]:
        """Sequence -> why no result uses it."""
        by_reader = {name: read.left_out for name, read in self.summaries(RECORDINGS.step).items() if read.left_out}
        by_quality = {name: found.left_out for name, found in self.summaries(QUALITY).items() if found.left_out}
        return self.selection.left_out | by_reader | by_quality

    @cached_property
    def sequences(self) -> dict[str, Entry]:
        """Those that results use."""
        return {name: entry for name, entry in self.selection.selected.items() if name not in self.left_out}

    @cached_property
    def splits(self) -> dict[str, str]:
        """Sequence -> split, for `sequences`. A cross-validation as a whole tests every one."""
        assigned = {name: self.selection.splits[name] for name in self.sequences}
        if self.fold is not None:
            return split_of_fold(self.fold, assigned, self.selection.groups, self.settings.split)
        return dict.fromkeys(assigned, "test") if self.pools_folds else assigned

    @property
    def pools_folds(self) -> bool:
        """Whether this is a cross-validation as a whole."""
        return self.settings.split.folds is not None and self.fold is None

    @cached_property
    def folds(self) -> list[Self]:
        """The plans that train models: one for each fold of a cross-validation, and otherwise this one."""
        if not self.pools_folds:
            return [self]
        return [type(self)(self.settings, self.selection, fold) for fold in range(self.settings.split.folds or 0)]

    def in_split(self, split: str) -> list[str]:
        return [name for name in self.sequences if self.splits[name] == split]

    @property
    def kept_apart(self) -> str:
        """For a report: what the split keeps from being on both sides."""
        source = self.settings.source
        groups = {self.selection.groups[name] for name in self.sequences}
        if len(groups) < len(self.sequences):
            what = "people" if source.groups_are_people else "events"
            return f"The splits keep {len(groups)} {what} apart: the recordings of one, and any copies, share a split."
        if isinstance(source, OwnRecordings) and source.person is None:
            return "The splits keep recordings apart. Each counts as one person, since source.person is not set."
        return f"The splits keep {len(groups)} recordings apart."

    def require_split(self, split: str) -> None:
        """Stop if a split that is about to be read has no recording."""
        if self.in_split(split):
            return
        elsewhere = self.selection.found_in(split)
        if self.fold is not None:
            fix = f"There are too few people for {self.settings.split.folds} folds: lower split.folds, or add people"
        elif elsewhere:
            fix = (
                f"Its recordings, such as {elsewhere[0]}, are not chosen by source.sequences, or are left out. Add one"
            )
        elif self.settings.split.file:
            fix = f"Name one for it in {self.settings.split.file}"
        else:
            fix = "Add recordings of another person (each split needs its own), change split.seed, or give split.file"
        raise UserError(f"The {split} split has no recording. {fix}.")

    @property
    def needs_video(self) -> bool:
        """Whether the settings call for frames and features."""
        return self.settings.features.always

    @property
    def with_video(self) -> bool:
        return self.selection.has_video and self.needs_video

    @property
    def needs_object_models(self) -> bool:
        return self.settings.intersection.method == "mesh"

    @property
    def object_models(self) -> Path | None:
        return self.settings.source.object_models(self.store)

    @cached_property
    def twin_identity(self) -> list[object]:
        """What stands for the twin's meshes in a fingerprint."""
        return [self.settings.source.object_models_identity(self), self.settings.intersection.skipped_in_fingerprints]
