"""The package as users install and import it."""

import ast
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import scanpath3d
from tests.helpers import ROOT, TINY_MODEL, table_study

LAYERS = ["pipeline", "model", "evaluation", "assets"]  # each imports only those before it


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield node.module
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def loaded_by(statement, libraries):
    code = f"import sys; {statement}; print(*sorted({set(libraries)!r} & set(sys.modules)))"
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_importing_the_package_or_its_definitions_loads_no_heavy_library():
    assert loaded_by("import scanpath3d", ["torch", "dagster", "numpy"]) == []
    assert loaded_by("import scanpath3d.assets.status", ["dagster", "numpy"]) == []
    assert loaded_by("import scanpath3d.assets.definitions", ["torch", "transformers", "pandas"]) == []


def test_every_public_name_exists():
    assert [getattr(scanpath3d, name).__name__ for name in scanpath3d.__all__] == scanpath3d.__all__


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_point_one_way(layer):
    forbidden = ("dagster", *(f"scanpath3d.{later}" for later in LAYERS[LAYERS.index(layer) + 1 :]))
    files = list((ROOT / layer).rglob("*.py"))
    assert files and [(f, name) for f in files for name in imports_of(f) if name.startswith(forbidden)] == []


def test_the_engine_imports_no_stage():
    names = {name for file in ROOT.glob("pipeline/engine/*.py") for name in imports_of(file)}
    assert {name.split(".")[2] for name in names if name.startswith("scanpath3d")} == {"engine", "errors", "settings"}


def pip(*words):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, words)], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["editable", "wheel", "git"])
def test_it_runs_outside_the_checkout_beside_a_user_s_modules_of_the_same_names(tmp_path, how):
    site, work = tmp_path / "site", tmp_path / "work"
    if how == "wheel":
        pip("wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        pip("install", "--no-deps", "--target", site, *tmp_path.glob("*.whl"))
    elif how == "git":
        if not (ROOT / ".git").exists():
            pytest.skip("this copy has no git history")
        pip("install", "--no-deps", "--target", site, f"git+{ROOT.as_uri()}")
    else:
        site = ROOT / "src"
    table_study(work, train=TINY_MODEL)
    for name in LAYERS:
        (work / f"{name}.py").write_text("MINE = True\n")
    (work / "script.py").write_text(
        "import assets, model, pipeline, scanpath3d\n"
        "from scanpath3d import *\n"
        f"assert assets.MINE and model.MINE and pipeline.MINE and scanpath3d.__file__.startswith({str(site)!r})\n"
        "run('settings.toml')\n"
        "assert len(WindowDataset('settings.toml', 'test'))\n"
        "assert len(predict('store/models/tiny', 'tables/person0.csv').forecasts)\n"
        "assert len(predict('pretrained', 'tables/person0.csv').forecasts)\n"
    )
    # With -S, Python reads no .pth file, so the checkout cannot stand in for a file that the installation lacks.
    libraries = [sysconfig.get_path("stdlib"), str(site), sysconfig.get_path("purelib")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(libraries)}
    environment |= {"SCANPATH3D_SETTINGS": "settings.toml", "DAGSTER_MODULE_NAME": "scanpath3d.assets.definitions"}
    for words in (
        ["script.py"],
        ["-m", "scanpath3d", "status"],
        ["-m", "scanpath3d", "export", "store/models/tiny"],
        [Path(sys.executable).with_name("dagster"), "asset", "materialize", "--select", "eval_report"],
    ):
        subprocess.run([sys.executable, "-S", *words], cwd=work, env=environment, check=True)
    assert (work / "store/report/index.html").exists() and (work / "tiny.onnx").exists()
    assert how == "editable" or not any((site / name).exists() for name in LAYERS)
