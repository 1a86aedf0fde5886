# Source this from the repository's root to use `scanpath3d` and Dagster's own commands in this shell.
. .venv/bin/activate
export DAGSTER_HOME="$PWD/.dagster"
export DAGSTER_MODULE_NAME=scanpath3d.assets.definitions
export DAGSTER_CLI_DEV_USE_LEGACY_CODE_SERVER_BEHAVIOR=1  # or `dagster dev` hangs while the line above is in force
mkdir -p "$DAGSTER_HOME"
cp dagster.yaml "$DAGSTER_HOME/"
