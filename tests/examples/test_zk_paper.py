"""The quick version of each experiment of the ZK paper, against the known truth."""

import importlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from click.testing import CliRunner

import eqdisc as ed

ROOT = Path(__file__).parents[2]


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("examples.zk_paper.__main__")


@pytest.fixture
def first_run(example):
    """An experiment's one quick run, and its row's published figure."""

    def run(name):
        experiment = example.quick(example.EXPERIMENTS[name])
        [row] = experiment.rows
        with ThreadPoolExecutor(1) as here:
            runs = ed.sweep(row.case, run=experiment.run, store=None, cluster=here)
        assert runs.error.isna().all(), runs.error[0]
        assert f"| {row.label} |" in example.table(experiment, runs)
        return runs.iloc[0], row.paper

    return run


def test_a_forward_solution_gives_back_its_equation(first_run):
    run, paper = first_run("forward")
    assert run.solve_error < 1e-3
    assert max(run.rmse, run.weak_rmse) < paper / 10
    assert run.all_terms == "degenerate"


@pytest.mark.parametrize("name", ["one-vortex", "conservative"])
def test_one_vortex_is_degenerate_with_or_without_the_penalty(first_run, name):
    run, _ = first_run(name)
    assert run.verdict == run.weak_verdict == "degenerate"
    assert [run.lambda0, run["lambda2 - c*lambda1"]] == pytest.approx([2, 1], abs=1e-3)


def test_the_papers_settings_give_its_wrong_numbers_and_the_verdict_withholds_them(first_run):
    run, _ = first_run("paper-settings")
    assert run.point_rmse > 0.3
    assert run.verdict == "degenerate"
    assert run["lambda2 - c*lambda1"] == pytest.approx(1, abs=0.05)


def test_a_penalised_forward_solution_is_accurate_and_keeps_its_momentum(first_run):
    run, _ = first_run("conservative-forward")
    assert run.solve_error < 1e-3
    assert run.drift < 1e-4


@pytest.mark.parametrize("name", ["two-vortices", "collision", "conservative-pair"])
def test_two_vortices_are_identified(first_run, name):
    run, _ = first_run(name)
    assert run.verdict == run.weak_verdict == "identified"
    assert run.rmse < 1e-2
    assert run.weak_rmse < 1e-6


@pytest.mark.parametrize("name", ["gaussians", "ovals", "shear1", "shear2"])
def test_a_change_of_shape_gives_the_coefficients(first_run, name):
    run, _ = first_run(name)
    assert run.weak_rmse < 1e-6
    # Too little training for a verdict, but enough to leave one vortex's RMSE of 0.4 behind.
    assert run.point_rmse < 0.2


@pytest.mark.parametrize("name", ["layers", "samples"])
def test_the_true_terms_are_ten_times_closer_than_the_papers(first_run, name):
    run, paper = first_run(name)
    assert run.rmse < paper / 10


def test_the_command_prints_and_plots_the_track(example, tmp_path):
    result = CliRunner().invoke(example.main, ["tracks", "--quick", "--store", str(tmp_path)])
    assert result.exit_code == 0, result.output
    assert "| vortex | 5.00 | 0.00 | 2.39 | 1.00 |" in result.output
    assert (tmp_path / "tracks.png").read_bytes().startswith(b"\x89PNG")
