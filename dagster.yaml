telemetry:
  enabled: false
nux:
  enabled: false

# Runs start at once, so the UI needs no daemon. The store's lock makes them take turns.
run_coordinator:
  module: dagster.core.run_coordinator
  class: DefaultRunCoordinator
