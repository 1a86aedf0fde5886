"""`scanpath3d inspect`: a survey as a table for the terminal, and as a page that needs no network."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from tabulate import tabulate

from scanpath3d.evaluation.inspection import plots
from scanpath3d.evaluation.inspection.survey import Survey, take_survey
from scanpath3d.pipeline.engine.files import replacing
from scanpath3d.pipeline.errors import some_of
from scanpath3d.pipeline.recordings.ownership import check_apart
from scanpath3d.pipeline.recordings.verdicts import CAUSES, findings
from scanpath3d.pipeline.settings import Settings

_COLUMNS = ["seconds", "rate Hz", "valid", "blinks", "eye range", "head range", "fixations", "duration ms", "windows"]
_COLUMNS += ["lost to gaps", "lost, no frame", "state"]
_KEY = (
    "A range is in degrees across x upward, from the 10th to the 90th percentile. Durations are the median, and those "
    "two percentiles. Windows are counted as for training."
)


def _range(degrees: tuple[float, float] | None) -> str:
    return f"{degrees[0]:.0f} x {degrees[1]:.0f}" if degrees else ""


def _durations(durations_s: tuple[float, float, float] | None) -> str:
    if durations_s is None:
        return ""
    shortest, median, longest = (round(1000 * seconds) for seconds in durations_s)
    return f"{median} ({shortest}-{longest})"


def _state(survey: Survey, name: str) -> tuple[str, str]:
    """A word or two, and the reason if it is not ok."""
    if name in survey.errors:
        return "failed", survey.errors[name]
    if reason := survey.samples[name].left_out:
        return "left out", reason
    figures = survey.fixations[name]
    size = survey.settings.windows.observed + survey.settings.windows.future
    if figures.windows:
        return "ok", ""
    if figures.fixations < size:
        return "no window", f"it has fewer than the {size} fixations of a window"
    return "no window", "every window spans a gap that is longer than a blink, or lacks a frame"


def _cells(survey: Survey, name: str) -> dict[str, str]:
    """Column -> text. A figure that a recording did not get as far as is empty."""
    cells = dict.fromkeys(_COLUMNS, "")
    cells["state"], _ = _state(survey, name)
    if samples := survey.samples.get(name):
        cells["seconds"] = f"{samples.seconds:,.1f}"
        cells["rate Hz"] = f"{samples.quality.rate_hz:.0f}"
        cells["eye range"] = _range(samples.eye_range_deg)
        cells["head range"] = _range(samples.head_range_deg)
    if figures := survey.fixations.get(name):
        cells["valid"] = f"{figures.valid_share:.1%}"
        cells["blinks"] = f"{figures.blinks:,}"
        cells["fixations"] = f"{figures.fixations:,}"
        cells["duration ms"] = _durations(figures.durations_s)
        cells["windows"] = f"{figures.windows:,}"
        cells["lost to gaps"] = f"{figures.lost_to_gaps:,}"
        cells["lost, no frame"] = f"{figures.without_frames:,}"
    return cells


def _totals(survey: Survey) -> str:
    measured = survey.fixations.values()
    minutes = sum(survey.samples[name].seconds for name in survey.fixations) / 60
    return (
        f"{len(measured)} of {len(survey.entries)} recordings can be used: {minutes:,.1f} minutes, "
        f"{sum(figures.fixations for figures in measured):,} fixations and "
        f"{sum(figures.windows for figures in measured):,} windows. "
        f"{sum(figures.lost_to_gaps for figures in measured):,} more windows are lost to gaps longer than a blink, and "
        f"{sum(figures.without_frames for figures in measured):,} for want of a frame."
    )


def _method(survey: Survey) -> Iterator[str]:
    rule = survey.rule
    if rule and survey.intersection and survey.fixations:
        limit = f"{rule.ivt_velocity_deg_s:g} degrees a second" if rule.method == "ivt" else f"{rule.threshold_m:g} m"
        yield (
            f'Gaze points are found by the method "{survey.intersection.method}", and fixations by "{rule.method}" '
            f"at {limit} and {rule.rate_hz:g} samples a second."
        )


def _problems(survey: Survey) -> Iterator[str]:
    """Each cause once, however many recordings it occurs in."""
    yield from survey.notes
    uses_distances = survey.intersection is not None and survey.intersection.method == "provided"
    yield from findings({name: figures.quality for name, figures in survey.samples.items()}, uses_distances)
    names_by_cause = defaultdict(list)
    for name, entry in survey.entries.items():
        state, reason = _state(survey, name)
        is_a_finding = state == "left out" and reason.startswith(tuple(CAUSES.values()))
        if reason and not is_a_finding:
            names_by_cause[state, reason.replace(f"{entry.path}: ", "").replace(str(entry.path), "it")].append(name)
    for (state, reason), names in names_by_cause.items():
        yield f"{some_of(names)} ({state}): {reason}"


def as_text(survey: Survey) -> str:
    rows = [[name, *_cells(survey, name).values()] for name in survey.entries]
    headers = [column.replace(" ", "\n", 1) for column in ["recording", *_COLUMNS]]
    alignment = ["left", *["right"] * (len(_COLUMNS) - 1), "left"]
    table = tabulate(rows, headers, "simple", disable_numparse=True, colalign=alignment)
    parts = [table, _KEY, "\n".join([_totals(survey), *_method(survey)]), "\n".join(_problems(survey)), survey.advice]
    return "\n\n".join(filter(None, parts))


def write_page(survey: Survey, file: Path) -> None:
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined)
    recordings = [
        {
            "name": name,
            "cells": _cells(survey, name),
            "reason": _state(survey, name)[1],
            "samples": survey.samples.get(name),
            "fixations": survey.fixations.get(name),
        }
        for name in survey.entries
    ]
    page = templates.get_template("page.html").stream(
        recordings=recordings,
        columns=_COLUMNS,
        key=_KEY,
        summary=[_totals(survey), *_method(survey)],
        problems=list(_problems(survey)),
        advice=survey.advice,
        plots=plots,
    )
    with replacing(file) as scratch:
        page.dump(str(scratch), "utf-8", "backslashreplace")


def inspect(settings: Settings) -> tuple[str, bool]:
    """Write the page. Returns the text to show, and whether any recording could be read."""
    check_apart(settings)
    survey = take_survey(settings)
    file = settings.store / "inspect" / "index.html"
    write_page(survey, file)
    return f"{as_text(survey)}\n\nPlots of each recording: {file}", bool(survey.samples)
