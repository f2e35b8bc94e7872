import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from enum import Enum
from functools import partial

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import eqdisc as ed
from eqdisc.cli.main import main


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def drawing(scale=1):
    """A local function travels to the workers by value, so they need not import this file."""

    def draw(case, seed):
        with open(case["log"], "a") as log:
            log.write(f"{case['mean']},{seed}\n")
        if case["mean"] == "die":
            os._exit(3)
        return {"y": case["mean"] + scale * np.random.default_rng(seed).normal(), "rmse": seed}

    return draw


def calls(log):
    lines = log.read_text().split()
    log.write_text("")
    return sorted(lines)


def test_runs_are_kept_and_only_changes_rerun(tmp_path):
    log = tmp_path / "log"
    sweep = partial(ed.sweep, {"log": log}, seeds=[3, 4], workers=1)
    first = sweep({"mean": [0, 10]}, run=drawing())
    draws = [np.random.default_rng(seed).normal() for seed in (3, 4)]
    assert first.y.tolist() == [mean + draw for mean in (0, 10) for draw in draws]
    assert len(calls(log)) == 4
    summary = ed.sweep_summary(first)
    assert summary.y_mean[1] == pytest.approx(10 + np.mean(draws))
    assert summary.y_std[1] == pytest.approx(np.std(draws, ddof=1))
    assert summary.rmse[0] == pytest.approx(12.5**0.5)

    pd.testing.assert_frame_equal(sweep({"mean": [0, 10]}, run=drawing()), first)
    assert calls(log) == []
    stored = sorted((tmp_path / "eqdisc-runs").glob("*.json"))
    assert json.loads(stored[0].read_text())["format"] == 1
    stored[0].write_text('{"format": 1, "res')
    sweep({"mean": [0, 10, 20]}, run=drawing())
    assert len(calls(log)) == 3
    assert sweep({"mean": [0]}, run=drawing(2)).y[0] == 2 * draws[0]


def test_a_failure_or_a_dead_worker_costs_only_its_own_run(tmp_path):
    means = [1, "die", "text", 2]
    table = ed.sweep({"log": tmp_path / "log"}, {"mean": means}, run=drawing(0), workers=2)
    assert table.status.tolist() == ["done", "failed", "failed", "done"]
    assert table.y.dropna().tolist() == [1, 2]
    assert "worker was lost" in table.error[1] and "TypeError" in table.error[2]
    assert ed.sweep_summary(table).failed.tolist() == [0, 1, 1, 0]


def test_workers_use_one_thread(monkeypatch):
    def threads(case, seed):
        from threadpoolctl import threadpool_info

        return max(
            int(os.environ["OMP_NUM_THREADS"]), *(p["num_threads"] for p in threadpool_info())
        )

    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    assert ed.sweep({}, run=threads, store=None).value[0] == 1


SCRIPT = """
import os, sys, time
import eqdisc as ed

def run(case, seed):
    while seed > 1 and os.path.exists("hold"):
        time.sleep(0.05)
    process = "first" if os.path.exists("hold") else "later"
    return {"value": case["a"] / (seed + 3), "process": process}

ed.sweep({"a": 1}, seeds=4, run=run, workers=1).to_json("table.json", double_precision=15)
"""


def test_a_killed_sweep_resumes(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "hold").touch()
    with subprocess.Popen([sys.executable, "script.py"], stderr=subprocess.DEVNULL) as process:
        while len(list(tmp_path.glob("eqdisc-runs/*.json"))) < 2 and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGKILL)
    (tmp_path / "hold").unlink()
    subprocess.run([sys.executable, "script.py"], check=True)
    table = pd.read_json("table.json")
    assert table.value.tolist() == pytest.approx([1 / 3, 1 / 4, 1 / 5, 1 / 6], rel=1e-14)
    assert table.process.tolist() == ["first", "first", "later", "later"]


PLAN = """
seeds = 2

[case]
library = "kdv_bbm"
model = "KdV"
method = "weak"
domain = { t = [0, 3] }
points = { t = 61 }

[[cases]]
start = "gaussian"
parameters.amplitude = 1
noise = 0.01

[[cases]]
speed = 2

[[cases]]
data = "missing.h5"
"""


def test_a_plan_is_fitted_alike_on_processes_and_on_dask(tmp_path):
    distributed = pytest.importorskip("distributed")
    (tmp_path / "plan.toml").write_text(PLAN)
    result = CliRunner().invoke(main, ["sweep", "plan.toml", "--workers", "1", "-o", "runs.csv"])
    assert result.exit_code == 1 and "2 of 6 runs failed" in result.stderr
    assert "lambda0_mean" in result.stdout and "missing.h5" in result.stderr

    local = ed.sweep("plan.toml", store="plan-runs")
    assert local.verdict[:4].tolist() == 2 * ["identified"] + 2 * ["degenerate"]
    errors = local[["lambda0", "lambda1", "lambda2"]].values[0] - [2, 0, 1]
    assert local.rmse[0] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert 0 < local.rmse[0] < 0.02 and local.rmse[0] != local.rmse[1]
    assert local[["lambda1", "rmse"]][2:].isna().all(axis=None)
    assert (tmp_path / "runs.csv").read_text() == local.to_csv(index=False)

    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options, dashboard_address="127.0.0.1:0") as cluster:
        remote = ed.sweep("plan.toml", store=None, cluster=cluster.scheduler_address)
    pd.testing.assert_frame_equal(remote, local, check_exact=True)


def test_the_table_of_runs_holds_no_formula_and_spares_the_plan(tmp_path):
    plan = '[case]\nname = "=1+1"\nlibrary = "burgers"\ndata = "missing.h5"'
    (tmp_path / "plan.toml").write_text(plan)
    CliRunner().invoke(main, ["sweep", "plan.toml", "-o", "runs.csv"])
    assert pd.read_csv("runs.csv").name.tolist() == ["'=1+1"]
    assert CliRunner().invoke(main, ["sweep", "plan.toml", "-o", "plan.toml"]).exit_code == 2
    assert (tmp_path / "plan.toml").read_text() == plan


def test_a_complex_equation_is_simulated_and_fitted():
    case = {"library": "I*u_t + a*u_xx + b*abs(u)^2*u", "truth": {"a": 0.5, "b": 1}}
    case |= {"start": "0.5*exp(-x^2/4)", "noise": 1e-3, "method": "weak"}
    with ThreadPoolExecutor(1) as executor:
        (run,) = ed.sweep(case, cluster=executor).itertuples()
    assert run.rmse == pytest.approx(
        np.linalg.norm([run.a - 0.5, run.a_imag, run.b - 1, run.b_imag]) / 2**0.5
    )
    assert 0 < run.rmse < 2e-3


def test_a_changed_file_is_read_again():
    library = ed.load_library("burgers").fix({"a": 1})
    case = {"library": library, "data": "run.npz", "method": "weak", "window": {"t": (0, 4)}}
    for nu in (0.3, 0.5):
        ed.write(ed.simulate(library.subs({"nu": nu}), "gaussian"), "run.npz")
        with ThreadPoolExecutor(1) as executor:
            assert ed.sweep(case, cluster=executor).nu[0] == pytest.approx(nu, rel=1e-5)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[case", "not valid TOML"),
        ('library = "kp"', "under [case]"),
        ('[case]\nlibrary = "kp"', "one of data, start and speed"),
        ('[case]\nlibrary = "kp"\nspeed = 1\nnoize = 1', "Did you mean noise?"),
        ("[grid]\nnoise = 0.1", "must be a list"),
        ("seeds = 0", "seeds is a count"),
        ("seeds = 100000000000", "the limit is"),
    ],
)
def test_a_mistyped_plan_is_refused_before_any_run(tmp_path, text, words):
    (tmp_path / "plan.toml").write_text(text)
    result = CliRunner().invoke(main, ["sweep", "plan.toml"])
    assert result.exit_code == 2 and words in result.stderr
    assert not (tmp_path / "plan-runs").exists()


def test_a_change_in_a_class_or_an_object_of_the_module_reruns():
    class Base:
        gain = 1

    class Model(Base):
        def value(self):
            return self.gain * self.size

    model, mode = Model(), Enum("Mode", list("abcdefghijklmnop"), module=__name__).a
    model.size = 1

    def value():
        with ThreadPoolExecutor(1) as pool:
            return ed.sweep({}, run=lambda *_: mode.value * model.value(), cluster=pool).value[0]

    assert value() == 1
    Base.gain = 2
    assert value() == 2
    model.size = 3
    assert value() == 6
