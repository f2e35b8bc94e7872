"""The built wheel is complete, and runs the main job outside the checkout."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder) for path in found}


def test_the_wheel_runs_the_main_job(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("eqdisc", "candidates"):
        shutil.copytree(ROOT / folder, source / folder)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(site)}
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", source)
    [wheel] = tmp_path.glob("dist/*.whl")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)
    assert files(site / "eqdisc") == files(source / "eqdisc")
    assert files(site / "eqdisc_candidates") == files(source / "candidates")

    eqdisc = (sys.executable, site / "bin" / "eqdisc")
    run(
        *eqdisc, *shlex.split("simulate --library zk_rlw --model ZK --start two-vortices -o two.h5")
    )
    run(*eqdisc, *shlex.split("identify two.h5 --library zk_rlw --steps 18 --json fit.json"))
    fit = json.loads((tmp_path / "fit.json").read_text())
    assert fit["verdict"] == "identified"
    for stage in ("weak", "pinn"):
        values = [c["value"] for c in fit["stages"][stage]["coefficients"].values()]
        assert values == pytest.approx([2, 0, 1], abs=1e-2)
