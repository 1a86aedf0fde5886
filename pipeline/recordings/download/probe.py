"""Take one sequence as far as a decoded frame before the rest are fetched, so that a common fault shows at once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from scanpath3d.pipeline.engine.jobs import Job, Step, Summary
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.download.links import VIDEO
from scanpath3d.pipeline.recordings.download.object_check import casts_on_twin, check_objects, settled_objects
from scanpath3d.pipeline.recordings.download.steps import GROUNDTRUTH_ZIPS, linked_entries
from scanpath3d.pipeline.recordings.formats import vrs
from scanpath3d.pipeline.recordings.sources.source import Entry
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.pipeline.plan import Plan
    from scanpath3d.pipeline.recordings.download.transfer import RemoteFile
    from scanpath3d.pipeline.settings import Settings


def _decode_first_frame(remote: "RemoteFile", head: Path, index: list[vrs.FrameRecord]) -> None:
    """It extends the head to that frame, which needs no ranges."""
    from scanpath3d.pipeline.recordings.download.remote_video import decode_record
    from scanpath3d.pipeline.recordings.formats.video import small_upright

    if not index:
        raise UserError(f"{VIDEO} has no RGB frames. Choose models that need no video, such as lookahead_gaze.")
    first = index[0]
    remote.save(head, first.end)
    start = head.read_bytes()
    try:
        if jpeg_offsets := vrs.jpeg_offsets(start):  # or else the library decodes it, from the whole file
            decode_record(start[first.offset : first.end], first, jpeg_offsets, small_upright)
    except vrs.DamagedVrs as error:
        raise UserError(f"{VIDEO}: the first frame is bad: {error}. Check the network, and run again.") from None


@dataclass(frozen=True)
class _Probe:
    settings: "Settings"
    entries: list[Entry]  # the second is tried if the first fails, since a fault may be one sequence's own
    needs_video: bool
    settled_objects: list[str] | None  # None if no ray is cast on the twin of both

    def __call__(self, scratch: Store) -> Summary:
        causes = []
        for entry in self.entries:
            try:
                self._try(entry, scratch)
                return Summary()
            except UserError as error:
                causes.append(str(error).replace(str(scratch.root), str(self.settings.store)))
        names = " and ".join(entry.name for entry in self.entries)
        raise UserError(f"{causes[0]} No other sequence was fetched, since {names} failed.")

    def _try(self, entry: Entry, scratch: Store) -> None:
        from scanpath3d.pipeline.recordings.download.fetch import fetch_groundtruth
        from scanpath3d.pipeline.recordings.download.remote_video import fetch_head
        from scanpath3d.pipeline.recordings.download.videos import open_remote, require_index

        head = scratch.video_head(entry.name)
        with open_remote(self.settings, entry.name) as remote:
            fetch_head(remote, head)
            index = require_index(self.settings, remote, head.read_bytes())
            if self.needs_video and index is not None:
                _decode_first_frame(remote, head, index)

        fetched = replace(entry, path=scratch.groundtruth(entry.name), calibration=head)
        fetch_groundtruth(self.settings, entry.name, fetched.path)
        self.settings.source.read(fetched)
        if self.settled_objects is not None:
            check_objects(fetched, self.settled_objects)


def _jobs(plan: "Plan") -> Iterator[Job[Summary]]:
    """One job, until the store has some ground truth. It takes a video of middle size: the smallest is a short clip."""
    entries = linked_entries(plan)
    if not entries or any(plan.receipt(job) for job in plan.jobs(GROUNDTRUTH_ZIPS).values()):
        return
    by_size = sorted(entries.values(), key=lambda entry: entry.download(VIDEO)[1])
    middle = (len(by_size) - 1) // 2
    chosen = by_size[middle : middle + 2]
    settled = settled_objects(plan) if all(casts_on_twin(plan, entry.name) for entry in chosen) else None
    inputs = [[entry.downloads for entry in chosen], plan.with_video, settled]
    yield PROBE.job(chosen[0].name, inputs, [], _Probe(plan.settings, chosen, plan.with_video, settled))


PROBE: Step[Summary] = Step("probe", Summary, _jobs, "network", stops_stage=True)
