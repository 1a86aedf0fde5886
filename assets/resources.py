"""The settings, as Dagster sees them."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, ClassVar

import dagster as dg
import yaml
from pydantic import Field, PrivateAttr

from scanpath3d.evaluation.chain import open_run
from scanpath3d.evaluation.experiment import Experiment
from scanpath3d.pipeline.engine.readiness import NotReady
from scanpath3d.pipeline.engine.runner import Run
from scanpath3d.pipeline.errors import message_of
from scanpath3d.pipeline.settings import load_settings, merge


def _nested(key: str, value: object) -> dict[str, Any]:
    first, _, rest = key.partition(".")
    return {first: _nested(rest, value) if rest else value}


def _overrides_for(made_with: Mapping[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """`overrides`, with the dotted keys of `made_with` set back. Only one of the two threshold keys may be given."""
    for key, value in made_with.items():
        overrides = merge(overrides, _nested(key, value))
    fixations = dict(overrides.get("fixations", {}))
    if fixations.keys() >= {"threshold_m", "mean_duration_s"}:
        del fixations["threshold_m" if fixations["mean_duration_s"] else "mean_duration_s"]
        return overrides | {"fixations": fixations}
    return overrides


class SettingsFile(dg.ConfigurableResource[None]):
    """The settings are read, and the store is locked, once for all the assets of a run."""

    file: str | None = Field(
        default=None,
        description="A TOML settings file. By default SCANPATH3D_SETTINGS, or else the demo.",
    )
    overrides: dict[str, Any] = Field(
        default={}, description="Settings laid over the file's, nested as they are: {fixations: {threshold_m: 0.1}}"
    )
    redo: list[str] = Field(default=[], description="Sequences or models to do again in the selected assets.")

    overrides_origin: ClassVar[str] = "The launchpad's overrides"
    _held: ExitStack = PrivateAttr(default_factory=ExitStack)
    _run: Run[Experiment] | None = PrivateAttr(None)

    def run(self, context: dg.AssetExecutionContext) -> Run[Experiment]:
        if self._run is None:
            file = os.environ.get("SCANPATH3D_SETTINGS") if self.file is None else self.file
            settings = load_settings(file, self.overrides, self.overrides_origin)
            selected = [key.path[-1] for key in context.job_def.asset_layer.selected_asset_keys]
            self._run = self._held.enter_context(open_run(settings, selected, self.redo))
        return self._run

    def teardown_after_execution(self, context: dg.InitResourceContext) -> None:
        self._run = None
        self._held.close()

    def explain(self, error: Exception) -> str:
        """The error, with the way on in Dagster's UI."""
        if not isinstance(error, NotReady):
            return message_of(error)
        remake = f'materialize the selection +key:"{error.target}"'
        if not error.made_with:
            return f"{error}\nIn Dagster's UI, {remake}."
        overrides = _overrides_for(error.made_with, self.overrides)
        config = yaml.safe_dump({"resources": {"settings": {"config": {"overrides": overrides}}}})
        return (
            f"{error.reason}\nTo go on from what is there, choose Open launchpad in the menu of the Materialize "
            f"button, and paste:\n\n{config}\nTo replace it under this run's settings, {remake}."
        )


class CommandSettings(SettingsFile):
    """For `scanpath3d run` and `scanpath3d.run`, which have no launchpad."""

    overrides_origin: ClassVar[str] = "overrides"

    def explain(self, error: Exception) -> str:
        return message_of(error)
