"""The nine assets. Each one's work, inputs and fingerprints are in the `stage.py` of its stage."""

import dagster as dg

from scanpath3d.assets import columns, details
from scanpath3d.assets.materialize import Events, materialize, stage_asset
from scanpath3d.assets.resources import SettingsFile
from scanpath3d.evaluation.predictions.stage import PREDICTIONS
from scanpath3d.evaluation.report.stage import EVAL_REPORT
from scanpath3d.model.stage import MODELS
from scanpath3d.pipeline.features.stage import FEATURES
from scanpath3d.pipeline.fixations.stage import FIXATIONS
from scanpath3d.pipeline.frames.stage import FRAMES
from scanpath3d.pipeline.gaze_points.stage import GAZE_POINTS
from scanpath3d.pipeline.recordings.stage import RECORDINGS
from scanpath3d.pipeline.windows.stage import WINDOWS


@stage_asset(RECORDINGS, columns.RECORDINGS)
def recordings(context: dg.AssetExecutionContext, settings: SettingsFile) -> Events:
    """Each sequence downloaded or found, validated, and with gaze aligned to the head's pose. A row is a gaze ray."""
    yield from materialize(context, settings, RECORDINGS, details.left_out)
    if left_out := settings.run(context).plan.selection.left_out:
        print(f"{'':<12} {len(left_out)} left out by the settings: `scanpath3d status` says why", flush=True)


@stage_asset(GAZE_POINTS, columns.GAZE_POINTS)
def gaze_points(context: dg.AssetExecutionContext, settings: SettingsFile) -> Events:
    """Where each gaze ray meets the world. A row is a gaze sample."""
    yield from materialize(context, settings, GAZE_POINTS)


@stage_asset(FIXATIONS, columns.FIXATIONS)
def fixations(context: dg.AssetExecutionContext, settings: SettingsFile) -> Events:
    """Consecutive gaze samples that rest on one place. A row is a fixation."""
    yield from materialize(context, settings, FIXATIONS, details.threshold)


@stage_asset(WINDOWS, columns.WINDOWS)
def windows(context: dg.AssetExecutionContext, settings: SettingsFile) -> Events:
    """Runs of observed and future fixations, by split. A row is a window."""
    yield from materialize(context, settings, WINDOWS)


@stage_asset(FRAMES, columns.FRAMES)
def frames(context: dg.AssetExecutionContext, settings: SettingsFile) -> Events:
    """The upright 224 px image at the end of each fixation, in Zarr. It is skipped if no model needs video."""
    yield from materialize(context, settings, FRAMES)


@stage_asset(FEATURES, columns.FEATURES)
def features(context: dg.AssetExecutionContext, settings: SettingsFile) -> Events:
    """DINOv2 features of each fixation's frame, in Zarr. It is skipped if no model needs video."""
    yield from materialize(context, settings, FEATURES)


@stage_asset(MODELS, columns.MODELS)
def models(context: dg.AssetExecutionContext, settings: SettingsFile) -> Events:
    """Each model with each seed: its weights, what is needed to use them, and its learning curve."""
    yield from materialize(context, settings, MODELS, details.learning_curves)


@stage_asset(PREDICTIONS, columns.PREDICTIONS)
def predictions(context: dg.AssetExecutionContext, settings: SettingsFile) -> Events:
    """Each method's forecasts for the windows of the reported split. A row is a forecast fixation."""
    yield from materialize(context, settings, PREDICTIONS)


@stage_asset(EVAL_REPORT, columns.EVAL_REPORT)
def eval_report(context: dg.AssetExecutionContext, settings: SettingsFile) -> Events:
    """The tables, figures and window browser. A row of metrics.parquet is a method in 3D or 2D; lower is better."""
    alone = len(context.job_def.asset_layer.selected_asset_keys) == 1  # then the user wants to see it made again
    yield from materialize(context, settings, EVAL_REPORT, details.results, force=alone)
    print(details.results_as_text(settings.run(context).plan), flush=True)


ASSETS = [recordings, gaze_points, fixations, windows, frames, features, models, predictions, eval_report]
