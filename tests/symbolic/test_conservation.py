"""Laws are checked by SymPy's own calculus, which shares no code with the search."""

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import cumulative_simpson
from scipy.interpolate import make_interp_spline
from sympy.calculus.euler import euler_equations

import eqdisc as ed
from eqdisc.symbolic.evaluate import evaluator
from eqdisc.symbolic.jets import jets_in

ZK = "u_t + 2*u*u_x + u_xxx + u_xyy"
NLS = "p_t + q_xx + 2*(p^2 + q^2)*q; q_t - p_xx - 2*(p^2 + q^2)*p"
G2 = "(u_x^2 + u_y^2)"


def defect(equation, law):
    """D_t density + div fluxes - multipliers * equations, which must vanish identically."""
    total = law.density.diff(equation.time) if equation.time else sp.S.Zero
    total += sum(flux.diff(x) for x, flux in law.fluxes.items())
    total -= sum(m * e for m, e in zip(law.multipliers, equation.expressions, strict=True))
    expanded = sp.expand(total.doit())
    return expanded and sp.simplify(expanded)


def variation(equation, density):
    """What is left of a density once divergences in space are dropped: {(field, term): weight}."""
    space = [x for x in equation.coordinates if x != equation.time]
    fields = dict(equation.fields)
    if equation.time:
        fields |= {f"{name}_t": f.diff(equation.time) for name, f in equation.fields.items()}
    stand_ins = {f: sp.Function(f"_{name}")(*space) for name, f in reversed(fields.items())}
    frozen, terms = density.subs(list(stand_ins.items())), {}
    for field in stand_ins.values():
        # The extra term keeps SymPy from dropping an equation that is a constant.
        mark = sp.Dummy()
        (varied,) = euler_equations(frozen + mark * field**2, field, space)
        for term in sp.Add.make_args(sp.expand(varied.lhs.subs(mark, 0))):
            weight, rest = term.as_independent(*equation.coordinates, as_Add=False)
            terms[field, rest] = terms.get((field, rest), 0) + weight
    return terms


def rank(equation, densities):
    rows = [variation(equation, density) for density in densities]
    keys = list({key for row in rows for key in row})
    matrix = sp.Matrix([[row.get(key, 0) for key in keys] for row in rows])
    return matrix.to_DM().to_field().rank()


def formula(equation, text):
    fields, coords = list(equation.fields), equation.coordinates
    return ed.Equation(text, fields=fields, coords=coords).expressions[0]


KNOWN = {
    ZK: ["u", "u^2", f"{G2}/2 - u^3/3", "x*u - t*u^2"],
    "u_t + u*u_x - u_xxt - u_yyt": ["u", f"u^2 + {G2}", "u^3"],
    "u_t + a*u*u_x + b*(u_xxt + u_yyt) + c*(u_xxx + u_xyy) + d*u_x": [
        *("u", f"u^2 - b*{G2}", f"c*{G2}/2 - a*u^3/6 - d*u^2/2"),
    ],
    ZK + " + 2*e*(y*u_x - lap(u_x))": [
        *("u", "u^2", f"(1 - 2*e)*{G2}/2 - u^3/3 - e*y*u^2", "x*u - t*(u^2 + 2*e*y*u)"),
    ],
    "u_t + 6*u*u_x + u_xxx": ["u", "u^2", "u_x^2/2 - u^3", "x*u - 3*t*u^2"],
    "u_t + u_x + 2*u*u_x - u_xxt": ["u", "u^2 + u_x^2", "u^2/2 + u^3/3"],
    NLS: [
        *("p^2 + q^2", "p*q_x - q*p_x", "p_x^2 + q_x^2 - (p^2 + q^2)^2"),
        "x*(p^2 + q^2) - 2*t*(p*q_x - q*p_x)",
    ],
    "u_tt - u_xx + sin(u)": [
        *("u_t*u_x", "u_t^2 + u_x^2 - 2*cos(u)", "x*(u_t^2 + u_x^2 - 2*cos(u)) + 2*t*u_t*u_x"),
    ],
    "u_t - lap(u_t) + u_x - J(u, lap(u))": [
        *("u", f"u^2 + {G2}", f"{G2} + lap(u)^2", "(x - t)*u", "y*u"),
    ],
    "u_t + u*u_x = nu*u_xx": ["u"],
    "u_t + u*u_x + u_xx + u_xxxx": ["u"],
    "u_t - u_xxt + 3*u*u_x = 2*u_x*u_xx + u*u_xxx": ["u", "u^2 + u_x^2", "u^3 + u*u_x^2"],
    "u_t + sqrt(u)*u_x + u_xxx": ["u", "u^2", "u_x^2/2 - 4*u^(5/2)/15"],
    "u_t + sin(k*u)*u_x + u_xxx": ["u", "u^2", "u_x^2/2 + sin(k*u)/k^2"],
    "diff(u_t + 6*u*u_x + u_xxx, x) + s*u_yy": ["u", "u^2"],
}


@pytest.mark.parametrize("text", KNOWN)
def test_exactly_the_known_laws_are_found(text):
    equation = ed.Equation(text)
    laws = ed.conservation_laws(equation)
    found, known = [law.density for law in laws], [formula(equation, d) for d in KNOWN[text]]
    assert len(found) == len(known) == rank(equation, found) == rank(equation, found + known)
    assert all(defect(equation, law) == 0 for law in laws if law.fluxes is not None)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (ZK, ["mass", "momentum", "energy", "centre of mass in x"]),
        ("I*u_t + u_xx + 2*abs(u)^2*u", ["mass", "momentum", "energy", "centre of mass"]),
        ("u_tt - u_xx + sin(u)", ["momentum", "energy", "centre of energy"]),
        ("u_t - lap(u_t) + u_x - J(u, lap(u))", ["mass", "energy", "enstrophy"]),
        ("q_tt + sin(q)", ["energy"]),
    ],
)
def test_usual_names(text, names):
    assert [law.name for law in ed.conservation_laws(text)][: len(names)] == names


def test_kdv_has_five_polynomial_laws_each_in_its_lowest_derivatives():
    equation = ed.Equation("u_t + 6*u*u_x + u_xxx")
    laws = ed.conservation_laws(equation, order=6, degree=4, coordinate_degree=0)
    assert [jets_in(law.jet_density)[-1].order for law in laws] == [0, 0, 1, 2, 3]
    assert all(defect(equation, law) == 0 for law in laws)


def test_a_library_gives_the_laws_of_the_family_and_those_of_single_models():
    library = ed.load_library("zk_rlw")
    laws = ed.conservation_laws(library)
    assert laws["momentum"].density == sp.expand(formula(library, f"(u^2 - lambda1*{G2})/2"))
    assert laws["energy"].fluxes is None
    assert [law.at_each for law in laws] == [("y",), (), ()]
    assert [law.density for law in laws.only_in["ZK"]] == [formula(library, "x*u - t*u^2")]
    assert laws.only_in["RLW"] == ()
    with pytest.raises(ed.InputError, match="mass, momentum, energy"):
        laws["charge"]


def test_the_weighted_laws_of_the_quadratic_shear():
    equation = ed.Equation(ZK + " + (y^2*u_x - 2*y*lap(u_x))/10")
    mass, square, energy = ed.conservation_laws(equation, coordinate_degree=1)
    assert sp.simplify(square.density / formula(equation, "u^2/(1 - y/5)")).is_number
    assert all(defect(equation, law) == 0 for law in (mass, square, energy))


@pytest.mark.parametrize(
    "text",
    [
        "u_xx + u_yy = exp(u)",
        "u_t + u^p*u_x + u_xxx",
        "u_t + u_x/(1 + u)^2 + u_xxx",
        "u_tt = diff(u_x/sqrt(1 + u_x^2), x)",
        "u_t + sqrt(2)*u*u_x + pi*u_xxx",
        "h_t + diff(h*u, x); u_t + u*u_x + g*h_x",
    ],
)
def test_other_kinds_of_equation(text):
    equation = ed.Equation(text)
    laws = ed.conservation_laws(equation)
    assert len(laws) >= 3
    assert all(defect(equation, law) == 0 for law in laws)


def test_a_step_in_the_potential_breaks_momentum():
    laws = ed.conservation_laws("I*u_t + u_xx - sign(x)*u + abs(u)^2*u")
    assert [law.name for law in laws] == ["mass", "energy"]


def test_given_fields():
    t, x = sp.symbols("t x")
    u, wall = sp.Function("u")(t, x), sp.Function("V")(x)
    steady = ed.Equation(u.diff(t, 2) - u.diff(x, 2) + wall * u + u**3, given=[wall])
    (energy,) = ed.conservation_laws(steady)
    assert energy.density == u.diff(t) ** 2 / 2 + u.diff(x) ** 2 / 2 + wall * u**2 / 2 + u**4 / 4
    assert not ed.conservation_laws(ed.Equation("u_t = u_xx + f", given="f"))


def test_a_search_that_is_too_large_is_refused_with_its_size():
    with pytest.raises(ed.InputError, match=r"too large: it has [\d,]+ products"):
        ed.conservation_laws(ZK, order=16, degree=12)
    with pytest.raises(ed.InputError, match="whole number"):
        ed.conservation_laws(ZK, order=-1)


TERMS = ["u^3", "u^2", "u_x^2", "u_y^2", "u*u_x^2", "y*u^2", "cos(u)", "u_x*u_y", "u^4"]
sums = st.dictionaries(
    st.sampled_from(TERMS), st.sampled_from(["1", "-2", "1/3", "a"]), min_size=1, max_size=3
)


@settings(max_examples=10)
@given(sums, st.sampled_from(["u_t", "u_t - u_xxt", "u_t - b*lap(u_t)", "u_tt"]), st.booleans())
def test_random_equations_keep_their_hamiltonian_and_pass_the_exact_check(terms, inertia, damped):
    declared = ed.Equation(inertia, coords="t,x,y")
    (t, x, y), u = declared.coordinates, declared.fields["u"]
    energy = formula(declared, " + ".join(f"({n})*{term}" for term, n in terms.items()))
    force = energy.diff(u) - sum(energy.diff(u.diff(s)).diff(s) for s in (x, y))
    if inertia == "u_tt":
        energy += u.diff(t) ** 2 / 2
    else:
        force = force.diff(x)
    equation = ed.Equation(declared.expressions[0] + force + int(damped) * u.diff(y, 2) * u.diff(x))
    laws = ed.conservation_laws(equation, order=2, coordinate_degree=1)
    assert all(defect(equation, law) == 0 for law in laws if law.fluxes is not None)
    found = [law.density for law in laws]
    assert damped or rank(equation, [*found, energy]) == len(found)


@pytest.mark.parametrize(
    ("text", "initial", "points"),
    [
        (ZK, "exp(-(x^2 + 2*y^2)/6)", {"x": 64, "y": 64}),
        ("u_t + u*u_x - u_xxt - u_yyt", "exp(-(x^2 + 2*y^2)/6)", {"x": 64, "y": 64}),
        ("u_t + 6*u*u_x + u_xxx", "exp(-x^2/4)/2", {"x": 128}),
        ("u_t + u_x + 2*u*u_x - u_xxt", "exp(-x^2/4)", {"x": 128}),
        (NLS, {"p": "exp(-x^2/4)*cos(x)", "q": "exp(-x^2/4)*sin(x)"}, {"x": 192}),
        ("u_tt - u_xx + sin(u)", {"u": "2*exp(-x^2/2)", "u_t": "x*exp(-x^2)"}, {"x": 128}),
    ],
)
def test_laws_hold_in_a_simulation_that_changes_shape(text, initial, points):
    """Over half of the box along x, so that the flux is large."""
    equation = ed.Equation(text)
    domain = {"t": (0, 0.5)} | dict.fromkeys(points, (-12, 12))
    data = ed.simulate(equation, initial, domain=domain, points={"t": 81} | points, tolerance=1e-10)
    for law in ed.conservation_laws(equation):
        assert imbalance(data, law, law.jet_density) < 1e-6, law.name
        wrong = law.jet_density + law.form.jets[0].symbol ** 4
        assert imbalance(data, law, wrong) > 1e-4, law.name


def imbalance(data, law, density):
    """The change of the integral plus the outflow, as a share of the integral of |density|."""
    form, times = law.form, data["t"].values
    space = [data[name].values for name in form.axis_names[1:]]
    nodes, weights = np.polynomial.legendre.leggauss(80)
    # Gauss's points on [0.5, 12], then both ends. A law with no flux needs the whole box.
    low = -12 if law.jet_fluxes is None else 0.5
    x = np.append(low + (12 - low) * (nodes + 1) / 2, [low, 12])
    flux = (law.jet_fluxes or {}).get(1, sp.S.Zero)
    values = dict(zip(form.coordinates, np.ix_(times, x, *space[1:]), strict=True))
    for jet in jets_in(density, flux):
        field = data[jet.field].transpose(*form.axis_names).values
        if jet.orders[0]:
            field = make_interp_spline(times, field, k=7)(times, jet.orders[0])
        for axis, (grid, at) in enumerate(zip(space, [x, *space[1:]], strict=True), 1):
            k = 2 * np.pi * np.fft.fftfreq(len(grid), grid[1] - grid[0])
            modes = (1j * k) ** jet.orders[axis] * np.exp(1j * np.outer(at - grid[0], k))
            matrix = (np.fft.fft(modes, axis=1) / len(grid)).real
            field = np.moveaxis(np.tensordot(matrix, field, (1, axis)), 0, axis)
        values[jet.symbol] = field
    dense, flow = np.broadcast_arrays(*evaluator([density, flux], np)(values))
    across = tuple(range(2, dense.ndim))
    total, size = (a.sum(across)[:, :-2] @ weights * (12 - low) / 2 for a in (dense, abs(dense)))
    outflow = cumulative_simpson(np.diff(flow.sum(across)[:, -2:]).ravel(), x=times, initial=0)
    return np.ptp(total + outflow) / size.max()
