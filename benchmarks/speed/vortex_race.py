"""The inverse PINN beside DeepXDE on two ZK vortices. Each logs its coefficients as it goes.

DeepXDE's points are drawn where the field is, and its Laplacian is differentiated once for both of
its terms. eqdisc has default options.
"""

import math
from itertools import accumulate

from tables import heading

from speed import deepxde_setup
from speed.bench import number
from speed.processes import log

TRUTH = (2, 0, 1)
LEVELS = (1e-2, 1e-3, 1e-4)
PEERS = ((20, 3000), (20, 1000), (12, 1000))
"""DeepXDE's widths and numbers of points."""
KINDS = ("first below", "stays below")


def beside_deepxde(bench):
    """Two ZK vortices beside DeepXDE"""
    heading("First below / stays below", *(f"{level:.0e}" for level in LEVELS), "Last RMSE", "MB")
    ours, theirs = [], []
    bench.row("eqdisc", race, ours, run_eqdisc)
    for width, points in PEERS:
        bench.row(f"DeepXDE, 4x{width}, {points} points", race, theirs, run_deepxde, width, points)
    if not (ours and theirs):
        return
    for level, least in ((1e-2, 20), (1e-4, 5)):
        for index, kind in enumerate(KINDS):
            best = min(moments(run.events, 1e-2)[index] for run in theirs)
            bound = min(run.seconds for run in theirs) if math.isinf(best) else best
            ratio = bound / moments(ours[0].events, level)[index]
            text = f"Two vortices, {kind} {level:.0e}: {least}x sooner than DeepXDE is at 1e-02"
            bench.target(text, f"{'over ' * math.isinf(best)}{number(ratio)}x", ratio >= least)


def moments(events, level):
    """The first moment below an error, and the moment from which the run stays below it."""
    errors = [event.error for event in events]
    worst_to_come = [*accumulate(errors[::-1], max)][::-1]
    return [
        next((e.seconds for e, error in zip(events, own, strict=True) if error <= level), math.inf)
        for own in (errors, worst_to_come)
    ]


def race(bench, runs, program, *settings):
    path = bench.folder / "two-vortices.npz"
    if not path.exists():
        bench.job(write_vortices, path)
    run = bench.job(program, path, *settings, racing=program is run_deepxde)
    last = run.events[-1]
    runs.append(run)
    cells = (
        " / ".join("-" if math.isinf(s) else f"{s:.1f}" for s in moments(run.events, level))
        for level in LEVELS
    )
    return *cells, f"{last.error:.1e} at {last.seconds:.0f} s", f"{run.megabytes:.0f}"


def write_vortices(path):
    from cases import two_vortices

    import eqdisc as ed

    ed.write(two_vortices().data, path)


def log_rmse(coefficients):
    log(error=math.dist(coefficients, TRUTH) / len(TRUTH) ** 0.5)


def run_eqdisc(path):
    import eqdisc as ed

    fit = ed.identify(path, "zk_rlw", method="pinn", monitor=lambda c: log_rmse([*c.values()]))
    log_rmse([*fit.values.values()])


def run_deepxde(path, width, points):
    import numpy as np

    dde, data = deepxde_setup.load(), np.load(path)
    u, axes = data["u"], [data[name] for name in "txy"]
    chance = 0.75 * np.abs(u).ravel() / np.abs(u).sum() + 0.25 / u.size
    index = np.unravel_index(np.random.default_rng(0).choice(u.size, points, p=chance), u.shape)
    where = np.stack([axis[i] for axis, i in zip(axes, index, strict=True)], axis=1)
    lambdas = [dde.Variable(0.0) for _ in TRUTH]

    def residual(x, u):
        log_rmse([value.item() for value in lambdas])
        d = dde.grad.jacobian
        lap = dde.grad.hessian(u, x, i=1, j=1) + dde.grad.hessian(u, x, i=2, j=2)
        terms = (u * d(u, x, j=1), d(lap, x, j=0), d(lap, x, j=1))
        return d(u, x, j=0) + sum(a * term for a, term in zip(lambdas, terms, strict=True))

    box = dde.geometry.Cuboid([axis[0] for axis in axes], [axis[-1] for axis in axes])
    observed = dde.icbc.PointSetBC(where, u[index][:, None])
    network = deepxde_setup.network(dde, width, where.mean(axis=0), [2.5, 5.0, 5.0])
    model = dde.Model(dde.data.PDE(box, residual, [observed], anchors=where), network)
    deepxde_setup.train_for_ever(dde, model, 1e4, external_trainable_variables=lambdas)
