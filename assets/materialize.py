"""What every asset does: bring its stage up to date, and tell Dagster and the terminal what happened."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import dagster as dg

from scanpath3d.assets.checks import checks_of
from scanpath3d.assets.resources import SettingsFile
from scanpath3d.assets.status import units
from scanpath3d.assets.text import listed, totals
from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.pipeline.engine.jobs import Stage
from scanpath3d.pipeline.engine.log import logging_to
from scanpath3d.pipeline.errors import EXPECTED_ERRORS

Metadata = dict[str, Any]
Details = Callable[[Experiment], Metadata]
Events = Iterator[dg.MaterializeResult[None] | dg.AssetObservation]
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


def _materialization(plan: Experiment, stage: Stage[Any], computed: int, details: Details) -> tuple[str, Metadata]:
    """What happened, as a line for the terminal and as metadata."""
    if reason := stage.why_skipped(plan):
        return f"skipped: {reason}", {"skipped": reason}
    summaries = plan.summaries(stage.step)
    counts = totals(summaries.values())
    unchanged = len(summaries) - computed
    line = f"{computed} computed, {unchanged} unchanged; {listed(counts)}".removesuffix("; ")
    return line, {"computed": computed, "unchanged": unchanged} | counts | details(plan) | _units_table(plan, stage)


def materialize(
    context: dg.AssetExecutionContext,
    settings: SettingsFile,
    stage: Stage[Any],
    details: Details = lambda plan: {},
    force: bool = False,
) -> Events:
    """`details` gives the asset's own metadata."""
    run = None
    try:
        with logging_to(context.log.log):
            run = settings.run(context)
            computed = run.materialize(stage, force)
            check_results = [check.evaluate(run.plan) for check in checks_of(stage.name)]
    except EXPECTED_ERRORS as error:
        units_table = {}
        with suppress(*EXPECTED_ERRORS):  # the fault may be that the units cannot be listed
            units_table = _units_table(run.plan, stage) if run else {}
        if units_table:  # an observation shows on the asset's own page, where a failure leaves nothing
            yield dg.AssetObservation(stage.name, "The last attempt failed.", units_table)
        raise dg.Failure(settings.explain(error), units_table, allow_retries=False) from None

    line, metadata = _materialization(run.plan, stage, computed, details)
    context.log.info(line)
    print(f"{stage.name:<12} {line}", flush=True)
    yield dg.MaterializeResult(
        metadata=metadata | {"store": dg.MetadataValue.path(run.plan.store.root)},
        check_results=check_results,
        data_version=dg.DataVersion(run.plan.data_version(stage)),
    )
