"""What the quality check has found in a recording, and how a run tells the user."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal

from scanpath3d.pipeline.engine.jobs import Summary
from scanpath3d.pipeline.errors import some_of

Cause = Literal["off", "frozen", "follows_head"]

CAUSES: dict[Cause, str] = {
    "off": "the eye tracker was off",
    "frozen": "gaze is frozen",
    "follows_head": "gaze only follows the head",
}
# The faults of samples that the file offers as good. The others are samples that the tracker itself lacks.
_RAY_FAULTS = {
    "sentinel": "hold a sentinel, such as 0, -1 or -9999, in place of a measurement",
    "inside_head": "have their gaze point inside the head",
    "behind_head": "have their gaze behind the head",
    "frozen": "repeat gaze that has been frozen for over 2 s",
}
_DISTANCE_FAULTS = {
    "missed": "are about 100 m away or more, so their rays have hit nothing",
    "capped": "are at the distance where the tracker is capped",
}


class QualitySummary(Summary):
    samples: int
    rate_hz: float
    faults: dict[str, int]  # the name of a `Fault`, in lower case -> samples
    dropped_by_reader: dict[str, int]  # cause -> samples; they count as `no_gaze` or `no_pose` too
    has_distance: bool
    cap_m: float | None
    cause: Cause | None
    left_out: str | None

    def rejected(self, uses_distances: bool) -> dict[str, int]:
        """The faults that take away gaze points which the file offers."""
        known = _RAY_FAULTS | _DISTANCE_FAULTS if uses_distances else _RAY_FAULTS
        return {fault: count for fault, count in self.faults.items() if fault in known}


def _invalid_samples(quality: QualitySummary, uses_distances: bool) -> Iterator[tuple[str, int]]:
    """What is said of each kind of invalid sample, and their number."""
    for cause, count in quality.dropped_by_reader.items():
        yield f"are invalid ({cause})", count
    for fault, count in quality.rejected(uses_distances).items():
        if fault in _RAY_FAULTS:
            yield f"{_RAY_FAULTS[fault]}, and are invalid", count
        else:
            cap = f", {quality.cap_m:.3g} m" if fault == "capped" else ""
            yield f"{_DISTANCE_FAULTS[fault]}{cap}. Their distance counts as unknown", count


def findings(qualities: Mapping[str, QualitySummary], uses_distances: bool) -> Iterator[str]:
    """One message for each cause, however many recordings it occurs in."""
    for cause, text in CAUSES.items():
        if names := [name for name, quality in qualities.items() if quality.cause == cause]:
            yield f"{len(names)} of {len(qualities)} recordings are left out, since {text}: {some_of(names)}."

    used = {name: quality for name, quality in qualities.items() if not quality.left_out}
    total = sum(quality.samples for quality in used.values())
    invalid: dict[str, dict[str, int]] = defaultdict(dict)
    for name, quality in used.items():
        for text, count in _invalid_samples(quality, uses_distances):
            invalid[text][name] = count
    for text, counts in invalid.items():
        worst_first = sorted(counts, key=lambda name: -counts[name])
        yield f"{sum(counts.values()):,} of {total:,} samples {text}. They are in {some_of(worst_first)}."
