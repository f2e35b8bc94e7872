"""The forward PINN beside DeepXDE, on the KP soliton and Burgers' shock, start-up included.

    python benchmarks/forward_speed.py [NAME ...] [--limit SECONDS] [--seed N]

Each run has a process of its own. DeepXDE has float64, scaled inputs, 4x20 tanh units, Adam and
then L-BFGS with its stopping tests off; for the shock, half of its points lie near x = 0, which
eqdisc is not told. It is credited with its least error, at the first moment that it came within
10% of it. eqdisc is then asked for that error. Burgers' shock needs EQDISC_DATA.
"""

import argparse
import json
import os
import subprocess
import sys
import time

import numpy as np

SETTINGS = {
    "soliton": {"inside": 1000, "faces": 600, "adam": 200},
    "burgers": {"inside": 2500, "faces": 300, "adam": 1000},
}
BOXES = {
    "soliton": {"t": (-0.2, 0.2), "x": (-2, 2), "y": (-2, 2)},
    "burgers": {"t": (0, 1), "x": (-1, 1)},
}
SOLITON = "9/2*sech((3*x + 6*y - 63*t)/2)^2"


def soliton(points):
    return 4.5 / np.cosh(points @ [-31.5, 1.5, 3]) ** 2


def truth(name):
    """Test points and the solution at them: a seventh of the paper's grid, or all of the file."""
    if name == "burgers":
        from scipy.io import loadmat

        file = loadmat(f"{os.environ['EQDISC_DATA']}/pinns-burgers-shock/burgers_shock.mat")
        return np.dstack(np.meshgrid(file["t"], file["x"])).reshape(-1, 2), file["usol"].ravel()
    axes = [
        np.linspace(*ends, n) for ends, n in zip(BOXES[name].values(), (33, 65, 65), strict=True)
    ]
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)[::7]
    return points, soliton(points)


def log(values, exact):
    error = np.linalg.norm(np.ravel(values) - exact) / np.linalg.norm(exact)
    print("LOG", json.dumps([time.time(), error]), flush=True)


def run_eqdisc(name, seed, precision):
    import eqdisc as ed

    problem = {
        "soliton": ("diff(u_t + 6*u*u_x + u_xxx, x) + 3*u_yy", BOXES[name], SOLITON),
        "burgers": ("u_t + u*u_x = 0.01/pi*u_xx", BOXES[name], 0, "-sin(pi*x)"),
    }
    points, exact = truth(name)
    solution = ed.solve(*problem[name], seed=seed, precision=precision)
    log(solution(**dict(zip(BOXES[name], points.T, strict=True))), exact)


def run_deepxde(name, seed, inside, faces, adam):
    os.environ["DDE_BACKEND"] = "pytorch"
    import deepxde as dde
    import torch

    dde.config.set_default_float("float64")
    dde.config.set_random_seed(seed)
    rng, d = np.random.default_rng(seed), dde.grad.jacobian
    box, (tests, exact) = np.array([*BOXES[name].values()], float).T, truth(name)
    within, edge = (rng.uniform(*box, (count, box.shape[1])) for count in (inside, faces))
    axis = rng.integers(box.shape[1], size=faces)
    edge[np.arange(faces), axis] = box[rng.integers(2, size=faces) * (axis > 0), axis]
    if name == "burgers":
        within[::2, 1] = 0.1 * within[::2, 1] * abs(within[::2, 1])
    known = soliton(edge) if name == "soliton" else -np.sin(np.pi * edge[:, 1])

    def residual(x, u):
        u_x = d(u, x, j=1)
        u_xx = d(u_x, x, j=1)
        if name == "burgers":
            return d(u, x, j=0) + u * u_x - 0.01 / np.pi * u_xx
        kdv = d(u, x, j=0) + 6 * u * u_x + d(u_xx, x, j=1)
        # Its terms are of the order of 100, and would swamp the data.
        return (d(kdv, x, j=1) + 3 * d(d(u, x, j=2), x, j=2)) / 100

    network = dde.nn.FNN([box.shape[1], *[20] * 4, 1], "tanh", "Glorot normal")
    centre, spread = torch.tensor(box.mean(axis=0)), torch.tensor(np.ptp(box, axis=0) / 12**0.5)
    network.apply_feature_transform(lambda x: (x - centre) / spread)
    calls = iter(range(10**9))

    def watched(x, u):
        if next(calls) % 100 == 0:
            with torch.no_grad():
                log(network(torch.tensor(tests)).numpy(), exact)
        return residual(x, u)

    observed = dde.icbc.PointSetBC(edge, known[:, None])
    data = dde.data.PDE(dde.geometry.Hypercube(*box), watched, [observed], anchors=within)
    model = dde.Model(data, network)
    # Torch's L-BFGS skips its update where y.s < 1e-10, so a small loss would stall it.
    weights = [1e6, 1e6]
    model.compile("adam", lr=3e-3, loss_weights=weights)
    model.train(adam, verbose=0)
    dde.optimizers.set_LBFGS_options(maxiter=10**6, gtol=0)
    model.compile("L-BFGS", loss_weights=weights)
    model.train(verbose=0)


def race(call, limit):
    """The times and errors that a call logs, in a new process."""
    began, history = time.time(), []
    command = [sys.executable, __file__, "--child", json.dumps(call)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        for line in child.stdout:
            if line.startswith("LOG"):
                history.append(np.subtract(json.loads(line[3:]), [began, 0]))
                if history[-1][0] > limit:
                    child.kill()
                    break
    return np.transpose(history)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(SETTINGS))
    parser.add_argument("--limit", type=float, default=160, help="DeepXDE's seconds a problem")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--child", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        call = json.loads(arguments.child)
        return (run_deepxde if "adam" in call else run_eqdisc)(**call)
    print("| Problem | DeepXDE | eqdisc | Sooner by |\n|---|---|---|---|")
    for name in arguments.names or SETTINGS:
        call = {"name": name, "seed": arguments.seed}
        times, errors = race(call | SETTINGS[name], arguments.limit)
        least = errors.min()
        theirs = times[errors <= 1.1 * least][0]
        (ours,), (error,) = race(call | {"precision": least / 2}, np.inf)
        ratio = f"{theirs / ours:.0f}x" if error <= least else "not reached"
        print(f"| {name} | {least:.1e} at {theirs:.0f} s | {error:.1e} at {ours:.1f} s | {ratio} |")


if __name__ == "__main__":
    main()
