"""The plan of a whole experiment: the pipeline, the trained models, and the other methods that are reported."""

from scanpath3d.model.specs import NAMED
from scanpath3d.model.stage import TrainingPlan
from scanpath3d.pipeline.errors import UserError

HEURISTICS = {  # name -> what it is given
    "dataset_average": "training set",
    "center_prior": "training set",
    "observed_average": "observed fixations",
    "last_point": "last fixation",
    "linear": "last two fixations",
}
ZERO_SHOT = "tppgaze_zero_shot"


class Experiment(TrainingPlan):
    def check(self) -> None:
        super().check()
        names = [*HEURISTICS, ZERO_SHOT, *(NAMED | self.specs), *self.settings.report.external]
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
