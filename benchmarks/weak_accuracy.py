"""The weak form's accuracy. Run: python benchmarks/weak_accuracy.py [--seeds N] [TABLE...]

The tables are screen, units, zk, public and gaps.
"""

import argparse
import itertools

import numpy as np
import scipy.io
from cases import CASES
from tables import heading, row
from weak_cases import PDEFIND, changed, errors, noisy, pdefind, public

import eqdisc as ed
from eqdisc.data.observations import Grid
from eqdisc.preparation import prepare

UNIT = {"axes": {"t": "0:1", "x": "0:1"}, "dims": "x,t"}
BURGERS, KDV = "u_t + a*u*u_x = b*u_xx", "u_t + a*u*u_x + b*u_xxx"
KS, NLS = "u_t + a*u*u_x + b*u_xx + c*u_xxxx", "I*u_t + a*u_xx + b*abs(u)^2*u"
CUBIC = "u_t = a*u_xx + b*u + c*u^3"
PUBLIC = [
    ("pdefind-burgers/*.mat", BURGERS, (1, 0.1), {}),
    ("pdefind-kdv/*.mat", KDV, (6, 1), {}),
    ("pdefind-ks/*.mat", KS, (1, 1, 1), {}),
    ("pdefind-nls/*.mat", NLS, (0.5, 1), {}),
    ("pdefind-qho/*.mat", "I*u_t + a*u_xx = b*x^2*u", (0.5, 0.5), {}),
    ("pinns-burgers-shock/*.mat", BURGERS, (1, 0.01 / np.pi), {}),
    ("pinns-allen-cahn/*.mat", CUBIC, (1e-4, 5, -5), {}),
    ("pinns-kdv/*.mat", KDV, (1, 0.0025), {}),
    ("pinns-nls/*.mat", NLS, (0.5, 1), {}),
    ("deephpms-ks/*.mat", KS, (1, 1, 1), {}),
    ("kd-chafee-infante/*.npy", CUBIC, (1, -1, 1), {}),
    (
        "kd-fisher-nonlinear/*.mat",
        "u_t = a*u*u_xx + b*u_x^2 + c*u + d*u^2",
        (0.02, 0.02, 10, -10),
        {},
    ),
    ("epde-wave/*.csv", "u_tt = a*u_xx", (0.04,), UNIT),
    ("epde-kdv-forced/*.csv", f"{KDV} = c*cos(t)*sin(x)", (6, 1, 1), UNIT),
    (
        "eqgpt-burgers-2d/*.mat",
        "u_t + a*u*u_x + b*u*u_y = c*u_xx + d*u_yy",
        (1, 1, 0.01, 0.01),
        {},
    ),
    (
        "deepxde-reaction/*.npz",
        "Ca_t = a*Ca_xx - b*Ca*Cb^2; Cb_t = c*Cb_xx - d*Ca*Cb^2",
        (0.002, 0.1, 0.002, 0.2),
        {"dims": "t,x"},
    ),
    (
        "deepymod-advection-diffusion-2d/*.mat",
        "u_t = a*u_y + b*u_xx + c*u_yy",
        (0.2, 0.25, 0.25),
        {},
    ),
    ("pinnacle-burgers-comsol/*.dat", BURGERS, (1, 0.01 / np.pi), {}),
]


def screened(data, truth):
    """Whether the screen is right, and the worst relative error."""
    fit = ed.identify(data, "generic", method="weak", screen=True)
    right = fit.verdict == "identified" and set(fit.selected) == set(truth)
    return right, errors(fit, truth)[0].max()


def screen(seeds):
    levels = (0, 0.01, 0.1, 0.5)
    heading("Median worst error (seeds right)", *(f"{level:.0%} noise" for level in levels))
    for name, truth in PDEFIND.items():
        clean, cells = pdefind(name), []
        for level in levels:
            count = seeds if level else 1
            runs = [screened(noisy(clean, level, seed), truth) for seed in range(count)]
            right, worst = np.transpose(runs)
            cells.append(f"{np.median(worst):.1e} ({right.sum():.0f}/{count})")
        row(name, *cells)


def units(seeds):
    changes = list(itertools.product("txu", (1e-3, 1e3)))
    heading("Worst error, 10% noise", "as it is", *(f"{k} times {by:g}" for k, by in changes))
    for name, truth in PDEFIND.items():
        data, cells = noisy(pdefind(name), 0.1, 0), []
        for key, by in [("u", 1), *changes]:
            t, x, u = (by if key == k else 1 for k in "txu")
            scaled = changed(
                data, lambda g, t=t, x=x, u=u: Grid((g.axes[0] * t, g.axes[1] * x), g.values * u)
            )
            true = {
                k: v * x ** k.count("x") / t / u ** (k.count("u") - 1) for k, v in truth.items()
            }
            right, worst = screened(scaled, true)
            cells.append(f"{worst:.3e}" if right else "wrong")
        row(name, *cells)


def zk(seeds):
    heading("101 x 200 x 100", "Verdict", "RMSE, clean", "Median RMSE, 10% noise", "Rejected")
    for name in ("two_vortices_zk", "gaussian", "oval", "shear1", "shear2", "drift_wave"):
        library, data, truth = CASES[name]()
        library, clean = prepare(data, library)
        count = seeds if name in ("two_vortices_zk", "oval") else 1
        sets = [clean, *(noisy(clean, 0.1, seed) for seed in range(count))]
        fits = [ed.identify(data, library, method="weak") for data in sets]
        sizes = np.abs([true or 1 for true in truth.values()])
        rmse = [np.sqrt(np.mean((errors(fit, truth)[0] * sizes) ** 2)) for fit in fits]
        rejected = [model for model, test in fits[0].models.items() if test.verdict == "rejected"]
        row(name, fits[0].verdict, rmse[0], np.median(rmse[1:]), ", ".join(rejected))


def public_sets(seeds):
    heading("Public simulation", "Verdict", "Worst error", "Its stderr", "Misfit")
    for pattern, equation, truth, options in PUBLIC:
        data = public(pattern)
        if "advection" in pattern:
            table = scipy.io.loadmat(data[0])["Expression1"].reshape(41, 41, 41, 4).astype(float)
            data = {"x": table[:, 0, 0, 0], "y": table[0, :, 0, 1], "t": table[0, 0, :, 2]}
            data, options = data | {"u": table[..., 3]}, {"dims": "x,y,t"}
        fit = ed.identify(data, equation, method="weak", **options)
        error, stderr = errors(fit, dict(zip("abcd", truth, strict=False)))
        folder = pattern.split("/")[0]
        row(folder, fit.verdict, error.max(), stderr[error.argmax()], fit.misfit.relative)


def gaps(seeds):
    def random(grid, rng):
        return Grid(grid.axes, np.where(rng.random(grid.shape) < 0.3, np.nan, grid.values))

    def block(grid, rng):
        values = grid.values.copy()
        values[70:130, 150:300] = np.nan
        return Grid(grid.axes, values)

    def outliers(grid, rng):
        wild = (rng.random(grid.shape) < 0.01) * rng.normal(0, 10 * grid.values.std(), grid.shape)
        return Grid(grid.axes, grid.values + wild)

    def uneven(grid, rng):
        kept = [np.sort(rng.choice(n, n * 2 // 3, replace=False)) for n in grid.shape]
        axes = tuple(axis[index] for axis, index in zip(grid.axes, kept, strict=True))
        return Grid(axes, grid.values[np.ix_(*kept)])

    damages = {
        "30% missing at random": random,
        "a block missing": block,
        "1% wild outliers": outliers,
        "a third of the times and places missing": uneven,
    }
    levels, clean = (0, 0.01, 0.1), pdefind("pdefind-kdv")
    heading("pdefind-kdv: median worst error (seeds right)", *(f"{n:.0%} noise" for n in levels))
    for name, damage in damages.items():
        cells = []
        for level in levels:
            runs = []
            for seed in range(seeds):
                rng = np.random.default_rng([seed, 1])
                data = changed(noisy(clean, level, seed), lambda g, d=damage, r=rng: d(g, r))
                fit = ed.identify(data, KDV, method="weak")
                error, stderr = errors(fit, {"a": 6, "b": 1})
                runs.append((fit.verdict == "identified" and all(error < 3 * stderr), error.max()))
            right, worst = np.transpose(runs)
            cells.append(f"{np.median(worst):.1e} ({right.sum():.0f}/{seeds})")
        row(name, *cells)


TABLES = {"screen": screen, "units": units, "zk": zk, "public": public_sets, "gaps": gaps}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    for table in arguments.tables:
        TABLES[table](arguments.seeds)
