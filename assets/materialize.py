"""What every asset does: bring its stage up to date, and tell Dagster and the terminal what happened."""

from collections.abc import Callable
from typing import Any

import dagster as dg

from scanpath3d.assets.checks import checks_of
from scanpath3d.assets.resources import SettingsFile
from scanpath3d.assets.status import units
from scanpath3d.assets.text import listed, totals
from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.pipeline.engine.jobs import Stage
from scanpath3d.pipeline.engine.log import log, logging_to
from scanpath3d.pipeline.errors import UserError

Metadata = dict[str, Any]
_UNITS_SHOWN = 500  # those that need attention come first


def stage_asset(
    stage: Stage[Any], columns: list[dg.TableColumn]
) -> Callable[[Callable[..., Any]], dg.AssetsDefinition]:
    """`dagster.asset`, with the inputs, version and checks that follow from the stage."""
    return dg.asset(
        deps=[earlier.name for earlier in stage.inputs],
        code_version=str(stage.step.version),
        group_name="scanpath3d",
        check_specs=[check.spec for check in checks_of(stage.name)],
        metadata={"dagster/column_schema": dg.TableSchema(columns)},
    )


def table(rows: list[dict[str, Any]]) -> dg.TableMetadataValue:
    """Unlike Markdown, it shows the user's names as plain text."""
    schema = dg.TableSchema([dg.TableColumn(name) for name in (rows[0] if rows else ())])
    return dg.MetadataValue.table([dg.TableRecord(row) for row in rows], schema)


def _units_table(plan: Experiment, stage: Stage[Any]) -> Metadata:
    rows = sorted(units(plan, stage), key=lambda row: row["state"] == "done")
    return {"units": table(rows[:_UNITS_SHOWN])}


def _run(context: dg.AssetExecutionContext, settings: SettingsFile, stage: Stage[Any], force: bool) -> int:
    run = None
    try:
        run = settings.run(context)
        return run.materialize(stage, force)
    except UserError as error:
        metadata = _units_table(run.plan, stage) if run else {}
        if metadata:  # an observation shows on the asset's own page, where a failure leaves nothing
            observation = dg.AssetObservation(stage.name, "The last attempt failed.", metadata)
            context.instance.report_runless_asset_event(observation)
        raise dg.Failure(settings.explain(error), metadata, allow_retries=False) from None


def materialize(
    context: dg.AssetExecutionContext,
    settings: SettingsFile,
    stage: Stage[Any],
    details: Callable[[Experiment], Metadata] = lambda plan: {},
    force: bool = False,
) -> dg.MaterializeResult[None]:
    """`details` gives the asset's own metadata."""
    with logging_to(context.log.log):
        computed = _run(context, settings, stage, force)
        plan = settings.run(context).plan
        offenders = {check: check.offenders(plan) for check in checks_of(stage.name)}
        for check, names in offenders.items():
            if names and not check.stops_the_run:
                log.warning(check.complaint(names))

    if reason := stage.why_skipped(plan):
        outcome = f"skipped: {reason}"
        metadata: Metadata = {"skipped": reason}
        context.log.info(outcome)
    else:
        summaries = plan.summaries(stage.step)
        counts = totals(summaries.values())
        unchanged = len(summaries) - computed
        outcome = f"{computed} computed, {unchanged} unchanged; {listed(counts)}".removesuffix("; ")
        metadata = {"computed": computed, "unchanged": unchanged, **counts}
        metadata |= details(plan) | _units_table(plan, stage)
    print(f"{stage.name:<12} {outcome}", flush=True)
    return dg.MaterializeResult(
        metadata=metadata | {"store": dg.MetadataValue.path(plan.store.root)},
        check_results=[check.result(names) for check, names in offenders.items()],
        data_version=dg.DataVersion(plan.data_version(stage)),
    )
