"""Simulations that others published, whole and damaged, each fitted by one command.

    EQDISC_DATA=FOLDER python benchmarks/public_data.py [--method weak] [NAME...]

The names choose among the rows. Sets to which the weak form does not apply need the default method.
"""

import argparse
import os
import shlex
import tempfile
import time
from contextlib import chdir
from math import pi
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner
from scipy.io import loadmat
from tables import heading, row
from weak_cases import errors

import eqdisc as ed
from eqdisc.cli.main import main

BURGERS = "--library burgers"
KDV = "--equation 'u_t + a*u*u_x + b*u_xxx'"
KS = "--equation 'u_t + a*u*u_x + b*u_xx + c*u_xxxx'"
NLS = "--equation 'I*u_t + a*u_xx + b*abs(u)^2*u'"
UNIT_SQUARE = "--axis x=0:1 --axis t=0:1 --dims x,t"

# Each set's arguments to `eqdisc identify`, in its own folder, and its true coefficients.
SETS = {
    "pdefind-burgers": (f"burgers.mat {BURGERS}", {"a": 1, "nu": 0.1}),
    "pdefind-kdv": (f"kdv.mat {KDV}", {"a": 6, "b": 1}),
    "pdefind-ks": (f"kuramoto_sivishinky.mat {KS}", {"a": 1, "b": 1, "c": 1}),
    "pdefind-nls": (f"nls.mat {NLS}", {"a": 0.5, "b": 1}),
    "pdefind-qho": ("harmonic_osc.mat --equation 'I*u_t + a*u_xx = b*x^2*u'", {"a": 0.5, "b": 0.5}),
    "pinns-burgers-shock": (f"burgers_shock.mat {BURGERS}", {"a": 1, "nu": 0.01 / pi}),
    "pinns-allen-cahn": (
        "AC.mat --equation 'u_t = D*u_xx + a*u - b*u^3'",
        {"D": 1e-4, "a": 5, "b": 5},
    ),
    "pinns-kdv": (f"KdV.mat {KDV}", {"a": 1, "b": 0.0025}),
    "pinns-nls": (f"NLS.mat {NLS}", {"a": 0.5, "b": 1}),
    "deephpms-ks": (f"KS.mat {KS}", {"a": 1, "b": 1, "c": 1}),
    "kd-chafee-infante": (
        "chafee_infante_CI.npy chafee_infante_x.npy chafee_infante_t.npy "
        "--equation 'u_t = D*u_xx - a*u + b*u^3'",
        {"D": 1, "a": 1, "b": 1},
    ),
    "kd-fisher-nonlinear": (
        "fisher_nonlin_groundtruth.mat --equation 'u_t = a*u*u_xx + b*u_x^2 + r*u - s*u^2'",
        {"a": 0.02, "b": 0.02, "r": 10, "s": 10},
    ),
    "epde-wave": (f"wave_sln_80.csv {UNIT_SQUARE} --equation 'u_tt = a*u_xx'", {"a": 0.04}),
    "epde-kdv-forced": (
        f"KdV_sln_100.csv {UNIT_SQUARE} --equation 'u_t + a*u*u_x + b*u_xxx = f*cos(t)*sin(x)'",
        {"a": 6, "b": 1, "f": 1},
    ),
    "eqgpt-burgers-2d": (
        "Burgers2D.mat --equation 'u_t + a*u*u_x + b*u*u_y = c*u_xx + d*u_yy'",
        {"a": 1, "b": 1, "c": 0.01, "d": 0.01},
    ),
    "deepxde-reaction": (
        "reaction.npz --dims t,x --equation 'Ca_t = D*Ca_xx - k*Ca*Cb^2' "
        "--equation 'Cb_t = D*Cb_xx - 2*k*Ca*Cb^2'",
        {"D": 0.002, "k": 0.1},
    ),
    "pinnacle-burgers-comsol": (f"burgers1d.dat {BURGERS}", {"a": 1, "nu": 0.01 / pi}),
}


def advection_diffusion(folder, rng):
    rows = loadmat(folder / "Diffusion_2D_space41.mat")["Expression1"].reshape(-1, 4)
    return pd.DataFrame(rows, columns=["x", "y", "t", "u"])


def long_table(path):
    file = loadmat(path)
    x, t = np.meshgrid(file["x"], file["t"], indexing="ij")
    return pd.DataFrame({"t": t.ravel(), "x": x.ravel(), "u": file["usol"].real.ravel()})


def gaps(folder, rng):
    table = long_table(folder / "kdv.mat")
    return table.assign(u=table.u.mask(rng.random(len(table)) < 0.3))


def hole(folder, rng):
    table = long_table(folder / "kdv.mat")
    return table.assign(u=table.u.mask(table.t.between(6, 12) & table.x.between(-15, 5)))


def outliers(folder, rng):
    table = long_table(folder / "kdv.mat")
    wild = rng.uniform(-10, 10, len(table)) * table.u.max()
    return table.assign(u=table.u.mask(rng.random(len(table)) < 0.01, wild))


def scattered(folder, rng):
    return long_table(folder / "burgers.mat").sample(2000, random_state=rng)


# Tables that are made from a set first: the set, the function, the options and the truth.
MADE = {
    "deepymod-advection-diffusion-2d": (
        "deepymod-advection-diffusion-2d",
        advection_diffusion,
        "--equation 'u_t = v*u_y + a*u_xx + b*u_yy'",
        {"v": 0.2, "a": 0.25, "b": 0.25},
    ),
    "kdv-30%-missing": ("pdefind-kdv", gaps, KDV, {"a": 6, "b": 1}),
    "kdv-block-missing": ("pdefind-kdv", hole, KDV, {"a": 6, "b": 1}),
    "kdv-1%-outliers": ("pdefind-kdv", outliers, KDV, {"a": 6, "b": 1}),
    "burgers-2000-points": ("pdefind-burgers", scattered, BURGERS, {"a": 1, "nu": 0.1}),
}


def worst(fit, truth):
    """The largest relative error, and the largest relative standard error."""
    return tuple(found.max() for found in errors(fit, truth))


def run(name, arguments, truth, method, scratch):
    path, began = scratch / f"{name}.json", time.process_time()
    words = ["identify", *shlex.split(arguments), "--method", method, "--json", str(path)]
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    seconds = f"{time.process_time() - began:.1f}"
    if result.exit_code:
        outcome = [f"exit {result.exit_code}", "-", "-", "-"]
    else:
        fit = ed.Fit.load(path)
        outcome = [fit.verdict, fit.primary, *worst(fit, truth)]
    row(name, f"`{arguments}`", *outcome, seconds)


def table(names, method, scratch):
    data = Path(os.environ["EQDISC_DATA"]).resolve()
    heading("Set", "`eqdisc identify`", "Verdict", "Stage", "Worst error", "Error bar", "CPU s")
    for name in names:
        if name in SETS:
            with chdir(data / name):
                run(name, *SETS[name], method, scratch)
        else:
            folder, make, options, truth = MADE[name]
            make(data / folder, np.random.default_rng(0)).to_csv(scratch / "table.csv", index=False)
            with chdir(scratch):
                run(name, f"table.csv {options}", truth, method, scratch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--method", default="auto", choices=["auto", "weak", "pinn"])
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        table(chosen.names or [*SETS, *MADE], chosen.method, Path(folder))
