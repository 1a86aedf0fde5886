"""What Dagster loads."""

import dagster as dg

from scanpath3d.assets.assets import ASSETS
from scanpath3d.assets.resources import SettingsFile

# The assets of a run share the store's lock, and each spreads its own work over the cores, so they run in one process.
defs = dg.Definitions(assets=ASSETS, resources={"settings": SettingsFile()}, executor=dg.in_process_executor)
