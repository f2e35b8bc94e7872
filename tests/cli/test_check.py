import json

import pytest
from click.testing import CliRunner

from eqdisc.cli.main import main


def check(*args):
    return CliRunner().invoke(main, ["check", *args])


def test_a_library(tmp_path):
    result = check("--library", "zk_rlw", "--json", str(tmp_path / "check.json"))
    for expected in (
        "coefficients: lambda0, lambda1, lambda2",
        "lambda0, lambda2 - c*lambda1",
        "momentum: u**2/2 - lambda1*(u_x**2 + u_y**2)/2",
        "ZK also has centre of mass in x: x*u - t*u**2",
        "order 2, degree 3",
    ):
        assert expected in result.stdout
    stored = json.loads((tmp_path / "check.json").read_text())
    assert stored["degeneracies"][0]["undetermined"] == ["lambda1", "lambda2"]
    assert [law["fluxes"] is None for law in stored["conservation"]["laws"]] == [False, False, True]


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["--library", "zk_rlw", "--model", "RLW"], "momentum: u**2/2 + u_x**2/2 + u_y**2/2"),
        (["--library", "zk_rlw_shear1", "--model", "ZK"], "coefficients: eps\n"),
        (["--library", "geostrophic", "--kind", "radial"], "Radial"),
        (["--equation", "u_t = a*u_xx + b*u", "--solution", "exp(-t)*sin(x)"], "given solution"),
        (["--equation", "u_t + 6*u*u_x + u_xxx", "--order", "4"], "u_xx**2/2"),
        (["--equation", "u_t + 6*u*u_x + u_xxx"], "no unknown coefficients"),
        (["--equation", "u_xx + a*u_yy = u^3"], "flux in y"),
        (["--equation", "a*u_t + b*u*u_x = c*u_xx"], "all zeros would fit"),
        (["--equation", "I*u_t + a*u_xx + abs(u)^2*u"], "complex: u, a"),
        (["--equation", "I*u_t + a*u_xx + abs(u)^2*u", "--real", "a"], "energy: "),
        (["--equation", "u_t = a*u_xx + f", "--given", "f"], "given fields: f"),
        (["--equation", "I*u_t + a*u_xx + abs(u)^2*u", "--fix", "a=1/2"], "mass: abs(u)**2/2"),
    ],
)
def test_output(args, expected):
    result = check(*args)
    assert result.exit_code == 0, result.output
    assert expected in result.stdout


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "either --library"),
        (["--equation", "u_t +"], "Syntax error"),
        (["--library", "zk_rlw", "--model", "KdV"], "ZK, RLW"),
        (["--library", "zk_rlw", "--order", "14", "--degree", "9"], "too large"),
        (["--library", "zk_rlw", "--kind", "odd"], "Unknown kind"),
        (["--library", "zk_rlw", "--json", "no/such/folder.json"], "create the folder"),
    ],
)
def test_bad_input(args, cause):
    result = check(*args)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_one_option_takes_a_whole_system():
    system = ["p_t + q_xx", "q_t = p_xx", "-r_t + p_x"]
    together = check("--equation", *system, "--degree", "2")
    apart = check(*(f"--equation={text}" for text in system), "--degree", "2")
    assert together.exit_code == 0
    assert together.stdout == apart.stdout


def test_a_file_after_an_equation_stays_a_file():
    result = CliRunner().invoke(main, ["identify", "--equation", "u_t = D*u_xx", "Re=100.h5"])
    assert "Re=100.h5: There is no such file" in result.stderr
