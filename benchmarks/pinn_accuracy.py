"""The inverse PINN with default options, on the ZK paper's set-ups and on public files.

    python benchmarks/pinn_accuracy.py [WORD ...] [--seed N]

Words select the cases whose names hold them. Public files are looked for under EQDISC_DATA.
"""

import argparse
import os
import time
from functools import partial
from pathlib import Path

import numpy as np
from cases import CASES, Case, two_vortices

import eqdisc as ed

PUBLIC = {
    "pinns-burgers-shock/burgers_shock.mat": (
        "u_t + a*u*u_x = nu*u_xx",
        {"a": 1, "nu": 0.01 / np.pi},
    ),
    "pinns-kdv/KdV.mat": ("u_t + a*u*u_x + b*u_xxx", {"a": 1, "b": 0.0025}),
    "pinns-allen-cahn/AC.mat": ("u_t = D*u_xx + a*u - b*u^3", {"D": 1e-4, "a": 5, "b": 5}),
    "pdefind-ks/kuramoto_sivishinky.mat": (
        "u_t + a*u*u_x + b*u_xx + c*u_xxxx",
        {"a": 1, "b": 1, "c": 1},
    ),
}
LENGTH, TIME, SIZE = 1e3, 1 / 3600, 1e4
UNITS = {"lambda0": LENGTH / TIME / SIZE, "lambda1": LENGTH**2, "lambda2": LENGTH**3 / TIME}


def in_other_units():
    library, data, truth = two_vortices()
    data = (SIZE * data).assign_coords(t=TIME * data.t, x=LENGTH * data.x, y=LENGTH * data.y)
    return Case(library, data, truth)


def public(path):
    return Case(PUBLIC[path][0], Path(os.environ["EQDISC_DATA"], path), PUBLIC[path][1])


def errors(name, fit, truth):
    """The error in words, and the largest in standard errors."""
    if fit.verdict is None or (fit.verdict == "degenerate" and "c" not in fit.parameters):
        return fit.sentence, np.nan
    units = UNITS if "units" in name else dict.fromkeys(truth, 1)
    if fit.verdict == "degenerate":
        c = float(name.rpartition("_c")[2])
        found = [fit.coefficients["lambda0"], fit.parameters["c"], *fit.combinations]
        exact = np.array([truth["lambda0"], c, truth["lambda2"] - c * truth["lambda1"]])
    else:
        found = [fit.coefficients[key] for key in truth]
        exact = np.array([truth[key] * units[key] for key in truth])
    misses = np.array([own.value for own in found]) - exact
    sigmas = np.max(np.abs(misses) / [own.stderr for own in found])
    if fit.verdict == "degenerate" or name in PUBLIC:
        return f"worst {np.abs(misses / exact).max():.1e} relative", sigmas
    return f"RMSE {np.sqrt(np.mean((misses / [units[key] for key in truth]) ** 2)):.1e}", sigmas


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    cases = {k: v for k, v in CASES.items() if not k.startswith(("shear", "drift"))}
    cases["two_vortices_other_units"] = in_other_units
    if "EQDISC_DATA" in os.environ:
        cases |= {path: partial(public, path) for path in PUBLIC}
    print("| Data | Verdict | Error | In standard errors | Models | Seconds | CPU seconds |")
    print("|---|---|---|---|---|---|---|")
    for name, make in cases.items():
        if any(word in name for word in arguments.words or [""]):
            library, data, truth = make()
            wall, cpu = time.perf_counter(), time.process_time()
            fit = ed.identify(data, library, method="pinn", seed=arguments.seed)
            spent = f"{time.perf_counter() - wall:.0f} | {time.process_time() - cpu:.0f}"
            error, sigmas = errors(name, fit, truth)
            models = ", ".join(f"{key} {test.verdict}" for key, test in fit.models.items())
            verdict = fit.verdict if fit.status == "converged" else f"{fit.verdict} ({fit.status})"
            print(
                f"| {name} | {verdict} | {error} | {sigmas:.1f} | {models} | {spent} |", flush=True
            )


if __name__ == "__main__":
    main()
