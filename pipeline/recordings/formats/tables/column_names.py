"""Guess what a table's columns hold from the words in their names."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from scanpath3d.pipeline.recordings.formats.conventions import CONVENTIONS
from scanpath3d.pipeline.recordings.formats.tables.layout import DISTANCE, TIME, VECTORS

_HEAD = {"head", "hmd", "camera", "cam", "headset", "device"}
_GAZE = {"gaze", "eye", "eyes", "hit", "combined", "look", "focus", "fixation"}
_POSITION = {"pos", "position", "loc", "location", "translation", "t", "p"}
_ROTATION = {"rot", "rotation", "rotator", "orientation", "quat", "quaternion", "euler", "angles", "q", "r"}
_DIRECTION = {"dir", "direction", "forward", "fwd", "vector", "ray", "d", "f"}
_ORIGIN = {"origin", "o"}
_SIDES = {"left": {"left", "l"}, "right": {"right", "r"}}
_UNRELATED = {"screen", "webcam", "scale", "aoi", "hand", "controller", "pupil", "velocity", "px", "uv"}
_TIMES = {"time", "timestamp", "stamp", "timestep", "ticks", "t", "ts", "clock", "date", "datetime"}
_FLAGS = {"valid", "validity", "value", "tracked", "tracking"}
_TURNS = ("yaw", "pitch", "roll")
_STEMS = "|".join(sorted((_POSITION | _ROTATION | _DIRECTION | _ORIGIN) - {"p"}))


@dataclass(frozen=True)
class _Vector:
    words: frozenset[str]
    columns: list[str]  # one that holds the vector, or one for each of x, y, z and w
    size: int


def _words(name: str) -> list[str]:
    """`GazeQX`, `gaze_qx` and `gaze.q.x` all give gaze, q, x."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)]
    return [part for word in words for part in re.sub(rf"^({_STEMS})([xyzw])$", r"\1 \2", word).split()]


def _vectors(examples: Mapping[str, str], convention: str) -> list[_Vector]:
    turn_axes = CONVENTIONS[convention].euler_order.lower()
    axis_of = dict(zip([*"xyzw", *_TURNS], "xyzw" + turn_axes, strict=True))
    groups: dict[frozenset[str], dict[str, str]] = defaultdict(dict)
    vectors = []
    for name, example in examples.items():
        words = _words(name)
        axis_word = next((word for word in reversed(words) if word in axis_of), None)
        size = len(re.findall(r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?", example))
        if axis_word:
            rest = set(words) - {axis_word} | ({"euler"} if axis_word in _TURNS else set())
            groups[frozenset(rest)].setdefault(axis_of[axis_word], name)
        elif size in (3, 4) and re.match(r"[(\[{<]|[A-Z]=", example):
            vectors.append(_Vector(frozenset(words), [name], size))
    for group_words, by_axis in groups.items():
        if by_axis.keys() >= set("xyz"):
            columns = [by_axis[axis] for axis in "xyzw" if axis in by_axis]
            vectors.append(_Vector(group_words, columns, len(columns)))
    return [vector for vector in vectors if not vector.words & _UNRELATED]


def _key_of(vector: _Vector) -> str | None:
    words = vector.words
    side = next((side for side, names in _SIDES.items() if words & names), None)
    if side and (words & (_GAZE | set(_SIDES))) and vector.size == 3:
        if words & (_ORIGIN | _POSITION):
            return side
        return f"{side}_d" if words & (_DIRECTION | _GAZE) else None
    if words & _GAZE and not words & _HEAD:
        if vector.size == 4 or words & _ROTATION:
            return None
        if words & _ORIGIN:
            return "gaze_origin"
        return "gaze_d" if words & _DIRECTION else "gaze"
    if vector.size == 4:
        return "head_q"
    if words & _ROTATION:
        return "head_r"
    if words & _DIRECTION:
        return "head_f" if words & _HEAD else "gaze_d"
    return "head" if words & (_HEAD | _POSITION) else None


def _chosen(found: dict[str, _Vector]) -> list[str]:
    """One form of the head and one of the gaze, preferring gaze that has a distance."""
    rotation = [key for key in ("head_q", "head_r", "head_f") if key in found][:1]
    forms = [["gaze"], ["left_d", "right_d", "left", "right"], ["gaze_d"], ["left_d", "right_d"]]
    gaze = next((form for form in forms if found.keys() >= set(form)), [])
    return [key for key in ("head", *rotation, *gaze) if key in found]


def guess_columns(examples: Mapping[str, str], convention: str) -> dict[str, str]:
    """`source.columns`, from each column's name and one of its values."""
    columns = {}
    times = [name for name in examples if _TIMES & set(_words(name)) and "delta" not in _words(name)]
    if times:
        columns[TIME] = times[0]

    found: dict[str, _Vector] = {}
    plainest_first = sorted(
        _vectors(examples, convention), key=lambda vector: (not vector.words & (_HEAD | _GAZE), len(vector.words))
    )
    for vector in plainest_first:
        if key := _key_of(vector):
            found.setdefault(key, vector)
    chosen = _chosen(found)
    for key in chosen:
        names = found[key].columns
        columns |= {key: names[0]} if len(names) == 1 else dict(zip(VECTORS[key], names, strict=True))

    distances = [name for name in examples if {"distance", "depth"} & set(_words(name)) and "pupil" not in name.lower()]
    if distances and "gaze" not in chosen:
        columns[DISTANCE] = distances[0]
    return columns


def guess_flags(examples: Mapping[str, str]) -> list[str]:
    """The columns that seem to be true in a valid row."""
    booleans = [name for name, example in examples.items() if example.lower() in ("true", "false")]
    return [name for name in booleans if _FLAGS & set(_words(name))]
