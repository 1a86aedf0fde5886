"""What the assets tell Dagster, checked through Dagster itself."""

import re
import threading

import dagster as dg
import pandas as pd
import pytest
import yaml
import zarr
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from scanpath3d.assets import materialize as materializing
from scanpath3d.assets.assets import ASSETS as DEFINED
from scanpath3d.assets.cli import main
from scanpath3d.assets.definitions import defs
from scanpath3d.pipeline.engine import identities
from tests.helpers import (
    ASSETS,
    NAMES,
    ROOT,
    TINY_MODEL,
    TO_WINDOWS,
    build,
    plan_of,
    stamps,
    table_study,
    wait_for,
    write_settings,
)

NEW_THRESHOLD = {"overrides": {"fixations": {"threshold_m": 0.08}}}


@pytest.fixture
def instance():
    """On disk: Dagster's in-memory database refuses one thread while another writes."""
    with dg.instance_for_test(set_dagster_home=False) as made:
        yield made


@pytest.fixture
def launch(instance, monkeypatch):
    """Launches the definitions' own job as the UI does: `config` is what the launchpad holds for the resource."""

    def launched(file, assets, config=None):
        monkeypatch.setenv("SCANPATH3D_SETTINGS", str(file))
        return defs.resolve_implicit_global_asset_job_def().execute_in_process(
            run_config={"resources": {"settings": {"config": config}}} if config else None,
            asset_selection=[dg.AssetKey(name) for name in assets],
            instance=instance,
            raise_on_error=False,
        )

    return launched


def metadata(result, asset):
    return result.asset_materializations_for_node(asset)[0].metadata


def failure(result):
    return result.get_step_failure_events()[0].step_failure_data.user_failure_data


def rows(table):
    return {record.data["unit"]: record.data for record in table.records}


def unsynced(instance):
    resolver = CachingStaleStatusResolver(instance, defs.resolve_asset_graph(), LoadingContextForTest(instance))
    return [name for name in ASSETS if resolver.get_status(dg.AssetKey(name)).name == "STALE"]


def test_the_manual_s_launchpad_yaml_runs_the_user_s_data(tmp_path, launch):
    pasted = yaml.safe_load(re.search(r"```yaml\n(.*?)```", (ROOT / "docs/pipeline.md").read_text(), re.DOTALL)[1])
    result = launch(table_study(tmp_path), TO_WINDOWS[:3], pasted["resources"]["settings"]["config"])
    assert sorted(rows(metadata(result, "recordings")["units"])) == [f"person{number}" for number in range(4)]
    assert metadata(result, "fixations")["threshold_m"].value == 0.08


@pytest.mark.slow
def test_exactly_what_is_out_of_date_is_marked(tmp_path, launch, instance):
    file = table_study(tmp_path)
    assert launch(file, ASSETS).success and unsynced(instance) == []
    assert launch(file, ["recordings"]).success and unsynced(instance) == []
    assert launch(file, TO_WINDOWS, NEW_THRESHOLD).success
    assert unsynced(instance) == ["frames", "features", "models", "predictions", "eval_report"]


def test_after_an_override_the_message_names_the_setting_and_gives_yaml_that_works(tmp_path, launch):
    file = table_study(tmp_path)
    launch(file, TO_WINDOWS[:3], NEW_THRESHOLD)
    message = failure(launch(file, ["windows"])).description
    assert "fixations.threshold_m = 0.08, and this run has 0.05" in message and '+key:"windows"' in message
    pasted = yaml.safe_load(message.split("\n\n")[1])
    assert launch(file, ["windows"], pasted["resources"]["settings"]["config"]).success


def test_a_second_run_waits_for_all_of_the_first_and_says_so(tmp_path, launch, instance, monkeypatch):
    file, results = table_study(tmp_path), []
    second = threading.Thread(target=lambda: results.append(launch(file, TO_WINDOWS, NEW_THRESHOLD)))
    checks_of = materializing.checks_of

    def second_says_it_waits():
        return any("Waiting for it" in entry.user_message for entry in instance.all_logs(instance.get_runs()[0].run_id))

    def between_two_stages(asset):
        if asset == "fixations" and second.ident is None:
            second.start()
            wait_for(lambda: len(instance.get_runs()) == 2 and second_says_it_waits())
        return checks_of(asset)

    monkeypatch.setattr(materializing, "checks_of", between_two_stages)
    first = launch(file, TO_WINDOWS)
    second.join()
    assert first.success and results[0].success


def test_each_unit_is_listed_with_its_state_after_a_failure_too(tmp_path, launch, instance):
    file = table_study(tmp_path)
    (tmp_path / "tables/person1.csv").write_text("nonsense")
    result = launch(file, ["recordings"])
    observed = instance.fetch_observations(dg.AssetKey("recordings"), 1).records[0].asset_observation.metadata
    for units in (rows(failure(result).metadata["units"]), rows(observed["units"])):
        assert units["person1"]["state"] == "failed" and "person1.csv" in units["person1"]["cause"]
        assert (units["person0"]["state"], units["person0"]["counts"]) == ("done", "240 samples")


def test_one_unit_is_redone_from_the_launchpad_and_the_command(tmp_path, launch, capsys):
    file = table_study(tmp_path)
    build(file, TO_WINDOWS)
    before = stamps(tmp_path / "store/gaze_points")
    assert metadata(launch(file, ["gaze_points"], {"redo": ["person2"]}), "gaze_points")["computed"].value == 1
    assert main(["run", str(file), "--select", "gaze_points", "--redo", "person0"]) == 0
    changed = [path.stem for path, stamp in stamps(tmp_path / "store/gaze_points").items() if before[path] != stamp]
    assert sorted(changed) == ["person0", "person2"]
    assert main(["run", str(file), "--redo", "nobody"]) == 1
    assert "nobody is no sequence or method" in capsys.readouterr().err


@pytest.mark.slow
def test_each_epoch_is_in_the_run_s_log_and_the_curve_is_on_the_asset(tmp_path, launch, instance):
    result = launch(table_study(tmp_path, train=TINY_MODEL | {"epochs": 7}), ASSETS[:7])
    logged = "\n".join(entry.user_message for entry in instance.all_logs(result.run_id))
    assert re.findall(r"epoch (\d) of 7", logged) == list("1234567")
    curve = pd.read_csv(tmp_path / "store/models/tiny/curve.csv")
    shown = metadata(result, "models")["curve of tiny.seed0"].md_str
    assert all(f"{error:.3f}" in shown for error in curve["val_euc"])


def test_a_curve_may_start_with_the_first_weights(tmp_path, launch):
    train = {"models": ["horizon"], "epochs": 1, "variants": {"horizon": {"width": 8, "blocks": 1}}}
    result = launch(table_study(tmp_path, train=train), ASSETS[:7])
    error = pd.read_csv(tmp_path / "store/models/horizon/curve.csv")["val_angle_deg"][0]
    assert re.search(rf"\| +0 \| +\| +{error:.3f} \|", metadata(result, "models")["curve of horizon.seed0"].md_str)


def test_each_fold_has_its_own_curve(tmp_path, launch):
    result = launch(table_study(tmp_path, 6, split={"folds": 2}, train=TINY_MODEL), ASSETS[:7])
    curves = {key: value.md_str for key, value in metadata(result, "models").items() if key.startswith("curve")}
    assert list(curves) == ["curve of tiny.seed0 in fold1", "curve of tiny.seed0 in fold2"]
    assert len(set(curves.values())) == 2


def test_thresholds_counts_the_first_fold_of_a_cross_validation(tmp_path, capsys):
    file = table_study(tmp_path, 6, split={"folds": 2})
    build(file, TO_WINDOWS)
    assert main(["thresholds", str(file), "--at", "0.05"]) == 0
    _, _, train, test, _ = capsys.readouterr().out.splitlines()[1].split()
    splits = pd.read_parquet(tmp_path / "store/folds/1/windows.parquet")["split"]
    assert (int(train), int(test)) == ((splits == "train").sum(), (splits == "test").sum())


def test_frames_follow_the_settings_and_not_the_selection(adt, tmp_path, launch):
    file = write_settings(tmp_path, source={"path": adt, "sequences": NAMES[:1]}, train={"models": []})
    assets = [*TO_WINDOWS[:3], "frames"]
    result = launch(file, [*assets, "features"])
    for asset in ("frames", "features"):
        assert "no model needs video" in metadata(result, asset)["skipped"].value
        assert "computed" not in metadata(result, asset)
    assert metadata(launch(file, assets, {"overrides": {"features": {"always": True}}}), "frames")["frames"].value > 20


def test_the_declared_columns_are_the_stored_ones(paper_run, launch):
    store = plan_of(paper_run).store
    stored = {
        "recordings": pd.read_parquet(store.recording(NAMES[0]) / "samples.parquet"),
        "gaze_points": pd.read_parquet(store.gaze_points(NAMES[0])),
        "fixations": pd.read_parquet(store.fixations(NAMES[0])),
        "windows": pd.read_parquet(store.windows()),
        "frames": zarr.open_group(store.frames(NAMES[0]), mode="r").array_keys(),
        "features": zarr.open_group(store.features(NAMES[0]), mode="r").array_keys(),
        "models": pd.read_csv(store.model("paper") / "curve.csv"),
        "predictions": pd.read_parquet(store.predictions("paper")),
        "eval_report": pd.read_parquet(store.report() / "metrics.parquet"),
    }
    for asset in DEFINED:
        columns = asset.metadata_by_key[asset.key]["dagster/column_schema"].columns
        declared, found = {column.name for column in columns}, set(stored[asset.key.path[-1]])
        assert all(column.description for column in columns)
        assert declared <= found if asset.key.path == ["eval_report"] else declared == found
    results = metadata(launch(paper_run, ["predictions", "eval_report"]), "eval_report")["results"].md_str
    assert re.search(r"in metres, over \d+ test windows", results)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"fixations": {"threshold_m": -1}}, r"^The launchpad's overrides: fixations\.threshold_m: .*greater than 0"),
        ({"train": {"models": ["papre"]}}, "no model papre"),
        ({"source": {"exclude": ["persn1"]}}, r"source\.exclude: nothing .* matches 'persn1'"),
    ],
)
def test_a_bad_value_fails_at_the_start(tmp_path, launch, overrides, message):
    result = launch(table_study(tmp_path), ["recordings"], {"overrides": overrides})
    assert re.search(message, failure(result).description)
    assert not (tmp_path / "store").exists()


def test_a_bad_file_is_blamed_though_there_are_overrides(tmp_path, launch):
    file = table_study(tmp_path, windows={"observed": 0})
    assert failure(launch(file, ["recordings"], NEW_THRESHOLD)).description.startswith(f"{file}: windows.observed")


@pytest.mark.parametrize(
    ("in_file", "overridden"),
    [({"mean_duration_s": 0.15}, {"threshold_m": 0.08}), ({"threshold_m": 0.08}, {"mean_duration_s": 0.15})],
)
def test_the_yaml_works_after_an_override_of_one_threshold_key_by_the_other(tmp_path, launch, in_file, overridden):
    file = table_study(tmp_path, fixations=in_file)
    build(file, TO_WINDOWS[:3], fixations=overridden)
    pasted = yaml.safe_load(failure(launch(file, ["windows"])).description.split("\n\n")[1])
    assert launch(file, ["windows"], pasted["resources"]["settings"]["config"]).success


@pytest.mark.parametrize(
    ("error", "message"),
    [(PermissionError(13, "Permission denied", "a.csv"), "Permission denied: 'a.csv'"), (MemoryError(), "memory")],
)
def test_a_fault_of_the_machine_outside_a_worker_gives_no_traceback(tmp_path, monkeypatch, capsys, error, message):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(identities, "_hash", fail)
    assert main(["run", str(table_study(tmp_path))]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
