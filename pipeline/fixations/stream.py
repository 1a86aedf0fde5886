"""Find fixations as samples arrive. They are those that `detect_fixations` finds in the same samples."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from scanpath3d.pipeline.fixations.detect import Rule, Samples
from scanpath3d.pipeline.geometry import SECOND, Array


@dataclass(frozen=True)
class Fixation[T]:
    position: Array  # [3] world, metres
    duration_s: float
    segment: int  # counts the breaks before it
    samples: Samples  # the latest ones, up to its last
    tag: T  # what came with its last sample

    @property
    def last_ns(self) -> int:
        return int(self.samples.time_ns[-1])

    @property
    def pose(self) -> Array:
        """`[7]` world_camera at its last sample."""
        return np.asarray(self.samples.poses[-1])


@dataclass
class _Run[T]:
    """Linked samples, which may become a fixation. Samples are numbered from 0 as they come."""

    first: int  # the number of the first one that counts
    first_ns: int = 0
    count: int = 0
    total: Array = field(default_factory=lambda: np.zeros(3))
    clear_of_eyelid: bool = False
    fixation: Fixation[T] | None = None  # once the run has ended

    def holds(self, number: int) -> bool:
        return self.first <= number < self.first + self.count


class FixationStream[T]:
    """Takes valid samples in time order, in constant memory. Each fixation keeps the last `history` samples."""

    def __init__(self, rule: Rule, history: int = 1) -> None:
        self._rule = rule
        self._origin_ns: int | None = None  # of the first sample, from which thinning counts
        self._since_origin_ns = 0  # of the last sample, thinned or not
        self._recent: deque[Samples] = deque(maxlen=max(history, 1))
        self._tag: T
        self._number = -1  # of the last sample that thinning has kept
        self._reopened = -(1 << 62)  # the number of the first sample since the eye may last have closed
        self._segment = 0
        self._open: _Run[T] = _Run(rule.lead_in)
        self._ended: deque[_Run[T]] = deque()  # they wait to be cleared of the eyelid, or dropped

    def push(self, time_ns: int, point: Array, pose: Array, tag: T) -> Fixation[T] | None:
        """The fixation that this sample makes certain, if any. A sample never does so for two."""
        if not self._keeps(time_ns):
            return None
        sample = Samples(np.array([time_ns]), point[None], pose[None])
        self._number += 1
        if self._recent:
            self._compare(self._recent[-1], sample)
        self._recent.append(sample)
        self._tag = tag

        run = self._open
        if self._number >= run.first:
            if not run.count:
                run.first_ns = time_ns
            run.count += 1
            run.total = run.total + point
        return self._certain()

    def _keeps(self, time_ns: int) -> bool:
        if self._origin_ns is None:
            self._origin_ns = time_ns
            return True
        before_ns = self._since_origin_ns
        self._since_origin_ns = time_ns - self._origin_ns
        return bool(self._rule.keeps(before_ns, self._since_origin_ns))

    def _compare(self, before: Samples, now: Samples) -> None:
        rule = self._rule
        if not rule.links(Samples.concatenate([before, now]))[0]:
            self._end_run(int(before.time_ns[0]))
        interval_ns = now.time_ns[0] - before.time_ns[0]
        if rule.eye_may_have_closed(interval_ns):
            self._reopened = self._number
        if rule.is_break(interval_ns):
            self._segment += 1

    def _end_run(self, last_ns: int) -> None:
        run = self._open
        self._open = _Run(self._number + self._rule.lead_in)
        if run.count and self._rule.is_long_enough(run.first_ns, last_ns):
            duration_s = float(self._rule.duration_ns(run.first_ns, last_ns)) / SECOND
            samples = Samples.concatenate(self._recent)
            run.fixation = Fixation(run.total / run.count, duration_s, self._segment, samples, self._tag)
            self._ended.append(run)

    def _certain(self) -> Fixation[T] | None:
        """A run is a fixation once one of its samples proves to lie clear of the eyelid."""
        reach = self._rule.eyelid_samples
        judged = self._number - reach  # the sample whose surroundings are now known
        if judged - reach >= self._reopened:
            for run in (*self._ended, self._open):
                run.clear_of_eyelid |= run.holds(judged)
        while self._ended:
            run = self._ended[0]
            if run.clear_of_eyelid:
                return self._ended.popleft().fixation
            if run.holds(judged + 1) or judged < run.first:
                break
            self._ended.popleft()
        return None
