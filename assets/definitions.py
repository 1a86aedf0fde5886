"""The nine assets. Each brings its stage up to date, and reports counts and checks."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import dagster as dg

from assets.checks import CHECKS
from assets.resources import SettingsFile
from assets.text import markdown, plain, totals
from evaluation.plan import Experiment
from pipeline.errors import UserError
from pipeline.runner import Outcome, materialize


@dataclass(frozen=True)
class Stage:
    description: str
    after: tuple[str, ...] = ()
    columns: str = ""  # name:type, of its main table or arrays


_POINT, _POSE = "x:float64 y:float64 z:float64", "camera_x..camera_qw:float64"
STAGES = {
    "recordings": Stage(
        "Each sequence downloaded or found, validated, and with gaze aligned to pose. A row is a gaze ray.",
        columns=f"time_ns:int64 {_POSE} eye_x..z:float64 direction_x..z:float64 distance_m:float64",
    ),
    "gaze_points": Stage(
        "Where each gaze ray meets the world. A row is a gaze sample.",
        ("recordings",),
        f"time_ns:int64 {_POINT} valid:bool object:string {_POSE}",
    ),
    "fixations": Stage(
        "Consecutive gaze points that lie close together. A row is a fixation.",
        ("gaze_points",),
        f"start_ns:int64 end_ns:int64 duration_s:float64 {_POINT} {_POSE} last_ns:int64 samples:int64 segment:int64",
    ),
    "windows": Stage(
        "Runs of observed and future fixations, by split. A row is a window.",
        ("fixations",),
        "sequence:string split:string first_fixation:int64",
    ),
    "frames": Stage(
        "The upright 224 px image at the end of each fixation, kept by capture time.",
        ("fixations",),
        "images:uint8[frame,224,224,3] time_ns:int64[frame] fixation_frame:int64[fixation]",
    ),
    "features": Stage(
        "DINOv2 features of each fixation's frame, in Zarr.",
        ("frames",),
        "global:float16[fixation,width] patches:float16[fixation,256,width]",
    ),
    "models": Stage(
        "Each model and seed: weights, what is needed to use them, and the learning curve.", ("windows", "features")
    ),
    "predictions": Stage(
        "Each method's forecasts for the test windows. A row is a forecast fixation.",
        ("models",),
        f"sequence:string first_fixation:int64 seed:int64 step:int64 {_POINT} duration_s:float64 world_x..z:float64",
    ),
    "eval_report": Stage(
        "The tables, figures and window browser. A row of metrics.parquet is a method in 3D or 2D.",
        ("predictions",),
        "method:string space:string n_windows:int64 dtw..tde:float64 mm_shape..duration:float64 euc_xy,euc_z:float64",
    ),
}


def _metadata(name: str, outcome: Outcome) -> dict[str, Any]:
    plan = outcome.plan
    metadata: dict[str, Any] = {"computed": outcome.computed, "unchanged": len(outcome.infos) - outcome.computed}
    metadata |= totals(name, outcome.infos) | {"store": dg.MetadataValue.path(plan.store.root)}
    if name == "recordings":
        metadata["left_out"] = dg.MetadataValue.json(plan.left_out)
    if name == "fixations":
        metadata["threshold_m"] = plan.threshold_m
    if name == "models" and outcome.infos:
        metadata["runs"] = dg.MetadataValue.md(markdown([{"run": run} | info for run, info in outcome.infos.items()]))
    if name == "eval_report":
        info = outcome.infos["report"]
        metadata |= {"data": info["data"], "results": dg.MetadataValue.md(markdown(info["table"]))}
        metadata["report"] = dg.MetadataValue.path(plan.store.report() / "index.html")
    return metadata


def _announce(name: str, outcome: Outcome) -> None:
    plan = outcome.plan
    counts = ", ".join(f"{count:,} {what}" for what, count in totals(name, outcome.infos).items())
    work = f"{outcome.computed} computed, {len(outcome.infos) - outcome.computed} unchanged"
    print(f"{name:<12} {f'{work}; {counts}'.removesuffix('; ') if outcome.infos else 'nothing to do'}", flush=True)
    if name == "recordings" and plan.left_out:
        print(f"{'':<12} {len(plan.left_out)} left out: `scanpath3d status` says why", flush=True)
    for check in CHECKS.get(name, []):
        if offenders := check.offenders(outcome.infos):
            print(f"Check not met: {check.description} See {', '.join(offenders[:5])}.", file=sys.stderr)
    if name == "eval_report":
        info = outcome.infos["report"]
        print(f"\n{info['data']}\nMetres, over {info['windows']} {plan.settings.report.split} windows:\n")
        print(f"{plain(info['table'])}\n\nReport: {plan.store.report() / 'index.html'}", flush=True)


def _asset(name: str, stage: Stage) -> dg.AssetsDefinition:
    checks = CHECKS.get(name, [])
    schema = dg.TableSchema.from_name_type_dict(dict(column.split(":") for column in stage.columns.split()))

    @dg.asset(
        name=name,
        description=stage.description,
        deps=stage.after,
        group_name="scanpath3d",
        check_specs=[check.spec(name) for check in checks],
        metadata={"dagster/column_schema": schema} if stage.columns else None,
    )
    def stage_asset(context: dg.AssetExecutionContext, settings: SettingsFile) -> Iterator[dg.MaterializeResult[None]]:
        selection = [key.path[-1] for key in context.job_def.asset_layer.selected_asset_keys]
        try:
            roster = settings.roster()
            new_plan = partial(Experiment, roster.settings, selection, roster)
            # Asking for the report alone is asking to see it made again.
            outcome = materialize(new_plan, name, selection, force=selection == ["eval_report"])
        except UserError as error:
            raise dg.Failure(str(error), allow_retries=False) from None
        _announce(name, outcome)
        results = [check.result(outcome.infos) for check in checks]
        yield dg.MaterializeResult(metadata=_metadata(name, outcome), check_results=results)

    return stage_asset


ASSETS = [_asset(name, stage) for name, stage in STAGES.items()]

# Stages share the store's lock and spread their own work over the cores, so Dagster runs them one after another.
defs = dg.Definitions(
    assets=ASSETS,
    resources={"settings": SettingsFile(file=os.environ.get("SCANPATH3D_SETTINGS", ""))},
    executor=dg.in_process_executor,
)
