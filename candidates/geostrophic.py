"""Geostrophic vortices: Charney-Hasegawa-Mima, the drift wave and Williams-Yamagata-Flierl."""

import sympy as sp

import eqdisc as ed

t, x, y = sp.symbols("t x y")
u = sp.Function("u")(t, x, y)
l0, l1, l2, l3, l4 = sp.symbols("lambda0:5")
lap = u.diff(x, 2) + u.diff(y, 2)
jacobian = u.diff(x) * lap.diff(y) - u.diff(y) * lap.diff(x)

library = ed.Library(
    u.diff(t)
    + l0 * u * u.diff(x)
    + l1 * lap.diff(t)
    + l2 * lap.diff(x)
    + l3 * u.diff(x)
    + l4 * jacobian,
    models={
        "CHM": {l0: 0, l1: -1, l2: 0, l3: 1, l4: -1},
        "drift": {l0: 1, l1: -1, l2: 0, l3: 1, l4: -1},
        "WYF": {l0: 2, l1: 0, l2: 1, l3: 0, l4: 2},  # in the zonal flow u0 = -1
    },
)
