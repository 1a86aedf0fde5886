"""What there is to do, from recordings to features: each step's jobs and their fingerprints.

Nothing here loads data or a numerical library, so that `status` and runs with nothing to do are quick.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from pipeline.jobs import Job, Ledger, Step
from pipeline.links import GROUNDTRUTH, VIDEO, model_links
from pipeline.roster import Roster
from pipeline.settings import AdtSource, Settings, SimulatedSource
from pipeline.small_disk import drop_video
from pipeline.sources.catalog import MODEL_FILE, Entry
from pipeline.store import digest, signature


@dataclass(frozen=True)
class Corpus:
    """What a reader of the windows needs besides the settings."""

    threshold_m: float
    rate_hz: float
    blind: dict[str, list[int]]  # fixations found to have no frame once their video was downloaded


class Plan(Ledger):
    STEPS: ClassVar[dict[str, Step]] = {
        "simulated_models": Step("recordings", "pipeline.simulator.write:build_models"),
        "object_models": Step("recordings", "pipeline.download:build_object_model", load="network"),
        "simulation": Step("recordings", "pipeline.simulator.write:build"),
        "groundtruth": Step("recordings", "pipeline.download:build_groundtruth", load="network"),
        "calibration": Step("recordings", "pipeline.download:build_video_head", load="network"),
        "recordings": Step("recordings", "pipeline.sources.read:build"),
        "gaze_points": Step("gaze_points", "pipeline.intersection:build", ("recordings", "object_models")),
        "threshold": Step("fixations", "pipeline.threshold:build", ("gaze_points",)),
        "fixations": Step("fixations", "pipeline.fixations:build", ("recordings", "gaze_points")),
        "windows": Step("windows", "pipeline.windows:build", ("recordings", "fixations")),
        "frames": Step("frames", "pipeline.frames:build", ("recordings", "fixations")),
        "features": Step("features", "pipeline.features:build", ("frames",), "torch"),
    }

    def __init__(self, settings: Settings, roster: Roster | None = None) -> None:
        super().__init__(settings)
        self.roster = roster or Roster(settings)

    @cached_property
    def left_out(self) -> dict[str, str]:
        """Sequence -> why no result uses it."""
        found = {name: self.info(job).get("left_out") for name, job in self.jobs("recordings").items()}
        return self.roster.left_out | {name: reason for name, reason in found.items() if reason}

    @cached_property
    def sequences(self) -> dict[str, Entry]:
        return {name: entry for name, entry in self.roster.selected.items() if name not in self.left_out}

    @property
    def with_video(self) -> bool:
        """Whether `frames` and `features` have anything to do."""
        return self.roster.has_video

    @cached_property
    def models_folder(self) -> Path | None:
        """The twin's object models, where there are any."""
        source = self.settings.source
        if isinstance(source, AdtSource):
            return source.models or (self.store.object_models() if source.model_links else None)
        return self.store.object_models() if isinstance(source, SimulatedSource) else None

    @cached_property
    def models_identity(self) -> str:
        if self.models_folder == self.store.object_models():
            return digest(self.fingerprints("simulated_models"), self.fingerprints("object_models"))
        files = sorted(self.models_folder.glob(f"*/{MODEL_FILE}")) if self.models_folder else []
        return digest([file.parent.name for file in files], signature(files))

    @property
    def threshold_m(self) -> float | None:
        """None while it has yet to be picked from the training sequences."""
        for job in self.jobs("threshold").values():
            return self.info(job).get("threshold_m")
        return self.settings.fixations.threshold_m

    @cached_property
    def corpus(self) -> Corpus:
        """Meaningful once `windows` and `frames` are done."""
        blind = {name: self.info(job).get("blind") for name, job in self.jobs("frames").items()}
        rate_hz = self.info(self.jobs("windows")["windows"]).get("rate_hz", 0.0)
        return Corpus(self.threshold_m or 0.0, rate_hz, {name: found for name, found in blind.items() if found})

    def videos_read_by(self, jobs: list[Job]) -> list[str]:
        """The downloaded sequences whose video these jobs will open."""
        names = [job.name for job in jobs if job.step == "frames" and self.roster.selected[job.name].downloads]
        if not names:
            return []
        from pipeline.frames import needs_video

        return [name for name in names if needs_video(self.settings, name, self._frames_identity(name))]

    def settle(self, job: Job) -> None:
        """Do what follows from a finished job. It may be called again."""
        if job.step == "frames":
            drop_video(self.settings, self.sequences[job.name])

    # The jobs of each step

    def needs_object_models(self) -> bool:
        return self.settings.intersection.method == "mesh"

    def _simulated_models(self) -> list[Job]:
        if not isinstance(self.settings.source, SimulatedSource):
            return []
        return [self.job("simulated_models", "room", [self.store.object_models()], None)]

    def _object_models(self) -> list[Job]:
        source = self.settings.source
        if not isinstance(source, AdtSource) or source.models or not source.model_links:
            return []
        links = model_links(source.model_links) if self.needs_object_models() else {}
        folder = self.store.object_models()
        return [self.job("object_models", n, [folder / n], link.sha1sum, name=n) for n, link in links.items()]

    def _simulation(self) -> list[Job]:
        source = self.settings.source
        if not isinstance(source, SimulatedSource):
            return []
        inputs = self._source_options
        return [self.job("simulation", n, [self.store.simulated(n)], [n, inputs], name=n) for n in self.roster.selected]

    def _checksums(self, group: str) -> dict[str, str]:
        return {
            name: entry.download(group)[0]
            for name, entry in self.roster.selected.items()
            if entry.downloads is not None
        }

    def _groundtruth(self) -> list[Job]:
        checksums = self._checksums(GROUNDTRUTH).items()
        return [self.job("groundtruth", n, [self.store.groundtruth(n)], sha1, name=n) for n, sha1 in checksums]

    def _calibration(self) -> list[Job]:
        jobs = []
        for name, sha1 in self._checksums(VIDEO).items():
            inputs = [sha1, self.store.read_note("calibration", name, "attempt")]
            jobs.append(self.job("calibration", name, [self.store.video_head(name)], inputs, name=name))
        return jobs

    @property
    def _source_options(self) -> dict[str, Any]:
        """The keys that change what is in a recording."""
        source = self.settings.source
        if source.kind not in ("table", "simulated"):
            return {"kind": source.kind}
        return source.model_dump(exclude={"path", "count", "sequences", "exclude", "person"})

    def _recordings(self) -> list[Job]:
        source = self.settings.source
        made_from = self.fingerprints("simulation") | self.fingerprints("calibration")
        jobs = []
        for name, entry in self.roster.selected.items():
            identity = None if source.kind == "simulated" else entry.identity()
            inputs = [self._source_options, identity, made_from.get(name)]
            jobs.append(self.job("recordings", name, [self.store.recording(name)], inputs, entry=entry))
        return jobs

    def _gaze_points(self) -> list[Job]:
        options, jobs = self.settings.intersection, []
        for name, entry in self.sequences.items():
            inputs: list[object] = [self.jobs("recordings")[name].fingerprint, options.method]
            if options.method == "mesh":
                inputs += [signature([options.mesh]) if options.mesh else self.models_identity, options.skip_objects]
            if options.method == "points":
                cloud = None if self.settings.source.kind == "simulated" else signature([entry.cloud])
                inputs += [cloud, options.max_inv_dist_std, options.max_dist_std_m]
            arguments = {"entry": entry, "models": self.models_folder}
            jobs.append(self.job("gaze_points", name, [self.store.gaze_points(name)], inputs, **arguments))
        return jobs

    def _threshold(self) -> list[Job]:
        options = self.settings.fixations
        if options.mean_duration_s is None:
            return []
        # A picked threshold outlives excluded or replaced sequences: a new one would redo every other sequence too.
        training = [name for name in self.sequences if self.roster.splits[name] == "train"]
        earlier = self.store.whole("threshold", "threshold")
        rules = digest(options.model_dump(), self.settings.intersection.method, self._source_options)
        if earlier and earlier.info["rules"] == rules and set(training) <= set(earlier.info["sequences"]):
            training = earlier.info["sequences"]
        output = self.store.root / "threshold.json"
        return [self.job("threshold", "threshold", [output], [training, rules], names=training, rules=rules)]

    def _fixations(self) -> list[Job]:
        threshold_m, options = self.threshold_m, self.settings.fixations
        inputs = [threshold_m, options.rate_hz, options.max_gap_periods]
        return [
            self.job("fixations", n, [self.store.fixations(n)], [points, inputs], name=n, threshold_m=threshold_m)
            for n, points in self.fingerprints("gaze_points").items()
        ]

    def _windows(self) -> list[Job]:
        splits = {name: self.roster.splits[name] for name in self.sequences}
        inputs = [self.fingerprints("fixations"), splits, self.settings.windows.model_dump()]
        return [self.job("windows", "windows", [self.store.windows()], inputs, splits=splits)]

    def _frames(self) -> list[Job]:
        jobs = []
        for name, entry in self.sequences.items() if self.with_video else ():
            video = self.video_identity(name)
            inputs = [self.jobs("fixations")[name].fingerprint, video, self.settings.windows.max_frame_age_s]
            arguments = {"entry": entry, "video_identity": self._frames_identity(name)}
            jobs.append(self.job("frames", name, [self.store.frames(name)], inputs, **arguments))
        return jobs

    def _frames_identity(self, name: str) -> str:
        """Stored frames are reused while this stays the same."""
        return digest(self.video_identity(name), self.STEPS["frames"].version)

    def video_identity(self, name: str) -> str:
        entry = self.roster.selected[name]
        if entry.downloads is not None:
            return entry.download(VIDEO)[0]
        simulation = self.jobs("simulation").get(name)
        return simulation.fingerprint if simulation else digest(signature([entry.video]))

    def _features(self) -> list[Job]:
        folder = Path(self.settings.features.encoder)
        weights = signature(sorted(folder.iterdir())) if folder.is_absolute() and folder.is_dir() else str(folder)
        encoder = digest(weights, self.settings.compute.precision, self.STEPS["features"].version)
        return [
            self.job("features", name, [self.store.features(name)], [frames, encoder], name=name, encoder_id=encoder)
            for name, frames in self.fingerprints("frames").items()
        ]
