"""Burgers: steepening against viscosity, in one dimension."""

import sympy as sp

import eqdisc as ed

t, x = sp.symbols("t x")
u = sp.Function("u")(t, x)
a, nu = sp.symbols("a nu")

library = ed.Library(
    u.diff(t) + a * u * u.diff(x) - nu * u.diff(x, 2),
    models={"Burgers": {a: 1}, "heat": {a: 0}},
)
