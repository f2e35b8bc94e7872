"""The forward PINN's true and estimated errors, with default options.

    python benchmarks/forward_accuracy.py [NAME ...] [--seed N]

Burgers' shock needs EQDISC_DATA. The KP problems are in examples/kp_paper.py.
"""

import argparse
import os
import time
import warnings
from pathlib import Path

import numpy as np
import sympy as sp
import xarray as xr
from scipy.io import loadmat

import eqdisc as ed

t, x, y = sp.symbols("t x y")
UNIT = {"t": (0, 1), "x": (-1, 1)}


def burgers():
    """Against Raissi, Perdikaris and Karniadakis's data, J. Comput. Phys. 378 (2019)."""
    file = loadmat(Path(os.environ["EQDISC_DATA"], "pinns-burgers-shock", "burgers_shock.mat"))
    truth = xr.DataArray(file["usol"].T, [("t", file["t"].ravel()), ("x", file["x"].ravel())])
    return ("u_t + u*u_x = 0.01/pi*u_xx", UNIT, 0, "-sin(pi*x)"), truth


def periodic(equation, domain, initial, points):
    """Against the spectral solver."""
    truth = ed.simulate(equation, initial, domain, points).u
    return (equation, domain, "periodic", initial), truth


def vortex(equation):
    return periodic(equation, {"t": (0, 5), "x": (-20, 20), "y": (-10, 10)}, "vortex", {"t": 21})


def exact(formula, equation, domain, *conditions):
    axes = {name: np.linspace(*ends, 129) for name, ends in domain.items()}
    values = sp.lambdify(sp.symbols(list(axes)), formula)(*np.ix_(*axes.values()))
    return (equation, domain, *(conditions or [formula])), xr.DataArray(values, axes, list(axes))


CASES = {
    "zk": lambda: vortex("u_t + 2*u*u_x + lap(u_x)"),
    "rlw": lambda: vortex("u_t + u*u_x - lap(u_t)"),
    "burgers": burgers,
    "poisson": lambda: exact(
        sp.sin(2 * sp.pi * x) * sp.sin(2 * sp.pi * y),
        "lap(u) = -8*pi^2*sin(2*pi*x)*sin(2*pi*y)",
        {"x": (0, 1), "y": (0, 1)},
        0,
    ),
    "advection": lambda: exact(
        sp.sin(sp.pi * (x - 20 * t)), "u_t + 20*u_x", UNIT, "periodic", "sin(pi*x)"
    ),
    "schroedinger": lambda: periodic(
        "I*u_t + u_xx/2 + abs(u)^2*u",
        {"t": (0, np.pi / 2), "x": (-15, 15)},
        "2*sech(x)",
        {"x": 1024},
    ),
}


def error(values, truth):
    return float(np.linalg.norm(values - truth.values) / np.linalg.norm(truth))


def on_grid(solution, truth):
    return solution.sample({name: truth[name].values for name in truth.dims}).u.values


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(CASES))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "The PINN")
    print("| Problem | Error | Estimate | Status | Networks | CPU s |\n" + "|---" * 6 + "|")
    for name in arguments.names or CASES:
        problem, truth = CASES[name]()
        began = time.process_time()
        solution = ed.solve(*problem, seed=arguments.seed)
        seconds = time.process_time() - began
        layers = ", ".join(f"{s.network.depth}x{s.network.width}" for s in solution.surrogates)
        errors = f"{error(on_grid(solution, truth), truth):.1e} | {solution.error:.1e}"
        print(f"| {name} | {errors} | {solution.status} | {layers} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
