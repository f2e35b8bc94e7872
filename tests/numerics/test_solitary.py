import numpy as np
import pytest
import sympy as sp
from click.testing import CliRunner

import eqdisc as ed
from eqdisc.cli.main import main

pytestmark = pytest.mark.filterwarnings("error")
F0 = 2.3919564
SMALL = {"t": 3, "x": 160, "y": 80}


def model(library, name, **values):
    return ed.load_library(library).model(name, **values)


@pytest.mark.parametrize(
    ("library", "name", "speed", "peak"),
    [
        ("zk_rlw", "ZK", 1, F0),
        ("zk_rlw", "ZK", 0.01, 0.01 * F0),
        ("zk_rlw", "RLW", -2, -4 * F0),
        ("geostrophic", "drift", 2, 2 * F0),
    ],
)
def test_vortices_are_the_ground_state(library, name, speed, peak):
    wave = ed.solitary_wave(model(library, name), speed=speed)
    assert float(wave.sel(x=0, y=0, method="nearest")) == pytest.approx(peak, rel=2e-8)


def test_the_ground_state_in_three_dimensions():
    zk = ed.Equation("u_t + 2*u*u_x + lap(u_x)", coords="t,x,y,z")
    wave = ed.solitary_wave(zk, 1, dict.fromkeys("xyz", (-8, 8)), dict.fromkeys("xyz", 48))
    assert float(wave.max()) == pytest.approx(4.19168295, rel=1e-4)


@pytest.mark.parametrize(
    ("equation", "speed", "exact"),
    [
        ("u_t + u_x + 2*u*u_x + u_xxx", 1.5, "3/4*sech(sqrt(1/2)/2*x)**2"),
        ("u_t + u_x + 2*u*u_x - u_xxt", -1, "-3*sech(sqrt(2)/2*x)**2"),
        ("u_t + 6*u^2*u_x + u_xxx", 4, "2*sech(2*x)"),
        ("u_t + 6*u*u_x - 6*u^2*u_x + u_xxx", 0.64, "0.64/(1 + 0.6*cosh(0.8*x))"),
        ("u_tt - u_xx + diff(u^2, x, 2) + u_xxxx", 0.6, "0.96*sech(0.4*x)**2"),
        ("u_t + u*u_x + u_xxx - u_xxxxx", 36 / 169, "105/169*sech(x/(2*sqrt(13)))**4"),
    ],
)
def test_solitons_are_the_exact_ones(equation, speed, exact):
    wave = ed.solitary_wave(equation, speed)
    assert abs(wave - sp.lambdify(sp.Symbol("x"), sp.sympify(exact))(wave.x.values)).max() < 1e-9


def test_a_camassa_holm_soliton_has_its_height():
    wave = ed.solitary_wave("u_t + 2*u_x - u_xxt + 3*u*u_x = 2*u_x*u_xx + u*u_xxx", 2.5)
    assert float(wave.max()) == pytest.approx(0.5, rel=1e-9)


def test_the_kp_lump_tends_to_the_planes_as_the_box_grows():
    def height(half):
        domain, points = dict.fromkeys("xy", (-half, half)), dict.fromkeys("xy", 16 * half)
        return float(ed.solitary_wave(ed.solutions.kp_equation(-1), 3, domain, points).max())

    # Its tails fall as 1/r**2, and so does the effect of its periodic images.
    assert (4 * height(16) - height(8)) / 3 == pytest.approx(4, rel=1e-3)


@pytest.mark.parametrize("name", ["ZK", "RLW"])
def test_the_solver_moves_the_grids_own_wave_rigidly(name):
    grid = {"domain": {"t": (0, 1)}, "points": SMALL}
    exact = ed.traveling_wave(model("zk_rlw", name), 1, **grid)
    stepped = ed.simulate(model("zk_rlw", name), "vortex", **grid)
    assert abs(exact.u - stepped.u).max() < 5e-8
    assert abs(exact.u[-1] - exact.u[0].roll(x=4)).max() < 1e-13


@pytest.mark.parametrize(
    ("equation", "speed"),
    [
        ("u_t + u_x + 2*u*u_x + u_xxx", 0.5),
        ("u_t + u_x + 2*u*u_x + u_xxx", 1),
        ("u_t + u*u_x - u_xx", 1),
        ("u_t + u*u_x", 1),
        ("u_t + u_xxx", 1),
        ("u_t - 6*u^2*u_x + u_xxx", 1),
        ("u_t - lap(u_t) + u_x - J(u, lap(u))", 2),
        ("diff(u_t + 6*u*u_x + u_xxx, x) + u_yy", 1),
        ("u_t + y*u*u_x + u_xxx", 1),
    ],
)
def test_no_wave_is_made_up(equation, speed):
    with pytest.raises(ed.EquationError, match="solitary wave"):
        ed.solitary_wave(equation, speed)


def first_frame(start, equation=None):
    equation = equation or model("zk_rlw", "ZK")
    return ed.simulate(equation, start, {"t": (0, 1e-3)}, SMALL).u[0]


def test_the_named_starts():
    oval = first_frame(ed.start("oval", s=4 / 3))
    # F(1) = 1.722841
    assert float(oval.sel(x=0.75, y=0)) == pytest.approx(1.722841, abs=1e-3)
    assert float(first_frame(ed.start("Gaussian", ell=4)).sel(x=2, y=0)) == pytest.approx(2 / np.e)
    pair = first_frame("two-vortices")
    assert pair.sel(x=[6, -6], y=0).values == pytest.approx([F0, F0 / 4], rel=0.01)
    sheared = first_frame("zk-vortex", model("zk_rlw_shear1", "ZK", eps=0.01))
    assert float(sheared.sel(x=0, y=-2)) == pytest.approx(0.766387, abs=1e-5)
    with pytest.raises(ed.InputError, match="takes ell, amplitude"):
        ed.start("gaussian", s=2)


def loaded(path):
    with np.load(path) as file:
        return dict(file)


def run(*arguments):
    return CliRunner().invoke(main, ["simulate", *map(str, arguments)])


def test_the_command_writes_seeded_noisy_data(tmp_path):
    def made(name, *more):
        options = ["--equation", "u_t = nu*lap(u)", "--fix", "nu=1/2", "--initial", "sin(x + y)"]
        grid = ["--domain", "x=0:2*pi", "--domain", "y=-pi:pi", "--points", "x=16"]
        result = run(*options, *grid, *more, "-o", tmp_path / name)
        assert result.exit_code == 0, result.output
        return loaded(tmp_path / name)

    clean = made("clean.npz")
    t, x, y = np.ix_(clean["t"], clean["x"], clean["y"])
    assert abs(clean["u"] - np.exp(-t) * np.sin(x + y)).max() < 1e-12
    first, again, other = (
        made(f"{i}.npz", "--noise", 0.1, "--seed", seed)["u"] for i, seed in enumerate((1, 1, 2))
    )
    assert (first == again).all() and (first != other).all()
    assert np.std(first - clean["u"]) == pytest.approx(0.1 * clean["u"].std(), rel=0.01)


def test_the_command_takes_a_model_and_a_start(tmp_path):
    options = ["--library", "kdv_bbm", "--model", "KdV", "--domain", "t=0:1"]
    for name, start in {"a": ["--start", "vortex", "--set", "c=2"], "b": ["--speed", 2]}.items():
        assert run(*options, *start, "-o", tmp_path / f"{name}.npz").exit_code == 0
        data = loaded(tmp_path / f"{name}.npz")
        assert abs(data["u"][-1] - 1.5 / np.cosh((data["x"] - 2) / 2) ** 2).max() < 1e-6


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--library zk_rlw --start oval", "--model from ZK, RLW"),
        ("--library zk_rlw --model KP --start oval", "no model named"),
        ("--library zk_rlw --model ZK", "Give one of --start"),
        ("--library zk_rlw --model ZK --start square", "Unknown start"),
        ("--library zk_rlw --model ZK --start oval --domain x=3", "LOW:HIGH"),
        ("--library kdv_bbm --model KdV --speed 2 --noise nan", "Noise is a share"),
        ("--library zk_rlw_shear1 --model ZK --start zk-vortex", "value to eps"),
    ],
)
def test_the_command_refuses_bad_input(tmp_path, arguments, words):
    result = run(*arguments.split(), "-o", tmp_path / "data.h5")
    assert result.exit_code == 2 and words in result.output
    assert not list(tmp_path.iterdir())
