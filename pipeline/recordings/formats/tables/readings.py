"""The likely ways to read a table other than as its settings say."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations

from scanpath3d.pipeline.geometry import Array, rotation
from scanpath3d.pipeline.recordings.formats.conventions import CONVENTIONS
from scanpath3d.pipeline.recordings.formats.tables.layout import VECTORS, Vectors
from scanpath3d.pipeline.recordings.formats.tables.rays import WorldRays, world_rays
from scanpath3d.pipeline.recordings.sources.table import TableSource

_GAZE_VECTORS = ("gaze", "gaze_d", "left_d", "right_d", "gaze_origin", "left", "right")


@dataclass(frozen=True)
class Reading:
    vectors: Mapping[str, Array]  # some of the table's rows, as `Rows` has them
    columns: Vectors
    source: TableSource
    cause: str = ""  # what is wrong with the settings, if this is the right reading
    fix: str = ""
    mirrored_in_head: bool = False

    def rays(self) -> WorldRays:
        rays = world_rays(self.vectors, self.source)
        if not self.mirrored_in_head:
            return rays
        right = rotation(rays.poses).apply([1.0, 0.0, 0.0])
        across = (rays.directions * right).sum(axis=1, keepdims=True)
        return replace(rays, directions=rays.directions - 2 * across * right)

    def _then(self, cause: str, fix: str) -> "Reading":
        causes = ", and ".join(filter(None, [self.cause, cause]))
        return replace(self, cause=causes, fix=" ".join(filter(None, [self.fix, fix])))

    def with_setting(self, key: str, value: str, cause: str) -> "Reading":
        changed = replace(self, source=self.source.model_copy(update={key: value}))
        return changed._then(cause, f'Set source.{key} = "{value}".')

    def rearranged(self, names: list[str], order: list[int], signs: list[int], cause: str) -> "Reading":
        """Each named vector takes its components from the places `order`, times `signs`."""
        vectors = dict(self.vectors)
        entries = []
        for name in names:
            vectors[name] = vectors[name][:, order] * signs
            for key, now, place, sign in zip(VECTORS[name], self.columns[name], order, signs, strict=True):
                column = self.columns[name][place]
                column = column.negated() if sign < 0 else column
                if column != now:
                    entries.append(f"{key} = {json.dumps(str(column), ensure_ascii=False)}")
        return replace(self, vectors=vectors)._then(cause, f"In source.columns, set {', '.join(entries)}.")


def _one_negated(axis: int) -> list[int]:
    return [-1 if other == axis else 1 for other in range(3)]


def _in_other_frame(given: Reading) -> Reading:
    if given.source.direction_frame == "world":
        return given.with_setting("direction_frame", "head", "gaze is in the head's frame, not the world's")
    return given.with_setting("direction_frame", "world", "gaze is in the world's frame, not the head's")


def _with_other_axes(given: Reading) -> Iterator[Reading]:
    forward = CONVENTIONS[given.source.convention].forward
    for name in ("openxr", "unity", "unreal"):
        if CONVENTIONS[name].forward != forward:
            yield given.with_setting("convention", name, f"the head looks along {CONVENTIONS[name].forward}")


def _mirrored(given: Reading) -> Iterator[Reading]:
    names = [name for name in _GAZE_VECTORS if name in given.vectors]
    for axis, letter in enumerate("xyz"):
        cause = f"the gaze's {letter} axis is mirrored, compared with the head's"
        yield given.rearranged(names, [0, 1, 2], _one_negated(axis), cause)


def _with_other_quaternion(given: Reading) -> Iterator[Reading]:
    as_is = [1, 1, 1, 1]
    yield given.rearranged(["head_q"], [1, 2, 3, 0], as_is, "the head's quaternion is in the order w, x, y, z")
    yield given.rearranged(["head_q"], [3, 0, 1, 2], as_is, "the head's quaternion is in another order")
    yield given.rearranged(["head_q"], [0, 1, 2, 3], [-1, -1, -1, 1], "the head's quaternion is inverted")


def _with_other_angles(given: Reading) -> Iterator[Reading]:
    unit, word = ("rad", "radians") if given.source.angle_unit == "deg" else ("deg", "degrees")
    yield given.with_setting("angle_unit", unit, f"the head's angles are in {word}")
    for first, second in combinations(range(3), 2):
        order = [{first: second, second: first}.get(axis, axis) for axis in range(3)]
        yield given.rearranged(["head_r"], order, [1, 1, 1], "the head's angles are in another order")
    for axis in range(3):
        yield given.rearranged(["head_r"], [0, 1, 2], _one_negated(axis), "one of the head's angles is negated")


def other_readings(given: Reading) -> Iterator[Reading]:
    """The most common mistakes come first."""
    other_frame = _in_other_frame(given)
    yield other_frame
    yield from _with_other_axes(given)
    yield from _mirrored(given)
    if "head_q" in given.columns:
        yield from _with_other_quaternion(given)
    if "head_r" in given.vectors:
        yield from _with_other_angles(given)
    if given.source.direction_frame == "world":
        yield replace(
            given,
            mirrored_in_head=True,
            cause="the eye's left and right were mirrored before gaze was turned into the world's frame",
            fix="Log it again with the eye's x negated, or name gaze in the head's frame in source.columns.",
        )
    yield from _with_other_axes(other_frame)
    yield from _mirrored(other_frame)
