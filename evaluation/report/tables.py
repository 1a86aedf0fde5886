"""What each of the report's tables holds."""

import numpy as np
import pandas as pd

from scanpath3d.evaluation.experiment import ZERO_SHOT
from scanpath3d.evaluation.metrics import DISTANCES, METRICS
from scanpath3d.evaluation.report.published import MISPRINTS, PUBLISHED
from scanpath3d.evaluation.report.results import Results
from scanpath3d.evaluation.report.table_forms import Table
from scanpath3d.evaluation.scores import saccade_lengths
from scanpath3d.model.specs import PaperSpec


def _variants(results: Results, option: str) -> dict[str, PaperSpec]:
    """The models that differ from the paper in `option`, then those that they are variants of."""
    default = PaperSpec.model_fields[option].default
    specs = {name: spec for name, spec in results.plan.specs.items() if isinstance(spec, PaperSpec)}
    varied = {name: spec for name, spec in specs.items() if getattr(spec, option) != default}
    bases = [spec.model_copy(update={option: default}) for spec in varied.values()]
    return varied | {name: spec for name, spec in specs.items() if spec in bases}


def _rows(results: Results, space: str, methods: list[str], columns: list[str], published: bool = True) -> pd.DataFrame:
    """Ours, each followed by the paper's own where they may be compared."""
    ours = results.metrics[results.metrics["space"] == space].set_index("method", drop=False)
    rows = []
    for method in methods:
        if method in ours.index:
            rows.append(dict(ours.loc[method]) | {"published": False})
        elif method == ZERO_SHOT and results.not_run(space):
            rows.append({"method": f"{method} (not run)", "published": False})
        else:
            continue
        if published and results.comparable and set(columns) <= PUBLISHED.get((space, method), {}).keys():
            rows.append({"method": f"{method} (published)", "published": True} | PUBLISHED[space, method])
    return pd.DataFrame(rows).reindex(columns=[*results.metrics.columns, "published"])


def _paper_tables(results: Results) -> list[Table]:
    context, attention = _variants(results, "context"), _variants(results, "attention")
    ablations = {
        name
        for name, spec in (context | attention).items()
        if spec.context is not None or spec.attention != "bidirectional"
    }
    main = [name for name in dict.fromkeys([*results.plan.methods, ZERO_SHOT]) if name not in ablations]

    def table(key: str, title: str, note: str, space: str, methods: list[str], columns: list[str]) -> Table:
        if columns == METRICS and (reason := results.not_run(space)):
            note += f" {ZERO_SHOT} was not run: {reason}."
        if columns == METRICS and any(spec.network == "tppgaze" for spec in results.plan.specs.values()):
            note += " Trained TPP-Gaze reads the cached DINOv2 map in place of DenseNet's, to compare models alone."
        return Table(key, title, note, ["method", *columns], _rows(results, space, methods, columns))

    note = "Metres, but Dir is in radians and Dur is relative. Lower is better."
    spatial = [name for name in main if name != ZERO_SHOT]
    tables = [
        table(
            "table1",
            "Table 1. Forecasts in 3D",
            f"{note} {MISPRINTS}" if results.comparable else note,
            "3d",
            main,
            METRICS,
        ),
        table("table2", "Table 2. Error across the view and in depth", "Metres.", "3d", spatial, ["euc_xy", "euc_z"]),
    ]
    if len(flat := results.metrics[results.metrics["space"] == "2d"]):
        note = (
            f"Image lengths, on the {flat['n_windows'].iloc[0]} windows that stay in the canonical image. Methods "
            "named _2d, and the zero-shot one, forecast in the image; the rest are projected through the fisheye model."
        )
        tables.append(table("table3", "Table 3. Forecasts in the image", note, "2d", main, METRICS))
    if context:
        order = sorted(
            context, key=lambda name: np.inf if context[name].context is None else context[name].context or 0
        )
        note = f"A model with no number is given all {results.windows.observed}. Poses and frames stay as they are."
        tables.append(table("table4", "Table 4. Number of observed fixations", note, "3d", order, DISTANCES))
    if attention:
        note = "A model with no suffix is bidirectional."
        tables.append(table("table5", "Table 5. Attention in the decoder", note, "3d", list(attention), DISTANCES))
    return tables


def _further_tables(results: Results) -> list[Table]:
    rows = results.metrics[results.metrics["space"] == "3d"].assign(published=False)
    columns = ["euc_ratio", "euc_minus_last_point", "euc_minus_paper", "angle_deg", "n_seeds", "euc_seed_sd"]
    note = "Differences are paired by window, in metres. The angle is seen from the canonical camera."
    tables = [Table("differences", "Paired differences", note, ["method", *(c for c in columns if c in rows)], rows)]

    if "coverage" in rows:
        lengths: dict[str, list[float]] = {}
        for item in results.forecasts:
            if (paths := item.outputs.get("alternatives", item.outputs.get("path"))) is not None:
                lengths.setdefault(item.method, []).append(float(np.median(saccade_lengths(paths))))
        stated = {name: getattr(spec, "coverage", None) for name, spec in results.plan.specs.items()}
        note = (
            f"The true median saccade is {np.median(saccade_lengths(results.windows.truth())):.3f} m. A method with "
            "one path has K = 1. Stated coverage: " + ", ".join(f"{n} {p:.0%}" for n, p in stated.items() if p) + "."
        )
        columns = ["method", "best_of_k", "energy", "coverage", "radius_m", "saccade_m"]
        spread = rows.assign(saccade_m=rows["method"].map(lambda method: np.mean(lengths[method])))
        tables.append(Table("uncertainty", "Alternatives and regions", note, columns, spread))
    if "object_accuracy" in rows:
        note = 'The share of steps whose nearest object is right. last_point is "the same object as now".'
        tables.append(Table("objects", "The object looked at", note, ["method", "object_accuracy"], rows))

    steps = [column for column in rows if column.startswith("step_")]
    tables.append(Table("steps", "Error by step ahead", "Metres.", ["method", *steps], rows))
    spatial = results.scores[results.scores["space"] == "3d"]
    by_sequence = spatial.pivot_table("euc", "sequence", "method", sort=False).add_prefix("EUC ")
    by_sequence.insert(0, "n_windows", results.windows.keys["sequence"].value_counts())
    by_sequence = by_sequence.reset_index()
    tables.append(
        Table("sequences", "Error by sequence", "Metres.", list(by_sequence), by_sequence.assign(published=False))
    )
    methods = list(results.plan.methods)
    inputs = pd.DataFrame({"method": methods, "inputs": map(results.inputs, methods), "published": False})
    note = "Every method forecasts in the frame of the last observed head pose."
    return [*tables, Table("inputs", "What each method was given", note, ["method", "inputs"], inputs)]


def make_tables(results: Results) -> list[Table]:
    return _paper_tables(results) + _further_tables(results)
