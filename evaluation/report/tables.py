"""What each of the report's tables holds."""

from collections.abc import Iterator, Sequence
from math import inf

import numpy as np
import pandas as pd

from scanpath3d.evaluation.experiment import BY_TIME_BASELINES, HEURISTICS, ZERO_SHOT
from scanpath3d.evaluation.metrics import IMAGE, OBJECT_ACCURACY, Quantity
from scanpath3d.evaluation.report.published import MISPRINTS, PUBLISHED
from scanpath3d.evaluation.report.results import Results
from scanpath3d.evaluation.report.table import Table, number_text
from scanpath3d.evaluation.scores import STATIC, STATIC_NOISE_M, saccade_lengths
from scanpath3d.evaluation.summary import REFERENCES
from scanpath3d.model.networks.spec import WindowSpec
from scanpath3d.pipeline.geometry import Array

_NOISE = (
    f"The static baselines ({', '.join(STATIC)}) make no saccades. For the MultiMatch columns alone, their points get "
    f"Gaussian noise with a standard deviation of {STATIC_NOISE_M} m on each axis, as in the paper."
)


def _ablated(results: Results, option: str) -> dict[str, WindowSpec]:
    """The models that differ from their network's default in an option that the paper varies."""
    return {
        name: spec
        for name, spec in results.plan.specs.items()
        if option in spec.ablated_options and getattr(spec, option) != type(spec).model_fields[option].default
    }


def _with_bases(results: Results, option: str) -> dict[str, WindowSpec]:
    """Those models, and then the ones that they are variants of."""
    ablated = _ablated(results, option)
    bases = [spec.model_copy(update={option: type(spec).model_fields[option].default}) for spec in ablated.values()]
    return ablated | {name: spec for name, spec in results.plan.specs.items() if spec in bases}


def _rows(results: Results, space: str, methods: Sequence[str], columns: Sequence[Quantity]) -> pd.DataFrame:
    """Ours, each followed by the paper's own where they may be compared."""
    ours = results.in_space(space)
    rows = []
    for method in methods:
        if method in ours.index:
            rows.append(dict(ours.loc[method]) | {"published": False})
        elif method == ZERO_SHOT and results.not_run(space):
            rows.append({"method": f"{method} (not run)", "published": False})
        else:
            continue
        published = PUBLISHED.get((space, method), {})
        if results.comparable and any(column.name in published for column in columns):
            rows.append({"method": f"{method} (published)", "published": True} | published)
    return pd.DataFrame(rows).reindex(columns=[*ours.columns, "published"])


def _main_notes(results: Results, space: str) -> list[str]:
    notes = [_NOISE, *dict.fromkeys(spec.report_note for spec in results.plan.specs.values() if spec.report_note)]
    if reason := results.not_run(space):
        notes.append(f"{ZERO_SHOT} was not run: {reason}.")
    return notes


def _main_methods(results: Results) -> list[str]:
    ablations = _ablated(results, "context") | _ablated(results, "attention")
    return [name for name in dict.fromkeys([*results.plan.methods, ZERO_SHOT]) if name not in ablations]


def main_table(results: Results) -> Table:
    columns: list[Quantity] = [*results.scoring.in_table("paths")]
    notes = _main_notes(results, "3d")
    if results.comparable:
        notes.append(MISPRINTS)
    if results.scoring.has_depth:
        title = "Table 1. Forecasts in 3D"
    else:
        title = "Table 1. Forecasts of direction"
        notes.insert(0, "Every distance between fixations is an angle, seen from the last observed head pose.")
    return Table("table1", title, " ".join(notes), columns, _rows(results, "3d", _main_methods(results), columns))


def _other_paper_tables(results: Results) -> Iterator[Table]:
    main = _main_methods(results)
    columns: list[Quantity] = [*results.scoring.in_table("axes")]
    if columns:
        rows = _rows(results, "3d", [name for name in main if name != ZERO_SHOT], columns)
        yield Table("table2", "Table 2. Error across the view and in depth", "", columns, rows)

    if len(in_image := results.in_space("2d")):
        columns = [*IMAGE.in_table("paths")]
        note = (
            f"Only the {in_image['n_windows'].iloc[0]:,} windows that stay in the last observed image count here. An "
            "image length is the image's width. Methods named _2d, and the zero-shot one, forecast in the image; the "
            "rest are projected through the fisheye model."
        )
        note = " ".join([note, *_main_notes(results, "2d")])
        yield Table("table3", "Table 3. Forecasts in the image", note, columns, _rows(results, "2d", main, columns))

    columns = [*results.scoring.distances]
    if specs := _with_bases(results, "context"):
        given = {name: spec.model_dump()["context"] for name, spec in specs.items()}
        order = sorted(given, key=lambda name: inf if given[name] is None else given[name])
        note = f"A model with no number is given all {results.windows.observed}. Poses and frames stay as they are."
        rows = _rows(results, "3d", order, columns)
        yield Table("table4", "Table 4. Number of observed fixations", note, columns, rows)
    if specs := _with_bases(results, "attention"):
        rows = _rows(results, "3d", list(specs), columns)
        note = "A model with no suffix is bidirectional."
        yield Table("table5", "Table 5. Attention in the decoder", note, columns, rows)


def _margins(results: Results) -> Table:
    scoring = results.scoring
    rows = results.in_space("3d")
    columns = [
        scoring.ratio,
        *(scoring.difference(reference) for reference in REFERENCES if reference in rows.index),
        *scoring.in_table("angle"),
        Quantity("n_seeds", "Seeds"),
        scoring.seed_spread,
    ]
    return Table("differences", "Margins and seeds", "", columns, rows)


def _pairs(results: Results) -> Table:
    """A row for each method, and a column for each that it is compared with."""
    ranking = results.scoring.ranking
    pairs = results.differences.loc[results.differences["space"] == "3d", ["method", "reference", *ranking.columns]]
    matrix = pairs.pivot(index="method", columns="reference").reindex(results.ranked)
    rows = {"method": matrix.index}
    columns = []
    for place, reference in enumerate(results.ranked):  # by place, since a method's name may itself end in `_low`
        column = Quantity(str(place), reference, ranking.unit, signed=True)
        columns.append(column)
        for name, stored_name in zip(column.columns, ranking.columns, strict=True):
            rows[name] = matrix[stored_name, reference]
    note = (
        f"Each cell is the row's {ranking.heading} less the column's, paired by window, so a negative one favours the "
        "row. The intervals are not corrected for the number of pairs."
    )
    title = "Paired differences between any two methods"
    return Table("pairs", title, note, columns, pd.DataFrame(rows), marks="not zero", csv=pairs)


def _uncertainty(results: Results) -> Table:
    scoring = results.scoring
    rows = results.in_space("3d")
    saccade = Quantity(
        "saccade_m" if scoring.has_depth else "saccade_deg",
        "Median saccade",
        scoring.ranking.unit,
        "The median saccade of the alternative paths. The closer to the true median, the better.",
    )
    medians: dict[str, list[float]] = {}
    counts = {}
    for item in results.forecasts:
        if "path" in item.outputs:
            counts[item.method] = item.paths.shape[1]
            medians.setdefault(item.method, []).append(_median_saccade(results, item.paths))
    rows = rows.assign(k=pd.Series(counts), **{saccade.name: pd.Series(medians).map(np.mean)})

    columns = [Quantity("k", "K"), *(metric for metric in scoring.in_table("uncertainty") if metric.name in rows)]
    notes = []
    if results.windows.future > 1:
        columns.append(saccade)
        true_median = number_text(_median_saccade(results, results.windows.truth()), saccade)
        notes.append(f"The true median saccade is {true_median} {saccade.unit}.")
    for name, spec in results.plan.specs.items():
        if "coverage" in rows and (stated := getattr(spec, "coverage", None)):
            notes.append(f"{name} states a coverage of {stated:.0%}.")
    return Table("uncertainty", "Alternatives and regions", " ".join(notes), columns, rows)


def _median_saccade(results: Results, paths: Array) -> float:
    lengths = saccade_lengths(paths, results.scoring.has_depth)
    return float(np.median(lengths)) if len(lengths) else np.nan


def _sequences(results: Results) -> Table:
    ranking = results.scoring.ranking
    spatial = results.scores[results.scores["space"] == "3d"]
    errors = spatial.pivot_table(ranking.name, "sequence", "method", sort=False)
    counts = results.windows.keys["sequence"].value_counts().reindex(errors.index).rename("n_windows")
    columns = [Quantity(str(place), method, ranking.unit, better="lower") for place, method in enumerate(errors)]
    by_place = errors.set_axis([column.name for column in columns], axis="columns")
    return Table(
        "sequences",
        f"{ranking.heading} by sequence",
        "",
        [Quantity("n_windows", "Windows"), *columns],
        pd.concat([counts, by_place], axis="columns").reset_index(),
        label="sequence",
        marks="best of row",
        csv=pd.concat([counts, errors.add_prefix(f"{ranking.heading} ")], axis="columns").reset_index(),
    )


def _inputs(results: Results) -> Table:
    plan = results.plan
    known = HEURISTICS | {name: spec.inputs(results.windows.observed) for name, spec in plan.all_specs.items()}
    known[ZERO_SHOT] = "observed fixations, last frame; in 3D also the twin's true depth"
    inputs = {method: known.get(method, "external: not known") for method in plan.methods}
    if results.by_time_models:
        inputs |= {name: known[name] for name in results.by_time_models} | BY_TIME_BASELINES
    rows = pd.DataFrame({"method": list(inputs), "inputs": list(inputs.values())})
    note = "Fixations are forecast in the frame of the last observed head pose."
    return Table("inputs", "What each method was given", note, [Quantity("inputs", "Inputs")], rows)


def further_tables(results: Results) -> Iterator[Table]:
    """Those after Table 1."""
    rows = results.in_space("3d")
    yield _pairs(results)
    yield _margins(results)
    yield from _other_paper_tables(results)
    if any(item.outputs.keys() & {"alternatives", "radii"} for item in results.forecasts):
        yield _uncertainty(results)
    if OBJECT_ACCURACY.name in rows:
        note = 'last_point stands for "the same object as now".'
        yield Table("objects", "The object looked at", note, [OBJECT_ACCURACY], rows)
    steps = results.scoring.steps(results.windows.future)
    yield Table("steps", "Error by step ahead", "Step 1 is the next fixation.", steps, rows)
    yield _sequences(results)
    yield _inputs(results)
