"""Kuramoto-Sivashinsky: long waves grow, short ones decay, and chaos follows."""

import sympy as sp

import eqdisc as ed

t, x = sp.symbols("t x")
u = sp.Function("u")(t, x)
l0, l1, l2 = sp.symbols("lambda0:3")

library = ed.Library(
    u.diff(t) + l0 * u * u.diff(x) + l1 * u.diff(x, 2) + l2 * u.diff(x, 4),
    models={"KS": {l0: 1, l1: 1, l2: 1}},
)
