"""The forward PINN: on exact solutions, and beside DeepXDE.

DeepXDE has 4x20 units, and Adam before L-BFGS. For the shock, half of its points lie near x = 0,
which eqdisc is not told. It is credited with its least error, at the first moment that it came
within 10% of it. eqdisc is then asked for half of that error.
"""

from tables import heading

from speed import deepxde_setup
from speed.bench import TIMES, number, public, times
from speed.problems import flags, log_error
from speed.processes import timed

EXACT = {
    "Sine-Gordon breather, 1-D": (
        "u_tt = u_xx - sin(u)",
        {"t": (0, 4), "x": (-6, 6)},
        "4*atan(4/3*sin(3*t/5)/cosh(4*x/5))",
    ),
    "Fisher front, 2-D": (
        "u_t = u_xx + u_yy + 6*u*(1 - u)",
        {"t": (0, 1), "x": (-3, 6), "y": (-3, 6)},
        "1/(1 + exp(3*x/5 + 4*y/5 - 5*t))^2",
    ),
    "Nagumo front, 3-D": (
        "u_t = u_xx + u_yy + u_zz + 2*u*(1 - u)*(u - 1/4)",
        {"t": (0, 4), "x": (-4, 4), "y": (-4, 4), "z": (-4, 4)},
        "1/(1 + exp((x + 2*y + 2*z)/3 - t/2))",
    ),
}
"""An equation, a box, and the solution that gives the conditions."""
SOLITON, SHOCK = "KP soliton", "Burgers' shock"
RACES = {
    SOLITON: (
        "diff(u_t + 6*u*u_x + u_xxx, x) + 3*u_yy",
        {"t": (-0.2, 0.2), "x": (-2, 2), "y": (-2, 2)},
        "9/2*sech((3*x + 6*y - 63*t)/2)^2",
    ),
    SHOCK: ("u_t + u*u_x = 0.01/pi*u_xx", {"t": (0, 1), "x": (-1, 1)}, 0, "-sin(pi*x)"),
}
PEER = {SOLITON: (1000, 600, 200), SHOCK: (2500, 300, 1000)}
"""DeepXDE's points inside and on the faces, and its steps of Adam."""
SHOCK_FILE = "pinns-burgers-shock/burgers_shock.mat"


def forward(bench):
    """The forward PINN"""
    heading("Problem", "Error", *TIMES)
    for index, name in enumerate(EXACT):
        bench.row(name, by_script if index else by_command, name)


def by_script(bench, name):
    script = bench.job(solve, name, {})
    return script.events[-1].error, *times(script)


def by_command(bench, name):
    (equation, box, formula), saved = EXACT[name], bench.scratch("solution.json")
    words = "--equation", equation, *flags("--domain", box), "--boundary", formula
    command = bench.command("solve", *words, "--save", saved, allowed=(0, 1))
    return bench.job(judge_saved, name, saved).events[-1].error, *times(command=command)


def solve(name, options):
    import eqdisc as ed

    judge(name, timed(lambda: ed.solve(*(EXACT | RACES)[name], **options), repeat=False))


def judge_saved(name, path):
    import eqdisc as ed

    judge(name, ed.Solution.load(path))


def judge(name, solution):
    points, exact = truth(name)
    log_error(solution(**dict(zip((EXACT | RACES)[name][1], points.T, strict=True))), exact)


def truth(name):
    """Test points, and the solution at them."""
    import numpy as np

    if name == SHOCK:
        from scipy.io import loadmat

        file = loadmat(public(SHOCK_FILE))
        return np.dstack(np.meshgrid(file["t"], file["x"])).reshape(-1, 2), file["usol"].ravel()
    box = np.transpose([*(EXACT | RACES)[name][1].values()])
    points = np.random.default_rng(1).uniform(*box, (10_000, box.shape[1]))
    return points, exact_values(name, points)


def exact_values(name, points):
    import sympy as sp

    _, box, formula = (EXACT | RACES)[name]
    return sp.lambdify([*box], sp.sympify(formula))(*points.T)


def beside_deepxde(bench):
    """The forward PINN beside DeepXDE"""
    heading("Problem", "DeepXDE", "eqdisc", "Sooner by", "MB, DeepXDE / eqdisc")
    for name in RACES:
        bench.row(name, race, name)


def race(bench, name):
    if name == SHOCK:
        public(SHOCK_FILE)
    peer = bench.job(run_deepxde, name, *PEER[name], racing=True)
    least = min(event.error for event in peer.events)
    theirs = next(event.seconds for event in peer.events if event.error <= 1.1 * least)
    solved, judged = bench.job(solve, name, {"precision": least / 2}).events
    return (
        f"{least:.1e} at {number(theirs)} s",
        f"{judged.error:.1e} at {number(solved.seconds)} s",
        f"{number(theirs / solved.seconds)}x" if judged.error <= least else "not reached",
        f"{peer.megabytes:.0f} / {solved.megabytes:.0f}",
    )


def run_deepxde(name, inside, faces, adam):
    from itertools import count

    import numpy as np
    import torch

    dde, rng = deepxde_setup.load(), np.random.default_rng(0)
    box, (tests, exact) = np.array([*RACES[name][1].values()], float).T, truth(name)
    within, edge = (rng.uniform(*box, (n, box.shape[1])) for n in (inside, faces))
    axis = rng.integers(box.shape[1], size=faces)
    edge[np.arange(faces), axis] = box[rng.integers(2, size=faces) * (axis > 0), axis]
    if name == SHOCK:
        within[::2, 1] = 0.1 * within[::2, 1] * abs(within[::2, 1])
    known = -np.sin(np.pi * edge[:, 1]) if name == SHOCK else exact_values(name, edge)
    network = deepxde_setup.network(dde, 20, box.mean(axis=0), np.ptp(box, axis=0) / 12**0.5)
    calls, d = count(), dde.grad.jacobian

    def residual(x, u):
        if next(calls) % 100 == 0:
            with torch.no_grad():
                log_error(network(torch.tensor(tests)).numpy(), exact)
        u_x = d(u, x, j=1)
        u_xx = d(u_x, x, j=1)
        if name == SHOCK:
            return d(u, x, j=0) + u * u_x - 0.01 / np.pi * u_xx
        kdv = d(u, x, j=0) + 6 * u * u_x + d(u_xx, x, j=1)
        # Its terms are of the order of 100, and would swamp the data.
        return (d(kdv, x, j=1) + 3 * d(d(u, x, j=2), x, j=2)) / 100

    observed = dde.icbc.PointSetBC(edge, known[:, None])
    data = dde.data.PDE(dde.geometry.Hypercube(*box), residual, [observed], anchors=within)
    model = dde.Model(data, network)
    model.compile("adam", lr=3e-3, loss_weights=[1e6, 1e6])
    model.train(adam, verbose=0)
    deepxde_setup.train_for_ever(dde, model, 1e6)
