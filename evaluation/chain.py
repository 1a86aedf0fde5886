"""The nine stages, in an order in which they can run, and the start of a run."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.evaluation.predictions.stage import PREDICTIONS
from scanpath3d.evaluation.report.stage import EVAL_REPORT
from scanpath3d.model.stage import MODELS
from scanpath3d.pipeline.engine.jobs import Stage
from scanpath3d.pipeline.engine.runner import Run
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.features.stage import FEATURES
from scanpath3d.pipeline.fixations.stage import FIXATIONS
from scanpath3d.pipeline.frames.stage import FRAMES
from scanpath3d.pipeline.gaze_points.stage import GAZE_POINTS
from scanpath3d.pipeline.recordings.ownership import check_apart
from scanpath3d.pipeline.recordings.stage import RECORDINGS
from scanpath3d.pipeline.settings import Settings
from scanpath3d.pipeline.windows.stage import WINDOWS

_CHAIN: list[Stage[Any]] = [
    RECORDINGS,
    GAZE_POINTS,
    FIXATIONS,
    WINDOWS,
    FRAMES,
    FEATURES,
    MODELS,
    PREDICTIONS,
    EVAL_REPORT,
]
STAGES = {stage.name: stage for stage in _CHAIN}


@contextmanager
def open_run(settings: Settings, stages: Collection[str], redo: Collection[str] = ()) -> Iterator[Run[Experiment]]:
    """Check the settings, and hold the store for one run of the named stages. Refused settings make no store."""
    plan = Experiment(settings)
    check_apart(settings)
    if not plan.store.format_file().exists():
        plan.check()
    with plan.store.locked() as waited:
        plan = Experiment(settings) if waited else plan
        plan.check()
        if unknown := sorted(set(redo) - plan.subjects):
            raise UserError(f"redo: {unknown[0]} is no sequence or method. `scanpath3d status --all` lists them.")
        yield Run(plan, [stage for name, stage in STAGES.items() if name in stages], redo)
