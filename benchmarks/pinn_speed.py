"""The inverse PINN beside DeepXDE on two ZK vortices: seconds to each RMSE, start-up included.

    python benchmarks/pinn_speed.py [--limit SECONDS] [--seed N] [--programs NAME ...]

Each program runs in a process of its own, and logs its coefficients as it goes. DeepXDE has
float64, L-BFGS, scaled inputs, points drawn where the field is, and the Laplacian differentiated
once for both of its terms. eqdisc has default options. A cell gives the first moment below
an RMSE, and the moment from which the run stays below it.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

TRUTH = np.array([2.0, 0.0, 1.0])
LEVELS = (1e-2, 1e-3, 1e-4)
PEERS = {
    "4x20, 3000 points": {"width": 20, "points": 3000},
    "4x20, 1000 points": {"width": 20, "points": 1000},
    "4x12, 1000 points": {"width": 12, "points": 1000},
}


PROGRAMS = ["eqdisc", *PEERS]


def log(coefficients):
    rmse = float(np.sqrt(np.mean((np.array(coefficients) - TRUTH) ** 2)))
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print("LOG", json.dumps([time.time(), rmse, memory]), flush=True)


def run_eqdisc(path, seed):
    import eqdisc as ed

    fit = ed.identify(
        path, "zk_rlw", method="pinn", seed=seed, monitor=lambda c: log([*c.values()])
    )
    log([*fit.values.values()])


def run_deepxde(path, seed, width, points):
    os.environ["DDE_BACKEND"] = "pytorch"
    import deepxde as dde
    import torch

    dde.config.set_default_float("float64")
    dde.config.set_random_seed(seed)
    data = np.load(path)
    u, axes = data["u"], [data[name] for name in "txy"]
    chance = 0.75 * np.abs(u).ravel() / np.abs(u).sum() + 0.25 / u.size
    index = np.unravel_index(np.random.default_rng(seed).choice(u.size, points, p=chance), u.shape)
    where = np.stack([axis[i] for axis, i in zip(axes, index, strict=True)], axis=1)
    lambdas = [dde.Variable(0.0) for _ in TRUTH]

    def residual(x, u):
        log([value.item() for value in lambdas])
        d = dde.grad.jacobian
        lap = dde.grad.hessian(u, x, i=1, j=1) + dde.grad.hessian(u, x, i=2, j=2)
        terms = (u * d(u, x, j=1), d(lap, x, j=0), d(lap, x, j=1))
        return d(u, x, j=0) + sum(a * term for a, term in zip(lambdas, terms, strict=True))

    box = dde.geometry.Cuboid([axis[0] for axis in axes], [axis[-1] for axis in axes])
    observed = dde.icbc.PointSetBC(where, u[index][:, None])
    network = dde.nn.FNN([3, *[width] * 4, 1], "tanh", "Glorot normal")
    centre, spread = torch.tensor(where.mean(axis=0)), torch.tensor([2.5, 5.0, 5.0])
    network.apply_feature_transform(lambda x: (x - centre) / spread)
    model = dde.Model(dde.data.PDE(box, residual, [observed], anchors=where), network)
    dde.optimizers.set_LBFGS_options(maxiter=10**6, gtol=0)
    # Torch's L-BFGS skips its update where y.s < 1e-10, so a small loss would stall it.
    model.compile("L-BFGS", loss_weights=[1e4, 1e4], external_trainable_variables=lambdas)
    model.train(verbose=0)


def race(label, call, limit):
    """Run a call in a new process, and print its row."""
    began, history = time.time(), []
    command = [sys.executable, __file__, "--child", json.dumps(call)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        for line in child.stdout:
            if line.startswith("LOG"):
                history.append(json.loads(line[3:]))
                if history[-1][0] > began + limit:
                    child.kill()
                    break
    times, errors, memory = np.array(history).T
    worst_to_come = np.maximum.accumulate(errors[::-1])[::-1]

    def first(below):
        return f"{times[below][0] - began:.1f}" if below.any() else "-"

    cells = [f"{first(errors <= level)} / {first(worst_to_come <= level)}" for level in LEVELS]
    last = f"{errors[-1]:.1e} at {times[-1] - began:.0f} s | {memory[-1]:.2f}"
    print(f"| {label} | {' | '.join(cells)} | {last} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--programs", nargs="*", default=PROGRAMS, choices=PROGRAMS)
    parser.add_argument("--child", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        call = json.loads(arguments.child)
        return (run_deepxde if "width" in call else run_eqdisc)(**call)
    from cases import two_vortices

    print(f"| Program | {' | '.join(f'{v:.0e}' for v in LEVELS)} | Last RMSE | GB |")
    print("|---" * (len(LEVELS) + 3) + "|")
    with tempfile.TemporaryDirectory() as folder:
        data = two_vortices().data
        call = {"path": str(Path(folder, "two.npz")), "seed": arguments.seed}
        np.savez(call["path"], **{name: data[name].values for name in data.variables})
        for name in arguments.programs:
            if name == "eqdisc":
                race(name, call, np.inf)
            else:
                race(f"DeepXDE, {name}", call | PEERS[name], arguments.limit)


if __name__ == "__main__":
    main()
