"""Take every recording as far as its windows, as a run would, but with no need for splits and no stop at a fault."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from scanpath3d.evaluation.chain import open_run
from scanpath3d.evaluation.inspection import measure
from scanpath3d.evaluation.inspection.measure import FixationFigures, SampleFigures
from scanpath3d.pipeline.engine import workers
from scanpath3d.pipeline.engine.log import progress
from scanpath3d.pipeline.errors import UserError
from scanpath3d.pipeline.fixations.detect import Rule
from scanpath3d.pipeline.fixations.rate import working_rate_hz
from scanpath3d.pipeline.fixations.threshold import threshold_for
from scanpath3d.pipeline.gaze_points.stage import resolved
from scanpath3d.pipeline.recordings.names import matching
from scanpath3d.pipeline.recordings.selection import Selection
from scanpath3d.pipeline.recordings.sources.source import Entry, OwnRecordings
from scanpath3d.pipeline.recordings.stage import RECORDINGS
from scanpath3d.pipeline.settings import Intersection, Settings
from scanpath3d.pipeline.store import Store


@dataclass
class Survey:
    """Its mappings are by the name of a recording, and hold those that came so far."""

    settings: Settings
    entries: dict[str, Entry]
    samples: dict[str, SampleFigures] = field(default_factory=dict)
    fixations: dict[str, FixationFigures] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # on the data as a whole
    advice: str | None = None  # on the first recording that cannot be read
    intersection: Intersection | None = None  # the options in force
    rule: Rule | None = None

    @property
    def usable(self) -> list[str]:
        return [name for name, figures in self.samples.items() if not figures.left_out and name not in self.errors]


def _entries(settings: Settings) -> dict[str, Entry]:
    """The sequences that the settings choose, whoever is in them."""
    source = settings.source
    if isinstance(source, OwnRecordings):
        source = source.model_copy(update={"person": None})
    listed = Selection(settings.model_copy(update={"source": source})).listed
    excluded = matching(listed, source.exclude)
    if len(excluded) == len(listed):
        raise UserError("source.exclude names every sequence. Remove some from it.")
    return {name: entry for name, entry in listed.items() if name not in excluded}


def _make_files(survey: Survey) -> None:
    """Simulated and linked sequences have no files until a run has put them into the store."""
    with open_run(survey.settings, [RECORDINGS.name]) as run:
        survey.entries = run.plan.selection.selected
        try:
            run.materialize(RECORDINGS)
        except UserError as error:
            survey.notes.append(str(error))


def _for_each[T](survey: Survey, label: str, work: Mapping[str, Callable[[], T]]) -> dict[str, T]:
    """Do each recording's work in a process of its own, so that even a crash costs that one alone."""
    settings = survey.settings
    here = settings.model_copy(update={"compute": settings.compute.model_copy(update={"scheduler": None})})
    results = {}
    with workers.executor(here, "cpu", len(work)) as (submit, _), progress(label, len(work), "recordings") as advance:
        futures = {name: submit(function) for name, function in work.items()}
        for name, future in futures.items():
            outcome = future.result()
            if isinstance(outcome, workers.Failed):
                survey.errors[name] = outcome.cause
            else:
                results[name] = outcome
            advance(1)
    return results


def _threshold_m(survey: Survey, rule: Rule, scratch: Store) -> float:
    """One that is picked comes from the training sequences if the splits are settled, and otherwise from all."""
    options = survey.settings.fixations
    if options.target_duration_s is None or not survey.usable:
        return options.threshold_m
    training = []
    with suppress(UserError):
        splits = Selection(survey.settings).splits
        training = [name for name in survey.usable if splits.get(name) == "train"]
    try:
        return threshold_for(map(scratch.gaze_points, training or survey.usable), rule, options.target_duration_s)
    except UserError as error:
        survey.notes.append(str(error))
        return options.threshold_m


def _choose_rule(survey: Survey, intersection: Intersection, scratch: Store) -> Rule:
    options = survey.settings.fixations
    rates_hz = [working_rate_hz(options.rate_hz, survey.samples[name].quality.rate_hz) for name in survey.usable]
    lowest_hz = min(rates_hz, default=options.rate_hz)
    rule = Rule.from_settings(options, options.threshold_m, lowest_hz, intersection.fixed_distance_m)
    return replace(rule, threshold_m=_threshold_m(survey, rule, scratch))


def _measure(survey: Survey, scratch: Store) -> None:
    settings = survey.settings
    entries = survey.entries
    reading = {name: partial(measure.read_recording, settings.source, entries[name], scratch) for name in entries}
    survey.samples = _for_each(survey, "reading", reading)
    if unread := next(iter(survey.errors), None):
        with suppress(UserError):
            survey.advice = settings.source.advice(entries[unread])

    has_distance = any(survey.samples[name].quality.has_distance for name in survey.usable)
    survey.intersection = resolved(settings.intersection, has_distance)
    models = settings.source.object_models(Store(settings.store))
    casting = {
        name: partial(measure.find_gaze_points, entries[name], survey.intersection, models, scratch)
        for name in survey.usable
    }
    _for_each(survey, "gaze points", casting)

    survey.rule = _choose_rule(survey, survey.intersection, scratch)
    detecting = {
        name: partial(measure.measure_fixations, settings, entries[name], survey.rule, scratch)
        for name in survey.usable
    }
    survey.fixations = _for_each(survey, "fixations", detecting)


def take_survey(settings: Settings) -> Survey:
    survey = Survey(settings, _entries(settings))
    if not all(entry.files for entry in survey.entries.values()):
        _make_files(survey)
    with tempfile.TemporaryDirectory() as folder:
        _measure(survey, Store(Path(folder)))
    return survey
