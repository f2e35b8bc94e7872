"""py-pde beside `ed.simulate` at equal error. Run: python benchmarks/simulator.py

py-pde runs compiled, at the longest stable step, with finite differences and (where rocket-fft is
installed and the equation needs no other derivative) with its spectral Laplacian. For each of its
runs, eqdisc gets the coarsest grid and loosest tolerance that are at least as accurate. Times are
CPU seconds without imports. Both solvers' times include their set-up; py-pde's, which is mostly
compilation, is also left out in a column of its own.
"""

import time
import warnings
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import pde
from scipy.signal import resample

import eqdisc as ed

TURN = (0, 2 * np.pi)


class Problem(NamedTuple):
    name: str
    axes: str
    rate: str
    """The right-hand side for eqdisc, and then for py-pde."""
    peer_rate: str
    diffusion: float
    start: str
    end: float
    peer_runs: list[tuple[str, int]]


PROBLEMS = [
    Problem(
        "Burgers, 1-D",
        "x",
        "0.1*u_xx - u*u_x",
        "0.1*laplace(u) - u*d_dx(u)",
        0.1,
        "sin(x)",
        2,
        [("euler", 512), ("adams-bashforth", 512), ("euler", 4096)],
    ),
    Problem(
        "Allen-Cahn, 2-D",
        "xy",
        "0.05*lap(u) + u - u^3",
        "0.05*laplace(u) + u - u**3",
        0.05,
        "0.5*sin(x)*cos(y) + 0.2*cos(2*x + y)",
        4,
        [("adams-bashforth", 128), ("euler", 384), ("spectral", 96)],
    ),
]


def ours(problem, points, tolerance):
    """The last frame, and the seconds that it took."""
    domain = {"t": (0, problem.end)} | dict.fromkeys(problem.axes, TURN)
    counts = {"t": 2} | dict.fromkeys(problem.axes, points)
    started = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        data = ed.simulate(
            f"u_t = {problem.rate}", problem.start, domain, counts, tolerance=tolerance
        )
    return data.u.values[-1], time.process_time() - started


def peer(problem, scheme, points):
    """The last frame, the seconds in all, and the seconds of a second run once compiled."""
    spacing, dimensions, spectral = TURN[1] / points, len(problem.axes), scheme == "spectral"
    # py-pde's points are the centres of cells, so the box moves by half a cell.
    grid = pde.CartesianGrid([np.subtract(TURN, spacing / 2)] * dimensions, points, periodic=True)
    fastest = problem.diffusion * dimensions * (np.pi**2 if spectral else 4) / spacing**2
    reach = {"euler": 2, "adams-bashforth": 1, "spectral": 2.78}[scheme]
    step = problem.end / np.ceil(problem.end * (fastest + 2) / (0.98 * reach))
    start = pde.ScalarField.from_expression(grid, problem.start)
    pde.config["backend.numba.use_spectral"] = spectral
    started = time.process_time()
    solver = pde.solvers.base.SolverBase.from_name(
        "runge-kutta" if spectral else scheme, pde.PDE({"u": problem.peer_rate}), backend="numba"
    )
    stepper = solver.make_stepper(start, step)
    stepper(state := start.copy(), 0, problem.end)
    compiled = time.process_time()
    stepper(start.copy(), 0, problem.end)
    return state.data, compiled - started, time.process_time() - compiled


def error(frame, reference):
    """The largest difference, with the reference interpolated onto the frame's grid."""
    for axis in range(frame.ndim):
        fine = resample(reference, np.lcm(len(frame), reference.shape[axis]), axis=axis)
        reference = fine.take(range(0, fine.shape[axis], fine.shape[axis] // len(frame)), axis)
    return abs(frame - reference).max()


def cheapest(problem, reference, target):
    for points in (32, 48, 64, 96, 128, 192):
        for tolerance in target * np.array([10, 1, 0.1]):
            try:
                frame, seconds = ours(problem, points, min(tolerance, 0.1))
            except ed.SolverError:
                break
            if (reached := error(frame, reference)) <= target:
                return points, reached, seconds
    raise RuntimeError(f"eqdisc did not reach {target:.1e} on {problem.name}.")


def main():
    print(
        "| Problem | py-pde scheme, points | Error | Seconds | Compiled | eqdisc points | Error "
        "| Seconds | Times sooner | Against compiled |\n" + "|---" * 10 + "|"
    )
    for problem in PROBLEMS:
        reference, _ = ours(problem, 256, 1e-10)
        for scheme, count in problem.peer_runs:
            if scheme == "spectral" and not find_spec("rocket_fft"):
                continue
            frame, whole, stepping = peer(problem, scheme, count)
            target = error(frame, reference)
            points, reached, seconds = cheapest(problem, reference, target)
            print(
                f"| {problem.name} | {scheme}, {count} | {target:.1e} | {whole:.1f} "
                f"| {stepping:.3f} | {points} | {reached:.1e} | {seconds:.3f} "
                f"| {whole / seconds:.0f} | {stepping / seconds:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
