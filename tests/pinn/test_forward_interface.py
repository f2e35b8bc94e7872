"""What goes into `solve`, what comes out, and the command."""

import json

import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

import eqdisc as ed
from eqdisc.cli.main import main
from eqdisc.pinn.forward.problem import pose

BOX = {"t": (0, 1), "x": (0, 3)}
SMALL = ["--precision", "1e-4", "--collocation", "300", "--width", "8", "--depth", "3"]


def line(values, low=0, high=3):
    return xr.DataArray(values, [("x", np.linspace(low, high, len(values)))])


@pytest.fixture(scope="module")
def solution():
    domain = {"t": (0, 1), "x": (0, 2 * np.pi)}
    options = {"precision": 1e-4, "collocation": 300, "width": 8, "depth": 3}
    return ed.solve("u_t = 0.5*u_xx", domain, "periodic", "sin(x) + cos(2*x)", **options)


def test_calls_broadcast_and_wrap(solution):
    t, x = np.array([[0], [0.5]]), np.array([1, 2, 2 + 4 * np.pi])
    truth = np.exp(-t / 2) * np.sin(x) + np.exp(-2 * t) * np.cos(2 * x)
    assert solution(t=t, x=x) == pytest.approx(truth, abs=1e-3)
    assert solution(t=[], x=[]).shape == (0,)
    with pytest.raises(ed.InputError, match="t from 0 to 1, not at 2"):
        solution(t=2, x=0)
    with pytest.raises(ed.InputError, match="each coordinate"):
        solution(x=0)


def test_identify_reads_a_sample(solution):
    fit = ed.identify(solution.sample({"t": 40, "x": 64}), "u_t = nu*u_xx", method="weak")
    assert fit.values["nu"] == pytest.approx(0.5, rel=1e-3)


def test_saving_and_loading(solution, tmp_path):
    path = tmp_path / "heat.json"
    solution.save(path)
    loaded = ed.Solution.load(path)
    assert loaded.sample().identical(solution.sample())
    assert str(loaded) == str(solution)
    stored = json.loads(path.read_text())
    short = [stored["networks"][0] | {"weights": [1.0]}]
    for change in ({"kind": "fit"}, {"networks": short}, {"breaks": [1]}, {"domain": None}):
        path.write_text(json.dumps(stored | change))
        with pytest.raises(ed.InputError, match="not a whole saved solution"):
            ed.Solution.load(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"equation": "u_t = nu*u_xx"}, "Give a value to nu"),
        ({"equation": "u_t = v_xx"}, "1 real equations for u, v"),
        ({"equation": "u_xx = 1", "domain": {"x": (0, 1)}, "initial": 0}, "no initial state"),
        ({"equation": ["u_t = v_x", "v_t = u_x"], "boundary": "x"}, "dict by field"),
        ({"domain": {"t": (0, 1)}}, "domain of x"),
        ({"domain": BOX | {"x": (1, 0)}}, "low then high"),
        ({"boundary": None}, "Nothing is said of the face x-"),
        ({"boundary": {"x-": 0}}, r"Nothing is said of the face x\+"),
        ({"boundary": {"x-": 0, "x+": "periodic"}}, "Only one face"),
        ({"boundary": {"left": 0}}, "neither a face"),
        ({"boundary": {"u_t": 0}}, "no derivative across"),
        ({"boundary": "periodic"}, "Give the initial state"),
        ({"boundary": "a*x"}, "holds a"),
        ({"boundary": "1/x"}, "undefined at t=.*, x=0"),
        ({"boundary": "I*x"}, "is complex"),
        ({"boundary": lambda a, b: a}, "name its arguments"),
        ({"initial": np.zeros(5)}, "DataArray"),
        ({"initial": line(np.ones(20), high=2)}, "covers x from 0 to 2"),
        ({"initial": line([1, np.nan, 1])}, "none missing"),
        ({"initial": {"u": 0, "u_t": 1}}, "u_t cannot be set"),
        ({"windows": 0}, "windows must be"),
        ({"epochs": 5}, "Unknown option 'epochs'"),
        ({"width": 512, "collocation": 200_000}, "limit is 4 GB"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ed.InputError, match=message):
        ed.solve(**{"equation": "u_t = u_xx", "domain": BOX, "boundary": 0} | changes)


@pytest.mark.parametrize(
    ("equation", "expected"),
    [
        ("u_t - u_xx", {}),
        ("u_t + u_xxx", {1: 1}),
        ("u_t - u_xxx", {0: 1}),
        ("u_t + u_xxxx", {0: 1, 1: 1}),
        ("u_t + u_xxxxx", {0: 2, 1: 1}),
    ],
)
def test_spare_derivatives_go_to_the_faces_that_need_them(equation, expected):
    spare = pose(equation, BOX, 0, None, None).spare
    assert {condition.face[1]: len(condition.expressions) for condition in spare} == expected
    assert not pose(equation, BOX, {"u": 0}, None, None).spare


def test_periodic_data_are_continued_past_their_last_point():
    x = np.linspace(0, 3, 30, endpoint=False)
    data = xr.DataArray(np.cos(2 * np.pi * x / 3), [("x", x)])
    target = pose("u_t = u_xx", BOX, "periodic", data, None).initial.target
    assert target(np.array([[0, 2.95]])).item() == pytest.approx(np.cos(np.pi / 30), abs=1e-8)


def test_the_command_writes_what_it_can_read_as_a_boundary(tmp_path):
    grid, saved = str(tmp_path / "heat.nc"), str(tmp_path / "heat.json")
    heat = ["solve", "--equation", "u_t = u_xx", "--domain", "t=0:1", *SMALL]
    faces = ["--boundary", "0", "--boundary", "x+:u_x=-exp(-t)", "--initial", "sin(x)"]
    first = CliRunner().invoke(main, [*heat, "--domain", "x=0:pi", *faces, "-o", grid])
    assert first.exit_code == 0, first.output
    inner = [*heat, "--domain", "x=1:2", "--boundary", grid]
    assert "converged" in CliRunner().invoke(main, [*inner, "--save", saved]).output
    assert ed.Solution.load(saved)(t=1, x=1.5) == pytest.approx(np.sin(1.5) / np.e, abs=1e-3)
    assert CliRunner().invoke(main, [*inner, "--steps", "2"]).exit_code == 1
    assert CliRunner().invoke(main, [*inner, "-o", grid]).exit_code == 2
