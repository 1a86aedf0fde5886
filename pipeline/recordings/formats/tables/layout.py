"""Which of a table's columns hold the time, the head and the gaze. This loads no numerical library."""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.formats.header import column_key

TIME = "time_s"
DISTANCE = "gaze_distance"

# Each vector's own key, and the keys of its components.
VECTORS = {
    **{name: [f"{name}_{axis}" for axis in "xyz"] for name in ("head", "gaze", "gaze_origin", "left", "right")},
    **{name: [f"{name}{axis}" for axis in "xyz"] for name in ("head_r", "head_f", "gaze_d", "left_d", "right_d")},
    "head_q": [f"head_q{axis}" for axis in "xyzw"],
    DISTANCE: [DISTANCE],
}
KEYS = list(dict.fromkeys([TIME, *(key for name, parts in VECTORS.items() for key in (*parts, name))]))

# The forms that a table may take, in order of preference.
_ROTATIONS = [["head_q"], ["head_r"], ["head_f"]]
_GAZES = [["gaze"], ["gaze_d"], ["left_d", "right_d"]]
_EYE_RAYS = ["left", "right", "left_d", "right_d"]
GAZE_KEYS = [key for form in _GAZES for name in form for key in (*VECTORS[name], name)]

_NO_POSE = (
    "no column is named as the head's pose. A forecast in 3D needs a head pose: a position and a rotation in the "
    "world. Name their columns in source.columns (`scanpath3d inspect` proposes them), or their file in "
    "source.head_file. A headset's engine has the pose as its camera's; glasses get it from SLAM (for Aria, the "
    "trajectory of MPS), markers or motion capture."
)


@dataclass(frozen=True)
class Column:
    """Where one number is. The settings write it as `name`, `-name` or `name[index]`."""

    name: str
    sign: int = 1
    index: int | None = None  # within cells that hold a vector

    @classmethod
    def parse(cls, text: str, present: Container[str] = ()) -> Self:
        """A name that is `present` is taken as it stands, whatever its characters."""
        if text in present:
            return cls(text)
        if text.startswith("-"):
            column = cls.parse(text[1:], present)
            return replace(column, sign=-column.sign)
        if indexed := re.fullmatch(r"(.+)\[(\d)\]", text):
            return cls(indexed[1], index=int(indexed[2]))
        return cls(text)

    def negated(self) -> Self:
        return replace(self, sign=-self.sign)

    def __str__(self) -> str:
        sign = "-" if self.sign < 0 else ""
        index = "" if self.index is None else f"[{self.index}]"
        return f"{sign}{self.name}{index}"


Vectors = dict[str, list[Column]]  # by their keys in VECTORS


def names_for(keys: Iterable[str], given: Mapping[str, str]) -> list[str]:
    """The names that a header may have for these keys, under the settings' `columns`."""
    texts = [given.get(key, key) for key in keys]
    return list(dict.fromkeys(name for text in texts for name in (Column.parse(text).name, text)))


class Layout:
    """Matches the settings' `columns` with the columns that are present in one file."""

    def __init__(self, file: Path, present: Container[str], given: Mapping[str, str], listing: str) -> None:
        self._file = file
        self._present = present
        self._listing = listing
        self._given = {key: Column.parse(text, present) for key, text in given.items()}
        self._taken = {column_key(column.name) for column in self._given.values()}

    def _column(self, key: str) -> Column | None:
        """A key's default name counts only if the settings do not use that column for something else."""
        if key in self._given:
            return self._given[key]
        return Column(key) if key in self._present and key not in self._taken else None

    def _components(self, name: str) -> list[Column | None]:
        parts = [self._column(key) for key in VECTORS[name]]
        whole = self._column(name)
        if whole is None or name == DISTANCE or (all(parts) and name not in self._given):
            return parts
        return [self._given.get(key) or replace(whole, index=index) for index, key in enumerate(VECTORS[name])]

    def _is_named(self, form: Sequence[str]) -> bool:
        return any(key in self._given for name in form for key in (name, *VECTORS[name]))

    def _has(self, form: Sequence[str]) -> bool:
        return all(all(self._components(name)) for name in form)

    def _has_part_of(self, form: Sequence[str]) -> bool:
        return any(any(self._components(name)) for name in form)

    def _choose(self, forms: list[list[str]]) -> list[str] | None:
        """A form that the settings name; else one with a column for each number; else any that is complete."""
        named = [form for form in forms if self._is_named(form)]
        complete = [form for form in forms if self._has(form)]
        by_components = [form for form in complete if all(self._column(VECTORS[name][0]) for name in form)]
        named_and_complete = [form for form in complete if form in named]
        candidates = named_and_complete or named or by_components or complete
        return candidates[0] if candidates else None

    def _lacks(self, names: Iterable[str], why: str = "") -> UserError:
        return UserError(f"{self._file}: it lacks the columns {', '.join(dict.fromkeys(names))}{why}. {self._listing}")

    def _vectors(self, names: Iterable[str]) -> Vectors:
        found = {name: self._components(name) for name in names}
        by_key = {key: column for name in found for key, column in zip(VECTORS[name], found[name], strict=True)}
        if unnamed := [key for key, column in by_key.items() if column is None]:
            raise self._lacks(unnamed, ": name them in source.columns")
        if absent := [column.name for column in by_key.values() if column and column.name not in self._present]:
            raise self._lacks(absent, ", which source.columns names")
        return {name: list(filter(None, columns)) for name, columns in found.items()}

    def time(self) -> str:
        column = self._given.get(TIME, Column(TIME))
        if column.name not in self._present:
            raise self._lacks([column.name], f": name the time's column as {TIME} in source.columns")
        return column.name

    def head(self) -> Vectors:
        """`head`, and one of `head_q`, `head_r` and `head_f`."""
        rotation = self._choose(_ROTATIONS) or next(filter(self._has_part_of, _ROTATIONS), None)
        if rotation is None and not self._has_part_of(["head"]):
            raise UserError(f"{self._file}: {_NO_POSE} {self._listing}")
        if rotation is None:
            raise UserError(
                f"{self._file}: it lacks the head's rotation. In source.columns, name head_qx to head_qw, the Euler "
                f"angles head_rx to head_rz, or the forward vector head_fx to head_fz. {self._listing}"
            )
        return self._vectors(["head", *rotation])

    def gaze(self) -> Vectors:
        """One of `gaze`, `gaze_d` and both eyes' directions, with what there is of origins and distance."""
        form = self._choose(_GAZES)
        if form is None:
            raise UserError(
                f"{self._file}: it needs gaze_x, gaze_y, gaze_z, or gaze_dx, gaze_dy, gaze_dz, or each eye's "
                f"direction. Name them in source.columns. {self._listing}"
            )
        names = [*form, *self._optional(["gaze_origin"])]
        if form != ["gaze"]:
            names += self._optional([DISTANCE])
        if form == ["left_d", "right_d"]:
            names += self._optional(["left", "right"])
        elif form == ["gaze_d"] and DISTANCE not in names:
            names += self._optional(_EYE_RAYS)
        return self._vectors(names)

    def _optional(self, form: list[str]) -> list[str]:
        return form if self._has(form) or self._is_named(form) else []
