"""`scanpath3d run`: materialize assets through Dagster, without its logs."""

import os
from pathlib import Path
from typing import Any

import dagster as dg

from assets.definitions import ASSETS, STAGES
from assets.resources import SettingsFile
from evaluation.plan import Experiment
from pipeline.errors import UserError
from pipeline.settings import load_settings


def _selected(selection: str) -> dg.AssetSelection:
    try:
        keys = {
            key for part in selection.split(",") for key in dg.AssetSelection.from_string(part.strip()).resolve(ASSETS)
        }
    except dg.DagsterError:
        keys = set()
    if not keys:
        raise UserError(
            f"--select {selection} names no asset. They are {', '.join(STAGES)}; '*windows' adds all before it."
        )
    return dg.AssetSelection.assets(*keys)


def run(file: str | Path | None = None, select: str = "*eval_report", overrides: dict[str, Any] | None = None) -> None:
    """Raises `UserError` if a stage fails. With `DAGSTER_HOME` set, the run also shows in Dagster's UI."""
    resource = SettingsFile(file=str(Path(file).resolve()) if file else "", overrides=overrides or {})
    plan, selection = Experiment(load_settings(file, overrides)), _selected(select)
    plan.specs  # noqa: B018 - a mistyped source or model is reported before any work, and before a store is made
    with plan.store.locked():
        result = dg.materialize(
            ASSETS,
            selection=selection,
            resources={"settings": resource},
            run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            instance=dg.DagsterInstance.get() if os.environ.get("DAGSTER_HOME") else None,
            raise_on_error=False,
        )
    if not result.success:
        causes = []
        for failure in (event.step_failure_data for event in result.get_step_failure_events()):
            stated = failure.user_failure_data and failure.user_failure_data.description
            causes.append(stated or str(failure.error))
        raise UserError("\n".join(causes) or "The run was stopped. Run it again to go on.")
