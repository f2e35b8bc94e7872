import json
import pickle

import numpy as np
import pytest
import sympy as sp

import eqdisc as ed

t, x, a, b = sp.symbols("t x a b")
u, wall = sp.Function("u")(t, x), sp.Function("V")(x)
HEAT = u.diff(t) - a * u.diff(x, 2)


def test_roles_models_and_terms():
    library = ed.Library(
        HEAT + b * wall * u + wall.diff(x), given=[wall], models={"Heat": {b: 0}}, fixed={a: 0.1}
    )
    assert library.roles() == {
        "fields": ["u"],
        "given fields": ["V"],
        "coordinates": ["t", "x"],
        "coefficients": ["b"],
    }
    assert library.term("b") == "V*u"
    assert str(library.model("heat")) == "u_t + V_x - 0.1*u_xx = 0"


@pytest.mark.parametrize(
    "library",
    [
        ed.load_library("zk_rlw"),
        ed.Library(HEAT + sp.sin(b * u), bounds={a: (0, None), b: np.array([1, 3])}, start={b: 2}),
        ed.Library(HEAT + b * wall * sp.Max(u, x, 0), given=[wall], fixed={b: sp.EulerGamma}),
        ed.Library("I*u_t = a*u_xx + b*abs(u)^2*u", models={"m": {"a": 1 + 2j}}, real="b"),
        ed.Library("f_X = a*f*f_tau", coords="X,tau", time="X"),
    ],
    ids=str,
)
def test_stored_libraries_come_back_the_same(library):
    stored = json.loads(json.dumps(library.to_dict(), allow_nan=False))
    for again in (ed.Library.from_dict(stored), pickle.loads(pickle.dumps(library))):
        assert again.form == library.form
        assert again.to_dict() == stored


@pytest.mark.parametrize(
    "tree", [["sin"], ["exec", "1"], ["Pow", ["Rational", 9, 1], ["Rational", 10**10, 1]], None]
)
def test_damaged_storage_is_refused(tree):
    with pytest.raises(ed.EquationError):
        ed.Library.from_dict(ed.Library(HEAT).to_dict() | {"expressions": [tree]})


@pytest.mark.parametrize(
    ("text", "options", "coefficients"),
    [
        ("I*u_t = a*u_xx", {}, ["re(a)", "im(a)"]),
        ("I*u_t = a*u_xx", {"real": "a"}, ["a"]),
        ("u_t = (a + I*b)*u_xx", {}, ["a", "b"]),
        ("I*u_t = abs(u)^p*u", {}, ["p"]),
        ("I*u_t = n*u; n_t = b*diff(abs(u)^2, x)", {"complex": "u"}, ["b"]),
    ],
)
def test_which_coefficients_are_complex(text, options, coefficients):
    assert list(ed.Library(text, **options).form.coefficient_names) == coefficients


def test_sympys_derivative_of_a_complex_modulus():
    declared = ed.Equation(sp.I * u.diff(t) + (abs(u) ** 2 * u).diff(x))
    assert declared.form == ed.Equation("I*u_t + diff(u^2*conj(u), x)").form


def nested(depth):
    expr = u
    for _ in range(depth):
        expr = sp.Mul(a, sp.Add(1, expr, evaluate=False), evaluate=False)
    return expr


@pytest.mark.parametrize(
    ("expr", "options", "cause"),
    [
        (u.diff(t) == u, {}, "== makes no equation"),
        (a * u.diff(t) + b * u, {}, "all zeros would fit"),
        (a + x, {}, "no field"),
        (HEAT + sp.Function("u")(t, x + 1), {}, "must be coordinates"),
        (HEAT + wall, {}, "given="),
        (HEAT + sp.Symbol("x", real=True) * u, {}, "Two different things"),
        (HEAT + sp.Integral(u, x), {}, "cannot hold Integral"),
        (HEAT + sp.Derivative(b, x), {}, "drops out"),
        (HEAT + sp.Float("1e400"), {}, "1e300"),
        (HEAT + nested(70), {}, "nesting"),
        (HEAT, {"time": "s"}, "no coordinate named 's'"),
        (HEAT, {"fixed": {b: 1}}, "no coefficient named 'b'"),
        (HEAT, {"fixed": {a: float("nan")}}, "finite number"),
        (HEAT, {"fixed": {a: 1j}}, "a is real"),
        (HEAT, {"models": [1]}, "dict from name"),
        (HEAT, {"bounds": [0, 1]}, "dict from coefficient"),
        (HEAT, {"bounds": {a: (1, 0)}}, "low < high"),
        (HEAT, {"bounds": {a: (0, sp.pi)}, "start": {a: 4}}, "outside its bounds"),
        (HEAT + u / b, {"fixed": {b: 0}}, "fixed values.*undefined"),
        (HEAT + sp.sqrt(b) * u, {"models": {"m": {b: -1}}}, "model m.*not real"),
        (HEAT + (1 + u) ** b, {"fixed": {b: 10**9}}, "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_declaration_says_why(expr, options, cause):
    with pytest.raises(ed.EquationError, match=cause):
        ed.Library(expr, **options)


def test_lap_runs_over_the_axes_of_the_data():
    library = ed.Library("u_t = D*lap(u)").for_axes(["t", "x", "y"])
    assert library.form == ed.Library("u_t = D*(u_xx + u_yy)").form


def test_library_files(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text("import eqdisc as ed\nlibrary = ed.Library('u_t = a*u_xx')\n")
    assert ed.load_library(path).form == ed.Library(HEAT).form
    path.write_text("import eqdisc as ed\nlibrary = ed.Library(oops)\n")
    with pytest.raises(ed.EquationError, match="line 2: NameError"):
        ed.load_library(path)
    with pytest.raises(ed.EquationError, match="Did you mean zk_rlw"):
        ed.load_library("zk_rwl")
