import contextlib
import json

import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import eqdisc as ed
from eqdisc.symbolic.evaluate import evaluator
from eqdisc.symbolic.form import multiply_out
from eqdisc.symbolic.jets import Jet

t, x, y = sp.symbols("t x y")
u = sp.Function("u")(t, x, y)

WORDS = "u v u_t u_x u_xx v_y u_ _x a lambda x t I pi 0 1 2 0.5 1e9 64 ** if not None"
CALLS = "sin( log( sqrt( abs( conj( sign( re( lap( diff( J("
TOKENS = [*WORDS.split(), *CALLS.split(), *".,(())=;+-*/^²ν[' \n"]


def formulas(leaves, functions):
    def grow(inner):
        return st.one_of(
            st.builds("({} {} {})".format, inner, st.sampled_from("+-*/*"), inner),
            st.builds("({})^{}".format, inner, st.sampled_from(["2", "-1", "(1/2)", "a", "-3"])),
            st.builds("{}({})".format, st.sampled_from(functions), inner),
            st.builds("diff({}, x)".format, inner),
            st.builds("J(u, {})".format, inner),
        )

    return st.recursive(st.sampled_from(leaves), grow, max_leaves=5)


LEAVES = ["u", "u_x", "v", "v_y", "lap(u)", "a", "b", "x", "y", "2", "0.04", "1/3", "pi"]
real_formulas = formulas(LEAVES, ["sin", "exp", "abs", "log", "sech", "sign", "lap", "-"])
complex_formulas = formulas([*LEAVES, "I"], ["abs", "conj", "re", "exp", "-"])
OPTIONS = {"coords": "t,x,y", "fields": "u,v"}


@settings(max_examples=400)
@given(st.text(max_size=20) | st.lists(st.sampled_from(TOKENS), max_size=9).map("".join))
def test_any_text_gives_a_library_or_a_clear_error(text):
    for declared in (text, f"u_t + {text}"):
        with contextlib.suppress(ed.EquationError):
            assert str(ed.Library(declared)).endswith("= 0")


@settings(max_examples=120)
@given(real_formulas.map("u_t + {}".format) | complex_formulas.map("I*u_t + {}".format))
def test_printed_and_stored_equations_come_back_the_same(text):
    try:
        equation = ed.Equation(text, **OPTIONS)
    except ed.EquationError:
        return
    assert ed.Equation.from_dict(json.loads(json.dumps(equation.to_dict()))).form == equation.form
    again = ed.Equation(str(equation), **OPTIONS)
    for before, after in zip(equation.form.residuals, again.form.residuals, strict=True):
        assert before == after or sp.simplify(before - after) == 0


@pytest.mark.parametrize(
    "text",
    [
        "u_t + 2*u*u_x + lap(u_x) = 0",
        "u_t - J(u, lap(u)) - lap(u_t) + lap(lap(u)) + 2*eps*(y*u_x - lap(u_x)) = 0",
        "u_t - D*lap(u) + 2*k*u*v**2 = 0",
        "a*u_t - u_xx - (u + u_x)/b = 0",
        "u_t + 0.04*u_y/(1 + u) - 4*u**(5/2)/15 = 0",
        "I*u_t + 2*u*abs(u)**2 + (a + I*b)*lap(u) = 0",
    ],
)
def test_equations_print_as_people_write_them(text):
    printed = str(ed.Equation(text, **OPTIONS))
    assert printed.split()[0] == text.split()[0]
    assert sorted(printed.split()) == sorted(text.split())


def test_text_means_what_sympy_means():
    lam, nu = sp.symbols("lambda ν")
    lap = u.diff(x, 2) + u.diff(y, 2)
    jacobian = u.diff(x) * lap.diff(y) - u.diff(y) * lap.diff(x)
    expected = ed.Equation(sp.Eq(u.diff(t) - lam * u**2 + jacobian, nu * (u**3).diff(x, 2) / 10))
    typed = ed.Equation("u_t − lambda·u² + J(u, lap(u)) = 0.1*ν*diff(u^3, x, 2)")
    assert typed.form == expected.form


@pytest.mark.parametrize("glue", ["; ", "\n", "\r\n\r\n"])
def test_a_system_in_one_text(glue):
    assert str(ed.Equation(glue.join(["u_t = v_x", "v_t = u_x"]))) == "u_t - v_x = 0\nv_t - u_x = 0"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("u_t + 2u*u_x", "operator such as"),
        ("u_t + (u_x", "brackets"),
        ("u_t = a*uxx", "looks like a derivative"),
        ("u_t = a*u_XX", "looks like a derivative"),
        ("u_t = u_rr + u_r/r", "--coords"),
        ("du/dt = a*u_xx", "not as du/dt"),
        ("i*u_t = a*u_xx", "imaginary unit is I"),
        ("u_t = foo(u)", "Unknown function"),
        ("u_t = __import__('os')", "Cannot read"),
        ("u_t = u_xx/0", "undefined"),
        ("u_t = 1e-400*u_xx", "other units"),
        ("u_t = 9^9^9*u", "digits"),
        ("u_t = ((u^64)^64)^64", "exponent"),
        ("u_t = (u + u_x + u_xx + u_xxx)^64", "47,905"),
        ("u_t = u_" + "x" * 17, "order of a derivative"),
        ("u_t = " + "lap(" * 30 + "u" + ")" * 30, "calls"),
        ("u_t = " + "tanh(1 + " * 7 + "u" + ")" * 7, "nested functions"),
        ("u_t = I*" + "1/(1 + " * 13 + "u" + ")" * 13, "quotients"),
        ("u_t = I*exp(sin(1/(1 + u)))", "limit is 2"),
        ("u_t = diff((1 + u + u_x + u_y)^9, x)", "under a derivative"),
        ("u_t = " + "-" * 5000 + "u", "nested"),
        ("u_t" + " + u" * 6000, "characters"),
    ],
    ids=lambda text: text[:30],
)
def test_wrong_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(ed.EquationError, match=cause):
        ed.Library(text)


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("abs(u)^2*u", lambda z, _: abs(z) ** 2 * z),
        ("u/(1 + u) + sqrt(u)", lambda z, _: z / (1 + z) + np.sqrt(z)),
        ("exp(I*u)*conj(u_x)", lambda z, zx: np.exp(1j * z) * zx.conjugate()),
        ("diff(abs(u), x) + sign(u)", lambda z, zx: ((z.conjugate() * zx).real + z) / abs(z)),
    ],
)
def test_complex_equations_split_as_complex_numbers_do(text, truth):
    z, zx = 0.3 - 0.7j, -1.1 + 0.2j
    jets = {(0, 0): z, (0, 1): zx, (1, 0): 0j}
    values = {Jet("re(u)", n).symbol: np.float64(v.real) for n, v in jets.items()}
    values |= {Jet("im(u)", n).symbol: np.float64(v.imag) for n, v in jets.items()}
    form = ed.Equation(f"I*u_t + {text}", coords="t,x").form
    assert complex(*evaluator(form.residuals, np)(values)) == pytest.approx(truth(z, zx))


def test_multiplying_out_keeps_a_denominator_whole():
    a, b = sp.symbols("a b", real=True)
    root = sp.sqrt(1 + b)
    assert multiply_out((a + root) ** 2 * a) == a**3 + 2 * a**2 * root + a + a * b
    assert multiply_out((a + 1) / (a * (1 + b) ** 2)) == (1 + b) ** -2 + 1 / (a * (1 + b) ** 2)
    assert ed.Library("u_t = u/(a*(1 + u))").form.separable
