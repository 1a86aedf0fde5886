"""The settings, as Dagster sees them."""

from typing import Any

import dagster as dg
from pydantic import Field

from pipeline.settings import Settings, load_settings


class SettingsFile(dg.ConfigurableResource[None]):
    file: str = Field("", description="A TOML settings file. Empty for the built-in demo.")
    overrides: dict[str, Any] = Field(
        default={}, description="Settings laid over the file's, nested as they are: {fixations: {threshold_m: 0.1}}"
    )

    def load(self) -> Settings:
        return load_settings(self.file, self.overrides)
