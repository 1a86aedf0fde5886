"""The plan of a whole experiment: the pipeline, the trained models, and the other methods that are reported."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from scanpath3d.model.specs import NAMED
from scanpath3d.model.stage import MODELS, TrainingPlan
from scanpath3d.pipeline.engine.jobs import Job, Step, Summary
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.recordings.splits import SPLITS, fold_name
from scanpath3d.pipeline.store import Store
from scanpath3d.pipeline.windows.stage import WINDOWS

HEURISTICS = {  # name -> what it is given, and what it forecasts
    "dataset_average": "training set (it forecasts the mean future fixation)",
    "center_prior": "training set (it forecasts a point straight ahead, at the mean depth)",
    "observed_average": "observed fixations (it forecasts their mean)",
    "last_point": "last fixation (it forecasts that gaze stays there)",
    "linear": "last two fixations (it repeats the saccade between them)",
}
BY_TIME_BASELINES = {  # name -> what it forecasts
    "hold": "The last valid gaze direction or, where gaze has a distance, its point, seen from where the head then is.",
    "head_direction": "The direction that the head faces now.",
    "constant_velocity": "Gaze goes on turning as it did in the last 0.1 s.",
}
ZERO_SHOT = "tppgaze_zero_shot"


def _work_in_fold[S: Summary](work: Callable[[Store], S], fold: int, scratch: Store) -> S:
    return work(replace(scratch, fold=fold))


class Experiment(TrainingPlan):
    def list_jobs[S: Summary](self, step: Step[S]) -> dict[str, Job[S]]:
        """A cross-validation cuts windows and trains once for each fold. Its own windows pool the folds' test ones."""
        if self.pools_folds and step.name in (WINDOWS.name, MODELS.name):
            pooled = super().list_jobs(step) if step.name == WINDOWS.name else {}
            return pooled | {job.name: job for fold in self.folds for job in fold.jobs(step).values()}
        jobs = super().list_jobs(step)
        if self.fold is None or step.name != WINDOWS.name:
            return jobs
        return {
            name: replace(job, name=fold_name(self.fold), work=partial(_work_in_fold, job.work, self.fold))
            for name, job in jobs.items()
        }

    def _check_folds(self) -> None:
        settings = self.settings
        if settings.fixations.mean_duration_s:
            raise UserError("split.folds needs fixations.threshold_m: a picked threshold would depend on test people.")
        if settings.report.split != "test":
            raise UserError('split.folds pools the folds\' test people. Remove report.split, or set it to "test".')
        for fold in self.folds:
            for split in SPLITS:
                fold.require_split(split)

    def check(self) -> None:
        super().check()
        if self.pools_folds:
            self._check_folds()
        for name, files in self.settings.report.external.items():
            if inside := [file for file in files if file.parent == self.store.predictions(name).parent]:
                raise UserError(f"report.external.{name}: a run could overwrite {inside[0]}. Move it elsewhere.")
        names = [*HEURISTICS, *BY_TIME_BASELINES, ZERO_SHOT, *(NAMED | self.all_specs), *self.settings.report.external]
        folded = [name.lower() for name in names]  # some disks ignore letter case
        if clashes := [name for name in names if folded.count(name.lower()) > 1]:
            raise UserError(f"The method name {clashes[-1]} is taken. Rename it in train.variants or report.external.")

    @property
    def methods(self) -> list[str]:
        """Every method that is reported."""
        zero_shot = [ZERO_SHOT] if self.zero_shot else []
        return [*HEURISTICS, *self.specs, *zero_shot, *self.settings.report.external]

    @property
    def subjects(self) -> set[str]:
        return super().subjects | set(self.methods)

    @property
    def zero_shot(self) -> bool:
        return self.selection.has_video and self.settings.report.tppgaze_checkpoint is not None

    @property
    def needs_video(self) -> bool:
        return super().needs_video or self.zero_shot

    @property
    def needs_object_models(self) -> bool:
        return super().needs_object_models or self.zero_shot
