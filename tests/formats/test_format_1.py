"""What version 0.1 stored opens whole. The files in `1/` never change."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

import eqdisc as ed
from eqdisc.cli.main import main
from eqdisc.sweeps import running
from eqdisc.sweeps.store import case_key

STORED = Path(__file__).parent / "1"
FITS = {
    "identified": ("identified", {"D": 0.3}, ["D  0.3001 ± 0.0024", "fast  rejected", "0.22%"]),
    "screened": ("identified", {"c_uxx": -0.3, "c_u": 0}, ["u_t - 0.3001*u_xx", "dropped 6 of 7"]),
    "both_stages": ("identified", {"D": 0.3}, ["weak    converged", "pinn    converged"]),
    "complex": ("identified", {"a": 0.1 + 0.5j}, ["(0.100000 + 0.500000*I)*u_xx", "b = 0"]),
    "misfit": ("misfit", {}, ["87% of the known term", "The missing term may be"]),
    "degenerate": ("degenerate", {"lambda0": 2}, ["lambda2 - c*lambda1  0.9969 ± 0.0015"]),
}
"""The verdict, true coefficients, and parts of the summary."""


@pytest.fixture(autouse=True)
def copies(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def lost(old, new, where=""):
    """The places of the values in `old` that `new` lacks or changes. It may hold more."""
    if isinstance(old, dict) and isinstance(new, dict):
        keys = old.keys() - {"format"}
        return [place for key in keys for place in lost(old[key], new.get(key), f"{where}.{key}")]
    return [] if old == new else [where]


def changed(path, **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | changes))
    return path


def sweep():
    with ThreadPoolExecutor(1) as executor:
        return ed.sweep("plan.toml", seeds=[0, 1, 2], store="sweep", cluster=executor)


@pytest.mark.parametrize("name", FITS)
def test_a_fit_opens_whole(name):
    verdict, truth, phrases = FITS[name]
    fit = ed.Fit.load(f"{name}.json")
    assert lost(json.loads(Path(f"{name}.json").read_text()), fit.to_dict()) == []
    assert (fit.status, fit.verdict) == ("converged", verdict)
    assert {key: fit.values[key] for key in truth} == pytest.approx(truth, rel=5e-3)
    assert [phrase for phrase in phrases if phrase not in str(fit)] == []
    assert {c.name for c in fit.equation.coefficients} == fit.coefficients.keys() - fit.values
    assert len(fit.to_dataframe()) >= len(fit.coefficients)


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("identified", ["Error against time", "u: residual", "Along D", "Laws of slow"]),
        ("screened", ["The best set of each size"]),
        ("both_stages", ["Training error by step", "u: residual"]),
        ("degenerate", ["The valley in lambda1 and lambda2"]),
    ],
)
def test_a_fit_gives_its_report(name, figures):
    assert CliRunner().invoke(main, ["report", f"{name}.json", "-o", "page.html"]).exit_code == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert [figure for figure in figures if figure not in page] == []


def test_a_degenerate_fit_still_predicts_its_wave():
    t, x = np.linspace(0, 1.5, 16), np.linspace(-15, 18, 128)
    wave = {"t": t, "x": x, "u": 1.5 / np.cosh((x - 2 * t[:, None]) / 2) ** 2}
    fit = ed.Fit.load("degenerate.json")
    assert fit.coefficients["lambda1"].value is None
    assert ed.predict(fit, wave).checks[0].outcome == "follows"


@pytest.mark.parametrize("primary", ["weak", "pinn"])
def test_a_loaded_fit_keeps_the_stage_that_gave_its_numbers(primary):
    fit = ed.examine(ed.Fit.load(changed("both_stages.json", primary=primary)))
    assert fit.stage is fit.stages[primary]


def test_a_solution_opens_whole():
    solution = ed.Solution.load("solution.json")
    t, x = np.linspace(0, 1, 21)[:, None], np.linspace(0, 3, 31)
    np.testing.assert_allclose(solution(t=t, x=x), np.exp(-0.3 * t) * np.sin(x), 0, 2e-7)
    assert (solution.status, solution.breaks) == ("converged", [0.5])
    assert "u_t - 0.3*u_xx = 0" in str(solution)
    solution.save("again.json")
    old, new = (json.loads(Path(name).read_text()) for name in ("solution.json", "again.json"))
    assert lost(old, new) == []


def test_a_sweep_resumes_and_tabulates_in_a_later_version(monkeypatch):
    before = {path: path.read_text() for path in Path("sweep").iterdir()}
    runs = [json.loads(text) for text in before.values()]
    monkeypatch.setattr(running, "__version__", "99")
    with pytest.warns(UserWarning, match="made by eqdisc 0.1.0, and are kept"):
        table = sweep()
    assert {path: path.read_text() for path in before} == before
    assert len(list(Path("sweep").iterdir())) == len(table) == 6
    assert sorted(table.nu[table.seed < 2]) == sorted(run["result"]["nu"] for run in runs)
    assert ed.sweep_summary(table).nu_mean.tolist() == pytest.approx([0.3, 0.3], rel=0.01)
    for run in runs:
        assert ed.Fit.from_dict(run["details"]).values["nu"] == run["result"]["nu"]


def test_a_run_keeps_its_name_however_its_library_is_printed():
    library = json.loads(Path("identified.json").read_text())["library"]
    for stored in (library, library | {"text": ["u_t = D*u_xx"]}):
        assert case_key({"library": stored, "speed": 2}, None) == "7e7505378f34b30ae73c"


def test_an_archive_opens_with_its_axes():
    header = {
        "format": 1,
        "axes": ["t", "x"],
        "dims": {"u": {"x": 2, "t": 2}, "t": {"t": 2}, "x": {"x": 2}},
        "attributes": {"eqdisc_format": 1},
    }
    np.savez("a.npz", u=[[1, 2], [3, 4]], t=[0, 1], x=[5, 6], eqdisc=json.dumps(header))
    [experiment] = ed.read("a.npz")
    assert experiment.coordinates == ("t", "x")
    assert experiment.fields["u"].block().tolist() == [[1, 3], [2, 4]]


def newer():
    return pytest.raises(ed.InputError, match=r"has format 99, .* Upgrade eqdisc")


@pytest.mark.parametrize(("name", "kind"), [("identified", "Fit"), ("solution", "Solution")])
def test_a_newer_result_is_refused(name, kind):
    with newer():
        getattr(ed, kind).load(changed(f"{name}.json", format=99))


def test_a_newer_library_is_refused():
    with newer():
        ed.Library.from_dict(ed.load_library("burgers").to_dict() | {"format": 99})


def test_a_newer_run_is_refused_and_left_alone():
    path = changed(min(Path("sweep").iterdir()), format=99, result="laid out otherwise")
    with newer():
        sweep()
    assert json.loads(path.read_text())["format"] == 99


@pytest.mark.parametrize("suffix", ["h5", "nc", "zarr", "npz", "mat"])
def test_newer_data_are_refused(suffix, monkeypatch):
    monkeypatch.setattr("eqdisc.data.writing.FORMAT", 99)
    ed.write(xr.DataArray(np.eye(2, 3), {"t": [0, 1], "x": [0, 1, 2]}), f"a.{suffix}")
    with newer():
        ed.read(f"a.{suffix}")
