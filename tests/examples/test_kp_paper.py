"""The quick version of the KP paper's example."""

import importlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner

import eqdisc as ed


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return importlib.import_module("examples.kp_paper")


def test_one_soliton_is_solved_and_leaves_its_equation_open(example, tmp_path, monkeypatch):
    with ThreadPoolExecutor(1) as here:
        monkeypatch.setattr(ed, "sweep", partial(ed.sweep, cluster=here), raising=False)
        result = CliRunner().invoke(example.main, ["soliton", "--quick", "--store", str(tmp_path)])
    assert result.exit_code == 0, result.output
    forward, inverse = (
        row.split(" | ") for row in result.output.splitlines() if "| soliton" in row
    )
    assert float(forward[2]) < 5.7e-4
    assert forward[5] == "converged"
    assert inverse[1:] == ["degenerate", "open along (6, 1, -2.25) |"]
    assert (tmp_path / "soliton-0.png").stat().st_size > 10_000


@pytest.mark.parametrize("name", ["two-solitons", "breather", "lump", "rogue"])
def test_the_other_solutions_determine_it(example, name):
    row = example.inverse({"name": name, "method": "weak"}, seed=0)
    assert row["verdict"] == "identified"
    assert float(row["found"].removeprefix("RMSE")) < 1e-2
