from math import factorial

import mpmath
import numpy as np
import pytest
import sympy as sp

import eqdisc as ed

S = ed.solutions
t, x, y, z = sp.symbols("t x y z")
REDUCED = "diff(u_t + 6*u*u_x + u_xxx, x) - u_yy - u_xx"


def model(library, name):
    return ed.load_library(library).model(name)


def imbalance(equation, solution, point):
    """The sum of the equation's terms over the largest, from differences in 40 digits."""
    form = equation.form
    function = sp.lambdify(equation.coordinates, solution, "mpmath", cse=True)
    with mpmath.workdps(40):
        at = [mpmath.mpf(value) for value in point[: len(form.coordinates)]]
        jets = {j.symbol: sp.Float(mpmath.diff(function, at, j.orders), 40) for j in form.jets}
        terms = [term.xreplace(jets).evalf(40) for term in form.residuals[0].args]
        return float(abs(sum(terms)) / max(map(abs, terms)))


@pytest.mark.parametrize(
    "pair",
    [
        lambda: (S.kp_equation(3), S.kp_soliton()),
        lambda: (model("kp", "KP-II"), S.kp_solitons()),
        lambda: (S.kp_equation(-1), S.kp_solitons([1, 1.5, 2], [0, 0.3, -0.7], [0, 1, -1], s=-1)),
        lambda: (model("kp", "KP-I"), S.kp_breather()),
        lambda: (S.kp_equation(-2), S.kp_breather(0.3 + 1j, -0.2 + 0.5j, 0.1 + 0.4j, s=-2)),
        lambda: (S.kp_equation(-1), S.kp_lump()),
        lambda: (S.kp_equation(-2.5), S.kp_lump(1, 0.3, 0.2, 2, s=-2.5)),
        lambda: (S.kp_equation(-1), S.kp_rogue_wave()),
        lambda: (S.kp_equation(-3), S.kp_rogue_wave(k=0.7, b=0.2, s=-3)),
        lambda: (S.kp_equation(-1, 3), S.kp3_soliton()),
        lambda: (S.kp_equation(-2, 3), S.kp3_rogue_wave(1.2, 3, -2, direction=(1, -2))),
        lambda: (ed.Equation(REDUCED), S.kp3_reduced_rogue_wave()),
        lambda: (model("kdv_bbm", "KdV"), S.kdv_soliton(1.5, position=1)),
        lambda: (model("kdv_bbm", "BBM"), S.bbm_soliton(3)),
        lambda: (model("kdv_bbm", "BBM"), S.bbm_soliton(-1)),
    ],
)
def test_each_solution_solves_its_equation(pair):
    for point in [(0.11, 0.37, -0.23, 0.5), (-0.2, 1.3, 0.9, -0.4)]:
        assert imbalance(*pair(), point) < 1e-20


@pytest.mark.parametrize(("c", "radius"), [(2, 1), (-0.5, 3)])
def test_the_dipole_solves_chm_inside_and_outside_its_circle(c, radius):
    # Differences of its Bessel functions in 40 digits are slow, so these are in double precision.
    form, step = model("geostrophic", "CHM").form, 0.01 * radius
    dipole = sp.lambdify((t, x, y), S.chm_dipole(c, radius), ["scipy", "numpy"])
    nodes = np.arange(-4, 5)
    weights = np.linalg.inv(np.vander(nodes, increasing=True)) * [[factorial(n)] for n in range(9)]
    for centre in radius * np.array([[0.02, 0.3, -0.4], [0.02, 1.3, 0.9]]):
        patch = dipole(*np.ix_(*(centre[:, None] + step * nodes)))
        jets = {
            j.symbol: np.einsum("i,j,k,ijk", *weights[list(j.orders)], patch) / step**j.order
            for j in form.jets
        }
        terms = [float(term.xreplace(jets)) for term in form.residuals[0].args]
        assert abs(sum(terms)) < 1e-6 * max(map(abs, terms))


def test_a_solution_fails_another_equation():
    assert imbalance(S.kp_equation(-1), S.kp_soliton(), (0.1, 0.2, 0.3)) > 0.1


def test_the_defaults_are_the_published_problems():
    e, R = sp.exp, sp.Rational
    growth = (100 * x - 68 * y - 253 * t - 240) / 200
    taus = {
        S.kp_soliton: 1 + e(3 * x + 6 * y - 63 * t),
        S.kp_solitons: 1
        + e(-2 * x - 4 * y / 5 + 224 * t / 25 - 3)
        + e(3 * x - 6 * y / 5 - 711 * t / 25)
        + 203 * e(x - 2 * y - 487 * t / 25 - 3) / 3,
        S.kp_breather: 1
        + 2 * e(growth) * sp.cos(7 * x / 5 + 17 * y / 10 + 3091 * t / 500)
        + 232 * e(2 * growth) / 11,
        S.kp_lump: (3 * x + 4 * y - 128 * t / 25) ** 2
        + (-4 * x + 4 * y + 96 * t / 25) ** 2
        + R(46875, 784),
        S.kp3_soliton: 1 + e(x + y / 2 + z / 3 - 23 * t / 36),
        S.kp3_rogue_wave: (x - 3 * t) ** 2
        + 3 * ((3 * y + 4 * z) / 5) ** 2
        + R(5, 4)
        + sp.cosh(x - t),
    }
    point = {t: 0.05, x: 0.3, y: 0.4, z: -0.2}
    for solution, tau in taus.items():
        expected = float(2 * sp.log(tau).diff(x, 2).subs(point))
        assert float(solution().subs(point)) == pytest.approx(expected, rel=1e-12)


def test_parameters_may_be_symbols():
    c = sp.Symbol("c", real=True)
    assert S.kdv_soliton(c).subs(c, 5) == S.kdv_soliton(5)
    assert S.kp_soliton(k=c).subs({t: 0, x: 0, y: 0}) == c**2 / 2


def test_the_dipole_is_smooth_across_its_circle_and_finite_at_its_centre():
    dipole = sp.lambdify(y, S.chm_dipole(2, 1).subs({t: 0, x: 0}), "mpmath")
    inner, middle, outer = (float(dipole(1 + h)) for h in (-1e-5, 0, 1e-5))
    assert middle == pytest.approx(-2)
    assert np.isclose(middle - inner, outer - middle, rtol=1e-4, atol=0)
    assert dipole(0) == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda: S.kdv_soliton(0.5),
        lambda: S.bbm_soliton(0.5),
        lambda: S.kp_lump(s=1),
        lambda: S.kp_breather(s=3),
        lambda: S.kp_solitons([1, 2], [0], [0, 0]),
        lambda: S.kp_solitons([1, 2], [0, 2], [0, 0]),
        lambda: S.chm_dipole(0.5),
    ],
)
def test_parameters_with_no_solution_are_refused(call):
    with pytest.raises(ed.InputError, match="no such solution"):
        call()
