"""The settings, as Dagster sees them."""

from typing import Any

import dagster as dg
from pydantic import Field, PrivateAttr

from pipeline.roster import Roster
from pipeline.settings import load_settings


class SettingsFile(dg.ConfigurableResource[None]):
    file: str = Field("", description="A TOML settings file. Empty for the built-in demo.")
    overrides: dict[str, Any] = Field(
        default={}, description="Settings laid over the file's, nested as they are: {fixations: {threshold_m: 0.1}}"
    )
    _roster: Roster | None = PrivateAttr(None)

    def roster(self) -> Roster:
        """With the settings. Both are read once in a run, so a file that is edited meanwhile does not split it."""
        self._roster = self._roster or Roster(load_settings(self.file, self.overrides))
        return self._roster
