"""The plan of a whole experiment: the pipeline's steps, then models, predictions and the report."""

import filecmp
import shutil
from collections.abc import Collection
from functools import cached_property
from typing import ClassVar

from model.specs import NAMED, Spec, chosen_specs
from pipeline.errors import UserError
from pipeline.jobs import Job, Step
from pipeline.plan import Plan
from pipeline.roster import Roster
from pipeline.settings import Settings
from pipeline.store import digest, replacing, signature

HEURISTICS = {
    "dataset_average": "training set",
    "center_prior": "training set",
    "observed_average": "observed fixations",
    "last_point": "last fixation",
    "linear": "last two fixations",
}
ZERO_SHOT = "tppgaze_zero_shot"
_WINDOWS = ("recordings", "fixations", "windows", "frames")


class Experiment(Plan):
    STEPS: ClassVar[dict[str, Step]] = Plan.STEPS | {
        "models": Step("models", "model.training:build", (*_WINDOWS, "gaze_points", "features"), "torch"),
        "predictions": Step(
            "predictions", "evaluation.predictions:build", (*_WINDOWS, "gaze_points", "features", "models"), "torch"
        ),
        "eval_report": Step("eval_report", "evaluation.report.page:build", (*_WINDOWS, "models", "predictions")),
    }

    def __init__(
        self, settings: Settings, selection: Collection[str] = ("models",), roster: Roster | None = None
    ) -> None:
        """A `selection` that stops short of the models gets frames and features whether or not a model needs them."""
        super().__init__(settings, roster)
        self._images_asked_for = not {"models", "predictions", "eval_report"} & set(selection)

    @cached_property
    def specs(self) -> dict[str, Spec]:
        specs = chosen_specs(self.settings, self.roster.has_video)
        names = [*HEURISTICS, ZERO_SHOT, *(NAMED | specs), *self.settings.report.external]
        folded = [name.lower() for name in names]  # some disks ignore letter case
        if clashes := [name for name in names if folded.count(name.lower()) > 1]:
            raise UserError(f"The method name {clashes[-1]} is taken. Rename it in train.variants or report.external.")
        return specs

    @property
    def zero_shot(self) -> bool:
        return self.roster.has_video and self.settings.report.tppgaze_checkpoint is not None

    @property
    def with_video(self) -> bool:
        needed = self.zero_shot or any(spec.vision != "none" for spec in self.specs.values())
        return self.roster.has_video and (self._images_asked_for or needed)

    def needs_object_models(self) -> bool:
        return super().needs_object_models() or self.zero_shot

    def videos_read_by(self, jobs: list[Job]) -> list[str]:
        if any(job.step == "predictions" and job.name == ZERO_SHOT for job in jobs):
            return [name for name in self.sequences if self.roster.splits[name] == self.settings.report.split]
        return super().videos_read_by(jobs)

    def runs(self, name: str) -> dict[int, Job]:
        """Seed -> the training job of a model."""
        return {job.arguments["seed"]: job for job in self.jobs("models").values() if job.arguments["name"] == name}

    def settle(self, job: Job) -> None:
        """`models/<name>/` itself holds a copy of the first seed's run, to be used without knowing its fingerprint."""
        super().settle(job)
        if job.step == "models" and job.arguments["seed"] == self.settings.train.seeds[0]:
            for file in job.outputs[0].iterdir():
                copy = self.store.model(job.arguments["name"]) / file.name
                if not (copy.exists() and filecmp.cmp(file, copy)):
                    with replacing(copy) as scratch:
                        shutil.copy2(file, scratch)

    def _models(self) -> list[Job]:
        learned_from = {name: self.roster.splits[name] for name in self.sequences if self.roster.splits[name] != "test"}
        fixations, features = (
            [self.jobs(step)[n].fingerprint for n in learned_from if n in self.jobs(step)]
            for step in ("fixations", "features")
        )
        blind = [self.corpus.blind.get(name) for name in learned_from]
        data = [learned_from, fixations, blind, self.settings.windows.model_dump(), self.STEPS["windows"].version]
        precision, jobs = self.settings.compute.precision.replace("int8", "auto"), []  # int8 is the encoder's alone
        for name, spec in self.specs.items():
            start = self.settings.train.start_from.get(name)
            if start and start == self.store.model(name):
                raise UserError(f"train.start_from.{name} is the folder that it trains into. Name one of its runs/.")
            seen = features if spec.vision != "none" else None
            first = signature([start, start and start / "weights.safetensors"])
            inputs = data, seen, spec.model_dump(), precision, first
            for seed in self.settings.train.seeds:
                run = f"seed{seed}-{digest(self.STEPS['models'].version, name, inputs)}"
                arguments = {"name": name, "seed": seed, "spec": spec, "corpus": self.corpus, "run": run}
                jobs.append(
                    self.job("models", f"{name}.{run}", [self.store.model(name) / "runs" / run], run, **arguments)
                )
        return jobs

    def _predictions(self) -> list[Job]:
        report = self.settings.report
        methods: dict[str, tuple[object, dict[str, object]]] = dict.fromkeys(HEURISTICS, (None, {}))
        for name in self.specs:
            runs = self.runs(name).values()
            methods[name] = [job.fingerprint for job in runs], {"folders": [job.outputs[0] for job in runs]}
        if self.zero_shot:
            entries = {n: entry for n, entry in self.sequences.items() if self.roster.splits[n] == report.split}
            twin = [self.models_identity, self.settings.intersection.skip_objects]
            inputs = [signature([report.tppgaze_checkpoint]), self.fingerprints("frames"), twin]
            methods[ZERO_SHOT] = inputs, {"entries": entries, "twin": self.models_folder}
        for name, file in report.external.items():
            methods[name] = signature([file]), {}
        return [
            self.job(
                "predictions",
                n,
                [self.store.predictions(n)],
                [self.fingerprints("windows"), self.corpus.blind, report.split, inputs],
                name=n,
                corpus=self.corpus,
                **more,
            )
            for n, (inputs, more) in methods.items()
        ]

    def _eval_report(self) -> list[Job]:
        groups = {name: entry.group for name, entry in self.sequences.items()}
        shown = self.settings.model_dump(include={"intersection", "fixations", "windows", "features", "train"})
        inputs = [self.fingerprints("predictions"), self.fingerprints("frames"), groups, self.left_out, shown]
        return [self.job("eval_report", "report", [self.store.report()], inputs, plan=self)]
