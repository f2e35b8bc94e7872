"""The solver against exact solutions, and against SciPy where there is none."""

from itertools import pairwise

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import solve_ivp
from scipy.special import ive

import eqdisc as ed

pytestmark = pytest.mark.filterwarnings("error")
t, x, y, z = sp.symbols("t x y z")
TURN = (0, 2 * np.pi)
S = ed.solutions


def error(data, exact, field="u"):
    """The largest difference from a formula."""
    axes = data[field].dims
    function = sp.lambdify(sp.symbols(axes), sp.sympify(exact), ["scipy", "numpy"])
    return abs(data[field].values - function(*np.ix_(*(data[a].values for a in axes)))).max()


def on_circle(equation, initial, points=32, end=1, axes="x", **options):
    domain = {"t": (0, end)} | dict.fromkeys(axes, TURN)
    return ed.simulate(equation, initial, domain, {"t": 5} | dict.fromkeys(axes, points), **options)


@pytest.mark.parametrize(("model", "soliton"), [("KdV", S.kdv_soliton), ("BBM", S.bbm_soliton)])
@pytest.mark.parametrize("frames", [2, 101])
def test_solitons(model, soliton, frames):
    equation, exact = ed.load_library("kdv_bbm").model(model), soliton(2, position=-5)
    data = ed.simulate(equation, exact, {t: (0, 5), x: (-40, 40)}, {t: frames, x: 512})
    assert error(data, exact) < 1e-8
    assert (data.t[-1], data.x[0], data.x[-1]) == (5, -40, 40 - 80 / 512)


@pytest.mark.parametrize("s", [3, -1])
def test_oblique_kp_line_soliton(s):
    one = S.kp_soliton(k=1, p=0.5, s=s)
    exact = sum(one.subs(x, x + 48 * n) for n in (-1, 0, 1))
    domain = {t: (0, 0.5), x: (-24, 24), y: (-48, 48)}
    assert error(ed.simulate(S.kp_equation(s), exact, domain, {t: 3, x: 128, y: 128}), exact) < 1e-8


@pytest.mark.parametrize(("length", "time", "size"), [(1e3, 1 / 3600, 1e4), (1e-6, 1e9, 1e-12)])
def test_units_change_nothing(length, time, size):
    def run(length, time, size):
        equation = f"u_t + {6 * length / time / size}*u*u_x + {length**3 / time}*u_xxx"
        domain = {t: (0, time), x: (-20 * length, 20 * length)}
        wave = ed.solitary_wave(equation, length / time)
        return ed.simulate(equation, wave, domain, {t: 3, x: 128})

    plain, scaled = run(1, 1, 1), run(length, time, size)
    assert abs(scaled.u.values / size - plain.u.values).max() < 1e-11
    assert scaled.steps == plain.steps


def test_the_error_follows_the_tolerance():
    # Cole and Hopf: u = -2*nu*log(phi)_x, where phi diffuses.
    exact = 0.2 * sp.exp(-t / 10) * sp.sin(x) / (1.1 + sp.exp(-t / 10) * sp.cos(x))
    steps = []
    for tolerance in (1e-4, 1e-7, 1e-10):
        data = on_circle("u_t + u*u_x = 0.1*u_xx", exact, 160, end=3, tolerance=tolerance)
        assert error(data, exact) < tolerance / 10
        steps.append(data.steps)
    # A thousand times the accuracy costs about 1000**(1/8) times the steps.
    assert all(1.5 * few < many < 3 * few for few, many in pairwise(steps))


@pytest.mark.parametrize(
    ("forcing", "response"),
    [
        ("sign(sin(20*t))", "acos(cos(20*t))/20"),
        ("abs(t - 0.4137) + t - 0.4137", "Max(t - 0.4137, 0)**2"),
        ("sqrt(t)", "2*t**1.5/3"),
        ("300*exp(-(300*(t - 0.613))^2)", "sqrt(pi)*(1 + erf(300*(t - 0.613)))/2"),
    ],
)
def test_jumps_kinks_and_pulses_in_forcing_are_followed_from_rest(forcing, response):
    data = on_circle(f"u_t = u_xx + u + ({forcing})*sin(x)", 0)
    assert error(data, f"({response})*sin(x)") < 1e-9


@pytest.mark.parametrize(
    ("forcing", "response", "frames"),
    [
        ("2*sin(200*pi*t)^2", "t - sin(400*pi*t)/(400*pi)", 11),
        ("cos(400*pi*t)", "sin(400*pi*t)/(400*pi)", 201),
        ("(1 + sign(t - 0.9))*sin(200*pi*t)^2", "Max(t - 0.9, 0)", 2),
    ],
)
def test_forcing_whose_period_divides_the_frames_is_followed(forcing, response, frames):
    equation, domain = f"u_t = u_xx + u + {forcing}*sin(x)", {t: (0, 1), x: TURN}
    data = ed.simulate(equation, "sin(x)", domain, {t: frames, x: 8}, tolerance=1e-6)
    assert error(data, f"(1 + {response})*sin(x)") < 1e-6


@pytest.mark.parametrize(("a", "b"), [(1e5, 1e-3), (1e9, 1e-9)])
def test_each_field_of_a_system_is_accurate_in_its_own_units(a, b):
    system = f"u_t = u_xx; v_t + v*v_x/{b} = 0.1*v_xx; w_t = {b / a**2}*u^2; q_t = w^2/{b}"
    burgers = 0.2 * sp.exp(-t / 10) * sp.sin(x) / (1.1 + sp.exp(-t / 10) * sp.cos(x))
    initial = {"u": a * sp.sin(x), "v": b * burgers, "w": 0, "q": 0}
    data = on_circle(system, initial, 160)
    w = sp.sin(x) ** 2 * (1 - sp.exp(-2 * t)) / 2
    q = sp.sin(x) ** 4 * (t + sp.exp(-2 * t) - sp.exp(-4 * t) / 4 - 0.75) / 4
    for field, exact in {"v": burgers, "w": w, "q": q}.items():
        assert error(data / b, exact, field) < 1e-10
    assert data.steps < 500
    with pytest.raises(ed.SolverError, match="too coarse"):
        on_circle(system, initial | {"v": 5 * b * sp.sin(x)}, 32)


@pytest.mark.parametrize(
    ("others", "start"),
    [
        ("v_t + u*v_x = sin(u)^2 + cos(u)^2 - 1; w_t = u*v", 0),
        ("v_t = sin(t)^2 + cos(t)^2 - 1; w_t = v^2", 0),
        ("v_t + u*v_x = u_x - s_x; w_t = u*v", 0),
        ("v_t + u*v_x = 0; w_t = v_x", 1e-16 * np.random.default_rng(0).normal(size=48)),
    ],
)
def test_a_field_that_is_only_rounding_costs_few_steps(others, start):
    system = f"u_t + u*u_x = u_xx; s_t + u*s_x = s_xx; {others}"
    exact = 2 * sp.sin(x) / (3 * sp.exp(t) + sp.cos(x))
    data = on_circle(system, {"u": exact, "s": exact, "v": start, "w": 0}, 48)
    assert error(data, exact) < 1e-10
    assert max(abs(data.v).max(), abs(data.w).max()) < 1e-13
    assert data.steps < 600


@pytest.mark.parametrize(
    ("equation", "initial"),
    [("u_t = u_xx + (t - 10)*u", 1), ("u_t = u_xx + v*u; v_t = 1", {"u": 1, "v": -10})],
)
def test_a_field_that_dies_down_regrows_accurately(equation, initial):
    assert error(on_circle(equation, initial, end=20), "exp(t**2/2 - 10*t)") < 1e-9


def test_a_stiff_start_does_not_slow_the_rest_of_the_run():
    data = on_circle("u_t = u_xx - u*u_x", "5*sin(x) + 1e-3", 64, end=1e8)
    assert abs(data.u[1:] - 1e-3).max() < 1e-12
    assert data.steps < 3000


@pytest.mark.parametrize(
    ("equation", "exact", "axes"),
    [
        ("u_tt = 4*u_xx", "sin(x - 2*t) + t", "x"),
        ("u_ttt = u_xxx", "sin(x + t)", "x"),
        ("u_t = lap(u) + u_z", "exp(-6*t)*sin(x)*cos(2*y)*sin(z + t)", "xyz"),
        ("u_t - lap(u_t) + u_x - J(u, lap(u))", "sin(x + 2*y - t/6) + cos(2*x - y - t/3)", "xy"),
        ("u_t + sin(y)*u_x", "cos(x - t*sin(y))", "xy"),
        ("u_t + u_xxx + sin(y)*u_xxx", "cos(x + t*(1 + sin(y)))", "xy"),
        ("u_t = t*u_xx", "exp(-t**2/2)*sin(x)", "x"),
        ("u_t = u_xx + (1 + t)*sin(x)", "t*sin(x)", "x"),
        ("u_t = (1 + sign(t - 0.4))/2*sin(x) + 0*u_x", "Max(t - 0.4, 0)*sin(x)", "x"),
        ("u_t = u_xx + u - u^2", "1/(1 + exp(-t))", "x"),
        ("(2 + cos(x))*u_t = u_xx + (1 - 2 - cos(x))*u", "exp(-t)*sin(x)", "x"),
        ("u_t - u_xxt + u*u_t = -2*u - u^2", "exp(-t)*sin(x)", "x"),
        ("lap(u_t) + J(u, lap(u)) = lap(lap(u))", "exp(-2*t)*sin(x)*sin(y)", "xy"),
        ("I*u_t + u_xx + abs(u)^2*u", "2*exp(I*(x + 3*t))", "x"),
        ("u_t = (1 + I)*u_xx", "exp(I*x - (1 + I)*t)", "x"),
    ],
)
def test_kinds_of_equation(equation, exact, axes):
    data = on_circle(equation, sp.sympify(exact), 24, axes=axes, tolerance=1e-9)
    assert error(data, exact) < 3e-9


def test_nls_soliton():
    exact = sp.exp(sp.I * (x / 2 + 3 * t / 8)) / sp.cosh(x - t / 2)
    equation = "I*u_t + u_xx/2 + abs(u)^2*u"
    data = ed.simulate(equation, exact, {t: (0, 2), x: (-25, 25)}, {t: 3, x: 256})
    assert error(data, exact) < 1e-8


def test_sine_gordon_breather_with_its_velocity_in_a_dict():
    u = sp.Function("u")(x, t)
    equation = u.diff(t, 2) - u.diff(x, 2) + sp.sin(u)
    exact = 4 * sp.atan(4 * sp.sin(3 * t / 5) / (3 * sp.cosh(4 * x / 5)))
    initial = {u: 0, u.diff(t): "3.2*sech(0.8*x)"}
    data = ed.simulate(equation, initial, {t: (0, 3), x: (-30, 30)}, {t: 4, x: 512})
    assert error(data, exact) < 2e-8


def test_streamfunction_and_pressure_forms_of_a_flow_agree():
    psi = sp.sin(x) * sp.sin(y) + sp.cos(2 * x + y) / 4
    vorticity = on_circle(
        ["w_t + J(psi, w) = 0.1*lap(w)", "lap(psi) = w"],
        {"w": psi.diff(x, 2) + psi.diff(y, 2)},
        end=0.3,
        axes="xy",
    )
    flow = [f"{f}_t + u*{f}_x + v*{f}_y + p_{a} = 0.1*lap({f})" for f, a in ("ux", "vy")]
    initial = {"u": -psi.diff(y), "v": psi.diff(x)}
    primitive = on_circle([*flow, "u_x + v_y"], initial, end=0.3, axes="xy")
    k = 1j * np.fft.fftfreq(32, 1 / 32)[:, None]
    v = np.fft.ifft(k * np.fft.fft(vorticity.psi.values, axis=1), axis=1).real
    assert abs(v - primitive.v.values).max() < 1e-7
    assert abs(v[-1] - v[0]).max() > 0.05
    with pytest.raises(ed.InputError, match="must satisfy"):
        on_circle([*flow, "u_x + v_y"], {"u": "sin(x)", "v": 0}, axes="xy")


def test_a_system_against_scipy():
    grid = np.linspace(*TURN, 48, endpoint=False)
    k = 1j * np.arange(25)

    def d(f, n=1):
        return np.fft.irfft(k**n * np.fft.rfft(f))

    def rates(_, state):
        h, v = state.reshape(2, -1)
        return np.concatenate([-d(h * v), -v * d(v) - d(h) + 0.1 * d(h * d(v)) / h])

    h, v = 1 + 0.2 * np.cos(grid), 0.1 * np.sin(2 * grid)
    truth = solve_ivp(rates, (0, 1), [*h, *v], "DOP853", rtol=1e-11, atol=1e-12).y[:, -1]
    system = ["h_t + diff(h*v, x)", "h*v_t + h*v*v_x + h*h_x = 0.1*diff(h*v_x, x)"]
    data = on_circle(system, {"h": h, "v": v}, 48)
    assert abs(np.concatenate([data.h[-1], data.v[-1]]) - truth).max() < 1e-8


def test_a_given_field_is_solved_with_and_returned():
    equation = ed.Equation("u_t = u_xx + f_x", given=["f"])
    data = on_circle(equation, 0, given={"f": "sin(x)"})
    assert error(data, "(1 - exp(-t))*cos(x)") < 1e-12
    assert error(data, "sin(x)", "f") < 1e-15


def test_waves_on_a_large_background_keep_their_accuracy():
    wave = S.kp_soliton(1, 0).subs(y, 0)
    exact = 20 + wave.subs(x, x - 120 * t)
    data = ed.simulate("u_t + 6*u*u_x + u_xxx", exact, {t: (0, 0.05), x: (-30, 34)}, {t: 2, x: 256})
    assert error(data, exact) < 1e-8


def test_a_varying_diffusivity_is_judged_whole_and_takes_long_steps():
    # The constant term alone would be backward diffusion.
    exact = 3 + sp.exp(-t) * sp.sin(x) / 10
    forcing = exact.diff(t) - ((exact - 1) * exact.diff(x)).diff(x)
    data = on_circle(f"u_t = diff((u - 1)*u_x, x) + {forcing}", exact, 64)
    assert error(data, exact) < 1e-9
    assert data.steps < 2 * 32**2 / 2.8


def test_a_sharply_peaked_diffusivity_is_judged_whole_too():
    start = "1.5 + 30*exp(30*(cos(x) - 1))"
    data = on_circle("u_t = diff((u - 1)*u_x, x)", start, 512, end=0.004, tolerance=1e-5)
    assert data.u[-1].max() < 30
    assert data.u[-1].mean() == pytest.approx(1.5 + 30 * ive(0, 30), rel=1e-12)


def test_a_jacobian_keeps_its_invariants_on_a_barely_fine_enough_grid():
    wyf = ed.load_library("geostrophic").model("WYF")
    domain, points = {t: (0, 1), x: (-8, 8), y: (-8, 8)}, {t: 2, x: 36, y: 35}
    with pytest.warns(UserWarning, match="too coarse"):
        data = ed.simulate(wyf, "gaussian", domain, points, tolerance=1e-6)
    first, last = (data.u**2).sum(["x", "y"]).values
    assert last == pytest.approx(first, rel=1e-5)


def test_a_rough_start_is_allowed_if_it_is_smoothed():
    spike = np.eye(64)[0]
    with pytest.warns(UserWarning, match="too coarse"):
        data = on_circle("u_t = u_xx", spike, 64)
    kernel = sum(np.exp(-(k**2)) * np.cos(k * data.x.values) for k in range(-9, 10)) / 64
    assert abs(data.u[-1] - kernel).max() < 1e-14


def test_kp_moves_a_start_onto_its_constraint_and_says_so():
    with pytest.warns(UserWarning, match="mean along x"):
        data = on_circle(S.kp_equation(), "0.01*exp(cos(x) + cos(y))", end=0.01, axes="xy")
    assert abs(data.u.mean("x").values - 0.01 * (ive(0, 1) * np.e) ** 2).max() < 1e-14


@pytest.mark.parametrize(
    ("equation", "initial", "kind", "words"),
    [
        ("u_t + u*u_x", "2*sin(x)", ed.SolverError, "too coarse along x"),
        ("u_t + u_x", "x", ed.SolverError, "periodic"),
        ("u_t = u_xx - 1/u", "1", ed.SolverError, "collapsed at time 0.5"),
        ("u_t = -u_xx", "sin(x)", ed.EquationError, "ill-posed"),
        ("u_t + exp(cos(x))*u_xx", "sin(x)", ed.EquationError, "ill-posed"),
        ("u_tt + u_xx + u", "sin(x)", ed.EquationError, "ill-posed"),
        ("u_t + 0.3*u_xxt + u_xxx", "sin(x)", ed.EquationError, "ill-posed"),
        ("u_t + u_xxt + u_xxx", "sin(x)", ed.EquationError, "ill-posed"),
        ("I*u_t + 0.3*I*u_xxt + u_xx", "sin(x)", ed.EquationError, "ill-posed"),
        ("u_xt = sin(u)", "1 + sin(x)", ed.SolverError, "mean along x"),
        ("u_t = nu*u_xx", "sin(x)", ed.EquationError, "value to nu"),
        ("u_t^2 = u_x", "sin(x)", ed.EquationError, "cannot be solved"),
        ("u_t = v_x", "sin(x)", ed.EquationError, "an equation for each field"),
        ("u_t = v_x; v_t = u_x", "sin(x)", ed.InputError, "for v too"),
        ("u_t = u_x", {"w": 1}, ed.InputError, "leave out w"),
        ("u_t = u_x", "sin(k*x)", ed.InputError, "k has no value"),
        ("u_t = u_x", "1/x", ed.InputError, "infinite or undefined"),
        ("u_t = u_x", "exp(I*x)", ed.InputError, "real field"),
        ("u_t = u_x", np.zeros(5), ed.InputError, "shape"),
        ("u_t = u_x", None, ed.InputError, "must be a formula"),
    ],
)
def test_what_cannot_be_solved_says_why(equation, initial, kind, words):
    with pytest.raises(kind, match=words):
        on_circle(equation, initial, 64)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"domain": {"x": (1, 0)}}, "low then high"),
        ({"domain": {"r": (0, 1)}}, "no coordinate named"),
        ({"points": {"x": 2.5}}, "whole number"),
        ({"points": {"t": 10**9}}, "too large"),
        ({"tolerance": 0}, "tolerance"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(ed.InputError, match=words):
        ed.simulate("u_t = u_xx", "gaussian", **options)


def test_a_pole_beyond_the_grid_is_harmless():
    data = on_circle("u_t + 1e-6*u_xxt + u_x", "sin(x)")
    assert error(data, "sin(x - t/(1 - 1e-6))") < 1e-12
