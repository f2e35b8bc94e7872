"""The spectral solver."""

import sys
from pathlib import Path

from tables import heading

from speed.bench import TIMES, times
from speed.problems import PROBLEMS, SCALAR, SIZES, flags, log_error
from speed.processes import timed

SHARED = 8
"""Every grid has these many points in common along each space axis."""
FINE = {"x": 1024, "xy": 128, "xyz": 56}


def simulate(bench):
    """The simulator"""
    heading("Problem", "Values", "Error", *TIMES)
    for name in SCALAR:
        for size in SIZES:
            bench.row(f"{name}, {size}", simulate_both, name, size)


def simulate_both(bench, name, size):
    problem, command = PROBLEMS[name], None
    reference = bench.folder / f"{name.split(',')[0]}-reference.npy"
    if not reference.exists():
        bench.job(write_reference, name, reference)
    script = bench.job(solve, name, size, reference)
    if size == "usual":
        words = flags("--fix", problem.truth) + flags("--initial", problem.initial)
        words += flags("--domain", problem.domain) + flags("--points", problem.points(size))
        output = bench.scratch("simulated.h5")
        command = bench.command("simulate", "--equation", problem.equation, *words, "-o", output)
    return f"{problem.values(size):,}", script.events[-1].error, *times(script, command)


def last_frame(data):
    frame = data.u.values[-1]
    return frame[tuple(slice(None, None, n // SHARED) for n in frame.shape)]


def write_reference(name, path):
    import numpy as np

    problem = PROBLEMS[name]
    points = {"t": 2} | dict.fromkeys(problem.axes, FINE[problem.axes])
    np.save(path, last_frame(problem.simulate(points, tolerance=1e-11)))


def solve(name, size, reference):
    import numpy as np

    problem = PROBLEMS[name]
    data = timed(lambda: problem.simulate(problem.points(size)), repeat=size != "10x")
    log_error(last_frame(data), np.load(reference))


def beside_py_pde(bench):
    """The simulator beside py-pde"""
    try:
        run = bench.run([sys.executable, Path(__file__).parents[1] / "simulator.py"])
    except OSError as error:
        bench.failures += 1
        print(f"\nFAILED: {error}")
    else:
        print("", *run.lines, sep="\n")
