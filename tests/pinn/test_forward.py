"""The forward PINN against exact solutions."""

import numpy as np
import pytest
import sympy as sp
import xarray as xr

import eqdisc as ed
from eqdisc.pinn.forward import window
from eqdisc.pinn.forward.rows import latin_hypercube

t, x, y = sp.symbols("t x y")
BOX = {"t": (0, 1), "x": (0, 3)}
DECAY = sp.exp(-t) * sp.sin(x)
QUICK = {"precision": 1e-3, "collocation": 300, "width": 8, "depth": 3}


def on_grid(formula, data):
    axes = np.ix_(*(data[name].values for name in data.dims))
    return sp.lambdify(sp.symbols(list(data.dims)), formula)(*axes) + 0 * data.values


def true_error(solution, formula, field="u"):
    data = solution.sample(dict.fromkeys(solution.domain, 33))[field]
    truth = on_grid(formula, data)
    return np.linalg.norm(data.values - truth) / np.linalg.norm(truth)


def check(solution, formula, field="u"):
    error = true_error(solution, formula, field)
    assert solution.status == "converged"
    assert error < 2e-3
    assert error / 10 < solution.errors[field] < 10 * error


@pytest.mark.parametrize(
    ("equation", "domain", "conditions", "truth"),
    [
        ("u_t = u_xx", BOX, [DECAY], DECAY),
        ("u_t = u_xx", BOX, [{"x-": {"u_n": "-exp(-t)"}, "x+": DECAY}, "sin(x)"], DECAY),
        ("u_t = u_xx", BOX, [{"u_x + 2*u": DECAY.diff(x) + 2 * DECAY}, "sin(x)"], DECAY),
        ("u_t + u_x", BOX, [{"x-": "sin(-t)", "x+": None}, "sin(x)"], sp.sin(x - t)),
        ("u_t + u_xxx", BOX | {"x": (0, 2 * np.pi)}, ["periodic", "sin(x)"], sp.sin(x + t)),
        ("u_tt = u_xx", BOX, [sp.sin(x - t)], sp.sin(x - t)),
        ("u_tt = u_xx", BOX, ["sin(x)*sin(t)", {"u": 0, "u_t": "sin(x)"}], sp.sin(x) * sp.sin(t)),
        ("I*u_t + u_xx", BOX, ["exp(I*(x - t))"], sp.exp(sp.I * (x - t))),
        ("u_t = u*(1 - u)", {"t": (0, 4)}, [None, 0.5], 1 / (1 + sp.exp(-t))),
        ("u_xxxx = sin(x)", {"x": (0, 3)}, ["sin(x)"], sp.sin(x)),
        (
            "lap(u) = -2e9*sin(x)*sin(y)",
            {"x": (0, np.pi), "y": (0, np.pi)},
            [0],
            1e9 * sp.sin(x) * sp.sin(y),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_kinds_of_problem(equation, domain, conditions, truth):
    check(ed.solve(equation, domain, *conditions, **QUICK), truth)


def test_a_system_in_unlike_units_with_one_field_at_rest():
    equations = ["p_t + 1e9*v_x", "1000*v_t + p_x"]
    domain = {"t": (0, 2e-3), "x": (0, np.pi)}
    solution = ed.solve(equations, domain, {"v": 0}, {"p": "1e5 + 1e3*cos(x)", "v": 0}, **QUICK)
    check(solution, sp.sin(x) * sp.sin(1000 * t) / 1000, "v")
    assert solution(t=1e-3, x=0)["p"] - 1e5 == pytest.approx(1e3 * np.cos(1), rel=5e-3)


def test_values_as_data_and_functions():
    axes = {"x": np.linspace(3, 0, 25), "t": np.linspace(0, 1, 12)}
    grid = xr.DataArray(np.zeros((25, 12)), axes, list(axes))
    data = grid.copy(data=on_grid(DECAY, grid))
    equation = "u_t = diff(k*u_x, x) + f"
    given = {
        "k": lambda x: 1 + x**2,
        "f": grid.copy(data=on_grid(DECAY.diff(t) - ((1 + x**2) * DECAY.diff(x)).diff(x), grid)),
    }
    check(ed.solve(equation, BOX, data, lambda x: np.sin(x), given=given, **QUICK), DECAY)


def test_windows_hand_over_the_state_and_the_error():
    solution = ed.solve("u_tt = u_xx", BOX | {"t": (0, 3)}, sp.sin(x - t), windows=2, **QUICK)
    assert solution.breaks == [1.5]
    check(solution, sp.sin(x - t))


def test_a_long_time_is_split_unasked():
    domain = {"t": (0, 40), "x": (0, 2 * np.pi)}
    solution = ed.solve("u_t + u_x", domain, "periodic", "sin(x)", **QUICK | {"precision": 1e-2})
    assert solution.breaks
    assert true_error(solution, sp.sin(x - t)) < 1e-2


def test_the_conservation_penalty_keeps_the_solution():
    wave = ed.solutions.kdv_soliton()
    domain = {"t": (0, 1), "x": (-6, 8)}
    options = QUICK | {"conserve": "mass,momentum", "ramp": "constant"}
    check(ed.solve("u_t + u_x + 2*u*u_x + u_xxx", domain, wave, **options), wave)


def test_too_few_conditions_give_no_answer():
    with pytest.warns(UserWarning, match="do not determine"):
        solution = ed.solve("u_xx = -sin(x)", {"x": (0, 3)}, {"u_x": "cos(x)"}, **QUICK)
    assert solution.status == "failed"


def test_too_few_steps_are_reported_and_a_seed_repeats():
    def run():
        with pytest.warns(UserWarning, match="The PINN"):
            return ed.solve("u_t = u_xx", BOX, DECAY, **QUICK | {"precision": 1e-6}, steps=9)

    first, second = run(), run()
    assert first.status != "converged"
    assert first.details["steps"] == 9
    assert 0.1 < first.error / true_error(first, DECAY) < 10
    assert first.sample().equals(second.sample())


def test_the_best_network_may_be_narrower_than_the_last(monkeypatch):
    monkeypatch.setattr(window.Window, "slow", property(lambda self: len(self.states) == 3))
    monkeypatch.setattr(window.Window, "best", property(lambda self: self.states[:3][-1]))
    with pytest.warns(UserWarning, match="The PINN"):
        solution = ed.solve(
            "u_t = u_xx", BOX, DECAY, windows=1, steps=32, collocation=200, depth=2, precision=1e-13
        )
    assert solution.surrogates[0].network.width == window.WIDTHS[0]
    assert true_error(solution, DECAY) < 1e-2


def test_an_interrupt_keeps_the_work(monkeypatch):
    burst = window.Window.burst

    def interrupted(self, steps):
        burst(self, steps)
        if len(self.states) > 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(window.Window, "burst", interrupted)
    with pytest.warns(UserWarning, match="interrupted"):
        solution = ed.solve("u_t = u_xx", BOX, DECAY, **QUICK | {"precision": 1e-9})
    assert solution.status == "unfinished"
    assert true_error(solution, DECAY) < 1e-2


def test_a_latin_hypercube_fills_every_slice():
    points = latin_hypercube(np.array([[0, 10], [50, 60]]), 50, np.random.default_rng(0))
    assert (np.sort(points.astype(int), axis=0) - [0, 10] == np.arange(50)[:, None]).all()
