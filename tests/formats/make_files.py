"""Write one file of each stored kind, to keep as fixtures when a format number rises.

Run: python tests/formats/make_files.py tests/formats/NUMBER

The files of a released format are never written again.
"""

import os
import sys
from pathlib import Path

import numpy as np

import eqdisc as ed

PLAN = """\
seeds = 2

[case]
library = "u_t + a*u*u_x = nu*u_xx"
truth = { a = 1, nu = 0.3 }
start = "exp(-x^2/4)"
method = "weak"

[grid]
noise = [0.01, 0.05]
"""


def noisy(t, x, u, share):
    noise = np.random.default_rng(0).normal(size=u.shape)
    return {"t": t, "x": x, "u": u + share * u.std() * noise}


def fits():
    t, x = np.linspace(0, 1, 16), np.linspace(0, 2 * np.pi, 24, endpoint=False)
    T = t[:, None]
    heat = noisy(t, x, np.exp(-0.3 * T) * np.sin(x) + np.exp(-1.2 * T) * np.cos(2 * x), 0.002)
    models = {"slow": {"D": 0.3}, "fast": {"D": 1}}
    library = ed.Library("u_t = D*u_xx", models=models, bounds={"D": (0, None)})
    yield "identified", ed.examine(ed.identify(heat, library, method="weak"), heat)
    yield "screened", ed.identify(heat, "generic", degree=1, order=2, screen=True, method="weak")
    yield "both_stages", ed.identify(heat, "u_t = D*u_xx", samples=150)

    waves = {"t": t, "x": x, "u": sum(np.exp(1j * k * x - (0.1 + 0.5j) * k**2 * T) for k in (1, 2))}
    yield "complex", ed.identify(waves, "u_t = a*u_xx + b*u", fix={"b": 0}, method="weak")
    yield "misfit", ed.identify(heat, "u_t + v*u_x = r*u", method="weak")

    t, x = np.linspace(0, 1.5, 16), np.linspace(-10, 13, 96)
    soliton = noisy(t, x, 1.5 / np.cosh((x - 2 * t[:, None]) / 2) ** 2, 0.002)
    yield "degenerate", ed.examine(ed.identify(soliton, "kdv_bbm", method="weak"))


def main(folder):
    Path(folder).mkdir(parents=True)
    os.chdir(folder)
    for name, fit in fits():
        fit.save(f"{name}.json")
    domain, exact = {"t": (0, 1), "x": (0, 3)}, "exp(-0.3*t)*sin(x)"
    ed.solve("u_t = 0.3*u_xx", domain, exact, depth=2, width=8, windows=2).save("solution.json")
    Path("plan.toml").write_text(PLAN)
    ed.sweep("plan.toml", store="sweep", workers=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
