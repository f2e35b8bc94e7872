"""py-pde beside `ed.simulate`: the time to reach an error. Run: python benchmarks/simulator.py

Each program gets the grid and the stepper that reach the error soonest. eqdisc's are searched for
here. py-pde compiles anew for each choice, so only its best are listed: of finite differences and
the spectral Laplacian, with Euler, Adams-Bashforth or Runge-Kutta steps at the limit of stability,
or SciPy's implicit BDF, which is told where the Jacobian of differences is zero. Burgers' term is
in conservative form, which cuts py-pde's error to a third.

Times are the least CPU time of a few runs, without imports or reading the equation and the start.
py-pde's compilation is given apart. eqdisc's time includes deriving its solver.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pde
from scipy.fft import next_fast_len
from scipy.signal import resample
from scipy.sparse import diags_array
from tables import heading, row

import eqdisc as ed

TURN = (0, 2 * np.pi)
REACH = {"euler": 2, "adams-bashforth": 1, "runge-kutta": 2.78}
"""The longest stable step, times the fastest rate of decay."""


class Peer(NamedTuple):
    stepper: str
    points: int
    tolerance: float = 0
    """For SciPy's steppers."""
    spectral: bool = False


class Problem(NamedTuple):
    name: str
    axes: str
    equation: str
    peer_rate: str
    fastest: Callable[[float], float]
    """The fastest rate of decay, from the size of the Laplacian's largest eigenvalue."""
    start: str
    end: float
    peers: dict[float, Peer]
    """By the error to reach."""


WAVES = "0.5*sin(x)*cos(y) + 0.2*cos(2*x + y)"
PROBLEMS = [
    Problem(
        "Burgers, 1-D",
        "x",
        "u_t + u*u_x = 0.1*u_xx",
        "0.1*laplace(u) - d_dx(u**2/2)",
        lambda k2: 0.1 * k2 + 2,
        "sin(x)",
        2,
        {1e-3: Peer("euler", 196), 1e-5: Peer("BDF", 1500, 1e-6), 1e-7: Peer("BDF", 16400, 1e-8)},
    ),
    Problem(
        "Cahn-Hilliard, 2-D",
        "xy",
        "u_t = lap(u^3 - u - 0.1*lap(u))",
        "laplace(u**3 - u - 0.1*laplace(u))",
        lambda k2: 0.1 * k2**2 + k2,
        WAVES,
        1,
        {
            1e-3: Peer("euler", 20, spectral=True),
            1e-5: Peer("BDF", 30, 1e-6, spectral=True),
            1e-7: Peer("runge-kutta", 42, spectral=True),
        },
    ),
    Problem(
        "Allen-Cahn, 2-D",
        "xy",
        "u_t = 0.05*lap(u) + u - u^3",
        "0.05*laplace(u) + u - u**3",
        lambda k2: 0.05 * k2 + 2,
        WAVES,
        4,
        {
            1e-3: Peer("runge-kutta", 30, spectral=True),
            1e-7: Peer("runge-kutta", 63, spectral=True),
        },
    ),
]


def first_field(problem, points):
    # py-pde's points are the centres of cells, so the box moves by half a cell.
    bounds = [np.subtract(TURN, np.pi / points)] * len(problem.axes)
    grid = pde.CartesianGrid(bounds, points, periodic=True)
    return pde.ScalarField.from_expression(grid, problem.start)


def ours(problem, points, tolerance):
    """A function that gives the last frame."""
    equation = ed.Equation(problem.equation, coords=["t", *problem.axes])
    domain = {"t": (0, problem.end)} | dict.fromkeys(problem.axes, TURN)
    counts = {"t": 2} | dict.fromkeys(problem.axes, points)
    start = first_field(problem, points).data
    return lambda: ed.simulate(equation, start, domain, counts, tolerance=tolerance).u.values[-1]


def theirs(problem, peer):
    """The same from py-pde, which compiles here and in the function's first call."""
    pde.config["backend.numba.use_spectral"] = peer.spectral
    start, equation = first_field(problem, peer.points), pde.PDE({"u": problem.peer_rate})
    make = partial(pde.solvers.base.SolverBase.from_name, pde=equation, backend="numba")
    if peer.stepper in REACH:
        largest = len(problem.axes) * (peer.points / (2 if peer.spectral else np.pi)) ** 2
        steps = np.ceil(problem.end * problem.fastest(largest) / (0.98 * REACH[peer.stepper]))
        stepper = make(peer.stepper).make_stepper(start, problem.end / steps)
    else:
        options = dict.fromkeys(["rtol", "atol"], peer.tolerance)
        if not peer.spectral:
            options["jac_sparsity"] = neighbours(peer.points)
        stepper = make("scipy", method=peer.stepper, **options).make_stepper(start)

    def run():
        stepper(state := start.copy(), 0, problem.end)
        return state.data

    return run


def neighbours(points):
    """The points that each one's rate depends on, on a circle."""
    return diags_array(
        np.ones(5), offsets=[1 - points, -1, 0, 1, points - 1], shape=(points, points)
    )


def timed(run):
    """The least time of up to seven calls, or of a second's worth."""
    times = []
    while len(times) < 7 and sum(times) < 1:
        started = time.process_time()
        run()
        times.append(time.process_time() - started)
    return min(times)


def error(frame, reference):
    """The largest difference, with the reference interpolated onto the frame's grid."""
    for axis in range(frame.ndim):
        fine = resample(reference, np.lcm(len(frame), reference.shape[axis]), axis=axis)
        reference = fine.take(range(0, fine.shape[axis], fine.shape[axis] // len(frame)), axis)
    return abs(frame - reference).max()


def cheapest(problem, reference, level):
    """eqdisc's coarsest grid, and loosest tolerance on it, that reach an error."""
    for points in sorted({next_fast_len(n, real=True) for n in range(16, 200)}):
        for tolerance in level * np.array([100, 30, 10, 3, 1]):
            run = ours(problem, points, tolerance)
            try:
                reached = error(run(), reference)
            except ed.SolverError:
                break
            if reached <= level:
                return run, f"{points}, {tolerance:.0e}", reached
    raise RuntimeError(f"eqdisc did not reach {level:.0e} on {problem.name}.")


def race(problem, reference, level, peer):
    started = time.process_time()
    peer_run = theirs(problem, peer)
    peer_error = error(peer_run(), reference)
    first, peer_time = time.process_time() - started, timed(peer_run)
    run, settings, reached = cheapest(problem, reference, level)
    own_time = timed(run)
    row(
        *(problem.name, f"{level:.0e}"),
        f"{peer.points}, {'spectral' if peer.spectral else 'differences'}, {peer.stepper}",
        *(peer_error, f"{first - peer_time:.1f}", f"{1e3 * peer_time:.1f}"),
        *(settings, reached, f"{1e3 * own_time:.1f}", f"{peer_time / own_time:.3g}"),
    )


def main():
    heading(
        *("Problem", "Error to reach", "py-pde: points, scheme", "Error", "Compiling, s", "ms"),
        *("eqdisc: points, tolerance", "Error", "ms", "Times faster"),
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The grid is too coarse")
        for problem in PROBLEMS:
            reference = ours(problem, 256 // len(problem.axes), 1e-11)()
            for level, peer in problem.peers.items():
                race(problem, reference, level, peer)


if __name__ == "__main__":
    main()
