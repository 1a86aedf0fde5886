"""`record.json`: what made a report."""

from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import PurePath
from typing import Any

from scanpath3d.evaluation.report.results import Results
from scanpath3d.pipeline.engine.store import FORMAT_VERSION
from scanpath3d.pipeline.features.stage import FEATURES
from scanpath3d.pipeline.recordings.splits import SPLITS
from scanpath3d.pipeline.windows.load import rule_of
from scanpath3d.pipeline.windows.stage import windows_summary

_LIBRARIES = ("scanpath3d", "torch", "transformers", "numpy", "scipy", "projectaria-tools", "dagster")


def _without_folders(value: Any) -> Any:
    """Reports get passed around, so they name files but not where the user keeps them."""
    if isinstance(value, dict):
        return {key: _without_folders(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_folders(item) for item in value]
    if isinstance(value, str) and PurePath(value).is_absolute():
        return PurePath(value).name
    return value


def make_record(results: Results, report_id: str) -> dict[str, Any]:
    plan = results.plan
    windows = windows_summary(plan)
    rule = rule_of(plan)
    features = plan.summaries(FEATURES.step).values()
    settings = plan.settings.model_dump(mode="json", exclude={"compute", "download"})
    settings["compute"] = {"precision": plan.settings.compute.precision}
    record = {
        "id": report_id,
        "made": datetime.now(UTC).isoformat(timespec="seconds"),
        "data": results.data,
        "ranked_by": results.scoring.ranking.name,
        "windows": {split: windows.counts()[split] for split in SPLITS},
        "windows_without_frames": windows.without_frames,
        "threshold_m": rule.threshold_m,
        "rate_hz": rule.rate_hz,
        "fixation_rule": asdict(rule),
        "feature_precisions": sorted({precision for summary in features for precision in summary.precisions}),
        "left_out": plan.left_out,
        "kept_apart": plan.kept_apart,
        "split": {split: plan.in_split(split) for split in SPLITS},
        "settings": _without_folders(settings),
        "models": _without_folders({name: spec.model_dump(mode="json") for name, spec in plan.all_specs.items()}),
        "versions": {name: version(name) for name in _LIBRARIES} | {"store format": FORMAT_VERSION},
    }
    if plan.pools_folds:
        record["folds"] = [{split: fold.in_split(split) for split in SPLITS} for fold in plan.folds]
    return record
