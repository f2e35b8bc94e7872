"""Rerun the KP paper: `python examples/kp_paper.py [NAME ...]`.

Miao and Chen, "Physics-informed neural networks method in high-dimensional integrable systems",
Mod. Phys. Lett. B (2022). Each problem is solved forward from its values on the first time and the
side faces, and then its equation is identified from the exact solution on the same grid.
"""

import time
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import sympy as sp
import xarray as xr
from matplotlib.figure import Figure

import eqdisc as ed


class Problem(NamedTuple):
    solution: str
    """Its name in `ed.solutions`."""
    s: int
    halves: dict[str, float]
    """The box's half-width along each axis."""
    times: int
    paper: str


PROBLEMS = {
    "soliton": Problem("kp_soliton", 3, {"t": 0.2, "x": 2, "y": 2}, 33, "5.7e-04 in 1,482 s"),
    "two-solitons": Problem("kp_solitons", 3, {"t": 0.5, "x": 4, "y": 2}, 33, "4.7e-03 in 7,868 s"),
    "breather": Problem("kp_breather", -3, {"t": 1, "x": 4, "y": 4}, 33, "1.9e-03 in 7,850 s"),
    "lump": Problem("kp_lump", -1, {"t": 1.5, "x": 4, "y": 4}, 33, "1.8e-03 in 2,150 s"),
    "rogue": Problem("kp_rogue_wave", -1, dict.fromkeys("txy", 6), 65, "2.6e-03 in 2,368 s"),
    "rogue-3d": Problem("kp3_rogue_wave", -1, dict.fromkeys("txyz", 6), 33, "not run"),
}


def exact(problem):
    """The formula, and its values on the paper's grid. With z, each axis has 33 points."""
    formula = getattr(ed.solutions, problem.solution)()
    across = 65 if len(problem.halves) == 3 else 33
    axes = {
        name: np.linspace(-half, half, problem.times if name == "t" else across)
        for name, half in problem.halves.items()
    }
    values = sp.lambdify(sp.symbols(list(axes)), formula, cse=True)(*np.ix_(*axes.values()))
    return formula, xr.DataArray(values, axes, list(axes), name="u")


def forward(case, seed):
    problem = PROBLEMS[case["name"]]
    formula, truth = exact(problem)
    equation = ed.solutions.kp_equation(problem.s, len(problem.halves) - 1)
    domain = {name: (-half, half) for name, half in problem.halves.items()}
    began = time.process_time()
    solution = ed.solve(equation, domain, boundary=formula, seed=seed, **case["options"])
    seconds = time.process_time() - began
    u = solution.sample({name: truth[name].values for name in domain}).u
    draw(u, truth, case["name"]).savefig(Path(case["folder"], f"{case['name']}-{seed}.png"))
    return {
        "status": solution.status,
        "l2": np.linalg.norm(u - truth) / np.linalg.norm(truth),
        "estimate": solution.error,
        "cpu": seconds,
        "conditions": "values and u_x" if solution.details["completed"] else "values",
    }


def inverse(case, seed):
    problem = PROBLEMS[case["name"]]
    fit = ed.identify(exact(problem)[1], "kp", method=case["method"], seed=seed)
    truth = {"a": 6, "b": 1, "s": problem.s}
    if fit.verdict == "degenerate":
        direction = np.array([fit.open_directions[0].get(name, 0) for name in truth])
        found = "open along ({:.5g}, {:.5g}, {:.5g})".format(*direction / direction[1])
    else:
        errors = [value - truth[name] for name, value in fit.values.items()]
        found = f"RMSE {np.sqrt(np.mean(np.square(errors))):.1e}"
    return {"status": fit.status, "verdict": fit.verdict, "found": found}


def draw(u, truth, title):
    """The paper's kinds of figure at three times: the surface, a section, and the error."""
    figure = Figure(figsize=(13, 10), layout="constrained")
    figure.suptitle(title + (", at z = 0" if "z" in u.dims else ""))
    if "z" in u.dims:
        u, truth = (field.sel(z=0, method="nearest") for field in (u, truth))
    x, y = np.meshgrid(u.x, u.y, indexing="ij")
    for column, index in enumerate(np.array([1, 2, 3]) * (u.sizes["t"] - 1) // 4, 1):
        ours, true = u.isel(t=index), truth.isel(t=index)
        surface = figure.add_subplot(3, 3, column, projection="3d")
        surface.plot_surface(x, y, ours.values, cmap="viridis", rstride=1, cstride=1)
        surface.set(title=f"t = {float(ours.t):.3g}", xlabel="x", ylabel="y", zlabel="u")
        section = figure.add_subplot(3, 3, 3 + column)
        section.plot(u.x, true.sel(y=0, method="nearest"), lw=3, label="exact")
        section.plot(u.x, ours.sel(y=0, method="nearest"), "--", label="PINN")
        section.set(xlabel="x", ylabel="u at y = 0")
        section.legend()
        errors = figure.add_subplot(3, 3, 6 + column, xlabel="x", ylabel="y")
        figure.colorbar(errors.pcolormesh(x, y, abs(ours - true), cmap="magma"), label="|error|")
    return figure


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(PROBLEMS)), metavar="[NAME ...]")
@click.option("--quick", is_flag=True, help="Stop training at an error of 1e-3, or 40 steps.")
@click.option("--method", type=click.Choice(["weak", "pinn"]), default="weak", help="To identify.")
@click.option("--workers", type=click.IntRange(1), help="Local processes.  [default: one a core]")
@click.option("--store", type=Path, default="kp-paper-runs", help="Where runs and figures go.")
def main(names, quick, method, workers, store):
    """Run the named problems, or all. The same command resumes after a stop."""
    names = list(names or PROBLEMS)
    store.mkdir(exist_ok=True)
    options = {"precision": 1e-3, "steps": 40} if quick else {}
    cases = [{"name": name, "options": options, "folder": str(store)} for name in names]
    runs = ed.sweep(cases, run=forward, store=store, workers=workers)
    click.echo("| Problem | The paper | Error | Estimate | CPU s | Status | Given on the faces |")
    click.echo("|---" * 7 + "|")
    for name, run in zip(names, checked(runs), strict=True):
        figures = f"{run.l2:.1e} | {run.estimate:.1e} | {run.cpu:.0f} | {run.status}"
        click.echo(f"| {name} | {PROBLEMS[name].paper} | {figures} | {run.conditions} |")
    click.echo(f"\nThe figures are in {store}.\n")

    if names := [name for name in names if "z" not in PROBLEMS[name].halves]:
        cases = [{"name": name, "method": method} for name in names]
        runs = ed.sweep(cases, run=inverse, store=store, workers=workers)
        click.echo(f"| Problem | Verdict ({method}) | (a, b, s) |\n|---|---|---|")
        for name, run in zip(names, checked(runs), strict=True):
            click.echo(f"| {name} | {run.verdict} | {run.found} |")


def checked(runs):
    if "error" in runs and runs.error.notna().any():
        raise click.ClickException("; ".join(runs.error.dropna()))
    return runs.itertuples()


if __name__ == "__main__":
    main()
