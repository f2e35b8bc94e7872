"""Degeneracies against results worked out by hand, and against the rank on explicit functions."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import eqdisc as ed
from eqdisc.symbolic.parser import parse_expression

t, x, y, c = sp.symbols("t x y c")


def formulas(*texts):
    return {parse_expression(text) for text in texts}


def of_kind(library, kind, **options):
    return [d for d in ed.degeneracies(library, kinds="all", **options) if d.kind == kind]


def test_one_vortex_fixes_lambda0_and_one_combination():
    [wave] = ed.degeneracies("zk_rlw")
    l0, l1, l2 = sp.symbols("lambda0:3")
    assert (wave.kind, wave.speed, wave.open) == ("traveling wave", c, 1)
    assert wave.determined == (l0, l2 - c * l1)
    assert wave.undetermined == (l1, l2)
    assert wave.conditions == ("u_t + c*u_x = 0",)
    assert "lambda2 - c*lambda1" in str(wave)
    assert "second speed" in str(wave)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("u_t + a*u*u_x = nu*u_xx", ["a", "nu"]),
        (
            "u_t + u_x + a*u*u_x + b*u_xxt + d*u_xxx + e*u_xxxxt + f*u_xxxxx",
            ["a", "d - c*b", "f - c*e"],
        ),
        ("u_t + a*u*u_x + b*(u_xxt + u_yyt + u_zzt) + d*lap(u_x)", ["a", "d - c*b"]),
        ("u_tt - a*u_xx + b*sin(u)", ["b/(c^2 - a)"]),
        ("u_tt - a*u_xx + b*sin(k*u)", ["b/(c^2 - a)", "k"]),
        ("u_tt = a*u_xx", ["a"]),
        ("u_t + v*u_x = D*u_xx + r*u*(1 - u)", ["D/(v - c)", "r/(v - c)"]),
        (
            "u_t + v*u_x + a*u*u_x + b*(u_xxt + u_yyt) + d*lap(u_x)",
            ["a/(v - c)", "(d - c*b)/(v - c)"],
        ),
        ("u_t + a*v_x + e*u_x; v_t + b*u_x + d*v*v_x", ["a/(e - c)", "b", "d"]),
        ("u_t + a*u*u_x + b*u_xxt + d*u_xxx + e*y*u_x + g*u_yy", ["a", "d - c*b", "e", "g"]),
    ],
)
def test_traveling_waves(text, expected):
    assert set(ed.degeneracies(text)[0].determined) == formulas(*expected)


def test_speed_is_renamed_and_the_users_symbols_are_kept():
    u, a, own = sp.Function("u")(t, x), sp.Symbol("a", positive=True), sp.Symbol("c", real=True)
    [wave] = ed.degeneracies(u.diff(t) + u * u.diff(x) + a * u.diff(x, 2, t) + own * u.diff(x, 3))
    assert wave.speed.name == "c0"
    assert wave.determined == (own - wave.speed * a,)


def test_fixing_a_coefficient_breaks_the_degeneracy():
    [wave] = ed.degeneracies(ed.load_library("zk_rlw").fix({"lambda1": 0}))
    assert (wave.open, set(wave.determined)) == (0, formulas("lambda0", "lambda2"))


def test_waves_along_other_axes():
    found = ed.degeneracies("u_t + u*u_x + a*u_yyt + b*u_yyy + d*u_xyy")
    assert {d.conditions[0]: set(d.determined) for d in found} == {
        "u_t + c*u_x = 0": formulas("d - c*a", "b"),
        "u_t + c*u_y = 0": formulas("b - c*a", "d"),
        "u_t + c*u_x + c_y*u_y = 0": formulas("d - c*a", "b - c_y*a"),
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("u_t + a*u*u_x + b*diff(u**2, x) = nu*u_xx", ["a + 2*b", "nu"]),
        ("u_t + a*u*u_x + 1e-30*b*diff(u**2, x)", ["a + 2e-30*b"]),
        ("u_t = a*b*u_xx + d*u", ["a*b", "d"]),
        ("u_t = a*u/(b + d*u)", ["a/b", "d/b"]),
        ("u_t = a*exp(k*u + p)", ["a*exp(p)", "k"]),
        ("u_t = a*sin(2*u) + b*sin(u)*cos(u)", ["a + b/2"]),
        ("u_t + a*u_t = b*u_xx", ["b/(1 + a)"]),
        ("u_xx + u_yy = a*b*u", ["a*b"]),
    ],
)
def test_the_librarys_own_redundancy(text, expected):
    [own] = [d for d in ed.degeneracies(text) if d.kind == "library"]
    assert set(own.determined) == formulas(*expected)
    assert own.speed is None


def test_a_product_is_no_redundancy_when_a_factor_stands_alone():
    assert not of_kind("u_t = a*b*u_xx + a*u", "library")


@pytest.mark.parametrize(
    ("text", "kind", "expected"),
    [
        ("u_t = a*u_xx + b*u_yy", "plane wave", ["a + s^2*b"]),
        ("u_t + a*u*u_x = nu*u_xx", "steady state", ["a/nu"]),
        ("u_t = a*(u_xx + u_yy) + b*J(u, lap(u))", "radial symmetry", ["a"]),
        ("u_t = a*u_xx + b*u_xxxx", "Fourier mode", ["a - k2*b"]),
        ("u_xx + a*u_yy + b*u", "plane wave", ["b/(1 + a*s^2)"]),
        (
            "u_t + a*u*u_x + d*u_xxx + y*(e*u_x + f*u*u_x + g*u_xxx)",
            "profile equation",
            ["a", "d", "e - p2*g", "f - p1*g"],
        ),
    ],
)
def test_other_kinds(text, kind, expected):
    assert formulas(*expected) in [set(d.determined) for d in of_kind(text, kind)]
    assert kind not in [d.kind for d in ed.degeneracies(text)]


def test_a_traveling_vortex_loses_the_jacobian_too():
    vortex = next(d for d in of_kind("geostrophic", "radial symmetry") if d.speed)
    assert vortex.open == 3
    assert set(vortex.determined) == formulas(
        "lambda0/(lambda3 - c)", "(lambda2 - c*lambda1)/(lambda3 - c)"
    )


def test_a_complex_multiple_of_a_complex_equation_holds_too():
    wave = ed.degeneracies("u_tt + a*u_xx + I*b*abs(u)**2*u")[0]
    a, b = sp.symbols("a b")
    values = [e.subs({a: 1 + 2 * sp.I, b: 3 - sp.I, c: 2}) for e in wave.determined]
    ratio = (3 - 1j) / (2**2 + 1 + 2j)
    assert sorted(abs(float(v)) for v in values) == pytest.approx(sorted([ratio.real, -ratio.imag]))


@pytest.mark.parametrize(
    ("library", "solution", "expected"),
    [
        ("kdv_bbm", "3*(c-1)/2*sech(sqrt(c-1)/2*(x-c*t))^2", ["lambda0", "lambda2 - c*lambda1"]),
        ("u_tt - a*u_xx + b*sin(u)", "4*atan(exp(5*(x - 3*t/5)/4))", ["a - 16*b/25"]),
        ("u_t = a*u_xx + b*u_xxxx", "exp(-g*t)*sin(k*x + 1)", ["a - k^2*b"]),
        ("u_t = a*u_xx + b*u_yy", "exp(-(x^2 + y^2)/(4*t))/t", ["a", "b"]),
        ("u_t = a*u_xx + b*u", "exp(-t/3)*sin(0.7071067*x + 0.123)", ["a - b/0.7071067^2"]),
        ("u_t + a*v_x + b*v_xxx; v_t + u_x", {"u": "sin(x-t)", "v": "sin(x-t)"}, ["a - b"]),
    ],
)
def test_exact_solutions(library, solution, expected):
    found = ed.degeneracies(library, solution=solution)[-1]
    assert (found.kind, set(found.determined)) == ("solution", formulas(*expected))


def test_one_line_soliton_leaves_kp_open_and_a_breather_does_not():
    assert ed.degeneracies("kp", solution=ed.solutions.kp_soliton())[-1].open == 1
    assert ed.degeneracies("kp", solution=ed.solutions.kp_breather())[-1].open == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": ["spiral"]}, "Choose from traveling"),
        ({"solution": "t*exp(-x^2)"}, "No member"),
        ({"solution": {"w": "x"}}, "no field named"),
        ({"solution": [1]}, "must be a formula"),
        ({"solution": "exp(x) + exp(1.23456789*x)"}, "simpler fractions"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(ed.InputError, match=message):
        ed.degeneracies("u_t = a*u_xx", **options)


TERMS = ["u", "u_x", "u*u_x", "u*u_t", "u_xx", "u_xt", "u_tt", "u_xxt", "u_xxx", "u_x*u_t", "u_x^2"]


@settings(max_examples=15)
@given(st.lists(st.sampled_from(TERMS), min_size=1, max_size=6, unique=True))
def test_open_directions_are_the_null_space_on_an_arbitrary_wave(terms):
    library = ed.Library("u_t + u_x^3 + " + " + ".join(f"a{i}*{s}" for i, s in enumerate(terms)))
    wave = ed.degeneracies(library)[0]
    rng = np.random.default_rng(0)
    profile = rng.normal(size=(4, 30))
    jets = {j.symbol: (-1.7) ** j.orders[0] * profile[j.order] for j in library.form.jets}
    columns = [sp.lambdify(list(jets), s)(*jets.values()) for s in library.form.sensitivities[0]]
    gradients = sp.Matrix(wave.determined).jacobian(library.coefficients).subs(wave.speed, 1.7)
    both = np.vstack([np.transpose(columns), np.array(gradients, float)])
    assert len(wave.determined) == np.linalg.matrix_rank(columns) == np.linalg.matrix_rank(both)
