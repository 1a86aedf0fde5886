"""`scanpath3d run`: materialize assets through Dagster, without its logs."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import dagster as dg

from scanpath3d.assets.assets import ASSETS
from scanpath3d.assets.resources import CommandSettings
from scanpath3d.evaluation.chain import STAGES
from scanpath3d.pipeline.engine.log import logging_to_terminal
from scanpath3d.pipeline.errors import UserError


def _selected(selection: str) -> dg.AssetSelection:
    keys: set[dg.AssetKey] = set()
    try:
        for part in selection.split(","):
            keys |= dg.AssetSelection.from_string(part.strip()).resolve(ASSETS)
    except dg.DagsterError:
        keys = set()
    if not keys:
        raise UserError(
            f"--select {selection} names no asset. They are {', '.join(STAGES)}; '*windows' adds all before it."
        )
    return dg.AssetSelection.assets(*keys)


def _why_failed(result: dg.ExecuteInProcessResult) -> str:
    checks = result.get_asset_check_evaluations()
    causes = [check.description for check in checks if not check.passed and check.severity.name == "ERROR"]
    if not causes:  # a failed check fails its step too
        for event in result.get_step_failure_events():
            failure = event.step_failure_data
            stated = failure.user_failure_data and failure.user_failure_data.description
            causes.append(stated or str(failure.error))
    return "\n".join(dict.fromkeys(filter(None, causes))) or "The run was stopped. Run it again to go on."


def run(
    file: str | Path | None = None,
    select: str = "*eval_report",
    overrides: dict[str, Any] | None = None,
    redo: Sequence[str] = (),
) -> None:
    """Bring the selected assets of a settings file up to date; without a file, those of the demo.

    `overrides` are laid over the file, nested as it is. `redo` names sequences or models to do again. A failure raises
    an error that names its cause. With `DAGSTER_HOME` set, the run also shows in Dagster's UI.
    """
    resource = CommandSettings(
        file=str(Path(file).resolve()) if file else "", overrides=overrides or {}, redo=list(redo)
    )
    with logging_to_terminal():
        result = dg.materialize(
            ASSETS,
            selection=_selected(select),
            resources={"settings": resource},
            run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            instance=dg.DagsterInstance.get() if os.environ.get("DAGSTER_HOME") else None,
            raise_on_error=False,
        )
    if not result.success:
        raise UserError(_why_failed(result))
