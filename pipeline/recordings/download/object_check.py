"""Check that every object of the twin has a model, before the models are fetched and anything is trained."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import TYPE_CHECKING

from scanpath3d.pipeline.engine.files import digest
from scanpath3d.pipeline.engine.jobs import Job, Step, Summary
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.download.steps import OBJECT_MODELS
from scanpath3d.pipeline.recordings.sources.source import MODEL_FILE, Entry
from scanpath3d.pipeline.store import Store

if TYPE_CHECKING:
    from scanpath3d.pipeline.plan import Plan


def settled_objects(plan: "Plan") -> list[str]:
    """The names that have a model, will get one, or are to be skipped."""
    folder = plan.object_models
    assert folder
    with_model = list(plan.jobs(OBJECT_MODELS)) or [file.parent.name for file in folder.glob(f"*/{MODEL_FILE}")]
    return sorted([*with_model, *plan.settings.intersection.skip_objects])


def casts_on_twin(plan: "Plan", name: str) -> bool:
    """Whether `mesh` or the zero-shot row will cast rays on this sequence's objects."""
    settings = plan.settings
    if plan.object_models is None or not plan.needs_object_models:
        return False
    if settings.intersection.method == "mesh" and not settings.intersection.mesh:
        return True
    is_reported = plan.pools_folds or plan.selection.splits[name] == settings.report.split
    return is_reported and settings.report.tppgaze_checkpoint is not None


def check_objects(entry: Entry, settled: Collection[str]) -> None:
    from scanpath3d.pipeline.gaze_points.scene import objects_to_cast_on, read_scene

    missing = sorted({item.name for item in objects_to_cast_on(read_scene(entry.path), skip=settled)})
    if missing:
        raise UserError(
            f"these objects have no model ({MODEL_FILE}) in source.models or source.model_links: "
            f"{', '.join(missing)}. Download them, or name them in intersection.skip_objects."
        )


def _check_sequence(entry: Entry, settled: Collection[str], scratch: Store) -> Summary:
    check_objects(entry, settled)
    return Summary()


def _jobs(plan: "Plan") -> Iterator[Job[Summary]]:
    entries = [entry for name, entry in plan.selection.selected.items() if casts_on_twin(plan, name)]
    if not entries:
        return
    settled = settled_objects(plan)
    identity = digest(settled)
    for entry in entries:
        inputs = [plan.settings.source.recording_inputs(plan, entry), identity]
        yield OBJECT_CHECK.job(entry.name, inputs, [], partial(_check_sequence, entry, settled))


OBJECT_CHECK: Step[Summary] = Step("object_check", Summary, _jobs, stops_stage=True)
