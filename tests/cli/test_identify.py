"""`eqdisc identify`: its JSON, its exit statuses and its messages."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner
from scipy.io import savemat

import eqdisc as ed
from eqdisc.cli.main import main

t, x = np.linspace(0, 3, 41), np.linspace(-15, 20, 128)
SOLITON = {"t": t, "x": x, "u": 1.5 / np.cosh((x - 2 * t[:, None]) / 2) ** 2}
"""Solves u_t + u_x + 2*u*u_x + u_xxx = 0, and travels at the speed 2."""
KDV = "--equation 'u_t + u_x + a*u*u_x + b*u_xxx'"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("wave.npz", **SOLITON)


def identify(arguments):
    words = ["identify", *shlex.split(arguments), "--method", "weak", "--json", "fit.json"]
    return CliRunner().invoke(main, words, catch_exceptions=False)


def saved(arguments, status=0):
    assert identify(arguments).exit_code == status
    return json.loads(Path("fit.json").read_text())


def refusal(arguments):
    result = identify(arguments)
    assert (result.exit_code, result.stdout, Path("fit.json").exists()) == (2, "", False)
    [message] = result.stderr.splitlines()
    return message


def near(value):
    return pytest.approx(value, abs=1e-5)


def test_the_json_of_a_degenerate_fit():
    fit = saved("wave.npz --library kdv_bbm --seed 3")
    top = {"format": 1, "status": "converged", "verdict": "degenerate", "primary": "weak"}
    assert top.items() <= fit.items()
    assert fit["coefficients"] == {
        "lambda0": {"term": "u*u_x", "value": near(2), "stderr": near(0)},
        "lambda1": {"term": "u_xxt", "value": None, "stderr": None},
        "lambda2": {"term": "u_xxx", "value": None, "stderr": None},
    }
    [combination], [direction] = fit["combinations"], fit["open_directions"]
    assert combination == {
        "text": "lambda2 - c*lambda1",
        "weights": near({"lambda1": -2, "lambda2": 1}),
        "value": near(1),
        "stderr": near(0),
    }
    assert direction["lambda2"] / direction["lambda1"] == near(2)
    assert fit["parameters"] == {"c": {"value": near(2), "stderr": near(0)}}
    assert (fit["misfit"]["relative"], fit["misfit"]["significant"]) == (near(0), False)
    assert (fit["selected"], fit["alternatives"]) == (["lambda0", "lambda1", "lambda2"], [])
    assert fit["models"]["KdV"]["verdict"] == "consistent"
    assert fit["stages"]["weak"]["coefficients"] == fit["coefficients"]
    assert fit["stages"]["weak"]["seconds"] > 0
    assert (fit["record"]["seed"], fit["record"]["version"]) == (3, ed.__version__)


def test_results_go_to_stdout_and_the_rest_to_stderr():
    result = identify(f"wave.npz {KDV}")
    assert result.stdout.startswith("Verdict: identified")
    assert result.stderr.startswith("Read wave.npz")
    assert ed.Fit.load("fit.json").values == near({"a": 2, "b": 1})


def test_a_misfit_is_a_verdict_and_a_failure_is_not():
    assert saved("wave.npz --equation 'u_t = D*u_xx'")["verdict"] == "misfit"
    fit = saved("wave.npz --equation 'u_t = u_xx + a*log(u - 5)'", status=1)
    assert (fit["status"], fit["verdict"]) == ("failed", None)


def test_real_coefficients_have_no_imaginary_part():
    np.savez("nls.npz", t=t, x=x / 3, u=np.exp(0.5j * t[:, None]) / np.cosh(x / 3))
    found = saved("nls.npz --equation 'I*u_t + a*u_xx + g*abs(u)^2*u' --real g")["coefficients"]
    assert (found["a"]["value"], found["a"]["imag"]["value"]) == near((0.5, 0))
    assert found["g"] == {"term": "u*abs(u)**2", "value": near(1), "stderr": near(0)}


def test_a_second_species_is_not_taken_for_a_constant(public_data):
    command = f"{public_data}/deepxde-reaction/reaction.npz --dims t,x "
    command += "--equation 'Ca_t = a*Ca_xx - b*Ca*Cb^2'"
    assert "--field Cb=Cb" in refusal(command)
    assert identify(f"{command} --field Cb=Cb").exit_code == 0
    assert ed.Fit.load("fit.json").values == pytest.approx({"a": 0.002, "b": 0.1}, rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (f"absent.h5 {KDV}", "absent.h5: There is no such file"),
        ("wave.npz --library kdv_bmb", "Did you mean kdv_bbm?"),
        ("wave.npz --equation 'u_t = a u_xx'", "an operator such as * is missing"),
        ("wave.npz", "either --library NAME or --equation"),
        (f"wave.npz {KDV} --field u=height", "no variable 'height'"),
        (f"wave.npz {KDV} --axis t=clock", "no variable 'clock'"),
        ("wave.npz --equation 'u_t = a*v_x; v_t = u_x'", "No variable is the field v"),
        ("wave.npz --library zk_rlw", "axis y"),
        (f"wave.npz {KDV} --fix c=1", "no coefficient named 'c'"),
        ("wave.npz --library burgers --real a", "--real goes with --equation"),
    ],
)
def test_bad_usage(arguments, cause):
    assert cause in refusal(arguments)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"u": SOLITON["u"] * np.nan}, "Every value of u is missing"),
        ({"u": SOLITON["u"] * 0 + 3}, "is constant"),
        ({"t": t[:1], "u": SOLITON["u"][:1]}, "single value of t"),
        ({"x": np.r_[x[1], x[1:]]}, "Duplicate coordinates"),
    ],
)
def test_bad_data(changes, cause):
    savemat("bad.mat", SOLITON | changes)
    assert cause in refusal(f"bad.mat {KDV}")


@pytest.mark.parametrize("suffix", ["h5", "nc", "npz", "mat", "csv"])
def test_damaged_files(suffix):
    path = Path(f"whole.{suffix}")
    ed.write(xr.DataArray(SOLITON["u"], {"t": t, "x": x}).to_dataset(name="u"), path)
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.rindex(b",", 0, 5000) if suffix == "csv" else len(whole) // 2])
    assert "truncated" in refusal(f"{path} {KDV}")
    path.write_bytes(b"")
    assert "empty" in refusal(f"{path} {KDV}")
    misnamed = path.with_suffix(".mat" if suffix == "npz" else ".npz")
    misnamed.write_bytes(whole)
    assert "suffix does not match" in refusal(f"{misnamed} {KDV}")


def test_a_long_table_that_is_cut_inside_a_number():
    table = xr.DataArray(SOLITON["u"], {"t": t, "x": x}).to_dataframe("u").to_csv()
    Path("cut.csv").write_text(table[: table.index("\n", len(table) // 2) - 6])
    assert "truncated" in refusal(f"cut.csv {KDV}")
    Path("whole.csv").write_text(table.rstrip())
    assert saved(f"whole.csv {KDV}")["verdict"] == "identified"


@pytest.mark.parametrize("output", ["--json", "--report"])
def test_a_file_that_an_option_names_is_not_overwritten(output):
    np.savetxt("grid.txt", x)
    words = shlex.split(f"identify wave.npz {KDV} --axis x=grid.txt {output} grid.txt")
    result = CliRunner().invoke(main, words)
    assert (result.exit_code, "one of the inputs" in result.stderr) == (2, True)
    assert np.loadtxt("grid.txt") == pytest.approx(x)


def test_only_the_pinn_loads_torch():
    program = f"""
import shlex, sys
from eqdisc.cli.main import main
for command in ["--help", "check --library burgers", "identify wave.npz {KDV} --method weak"]:
    main(shlex.split(command), standalone_mode=False)
    heavy = {{"torch", "pysindy", "matplotlib", "pandas", "xarray"}} & set(sys.modules)
    assert not heavy, (command, heavy)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Verdict: identified" in result.stdout
