"""Time every feature of eqdisc, beside its peers. The method is in docs/speed.md.

    python benchmarks/bench.py [SECTION ...] [--only WORD] [--cpu] [--limit SECONDS]

The tables are printed as they fill, and written to build/speed.md.
"""

import argparse
import os
import platform
import re
import sys
from contextlib import redirect_stdout
from importlib.metadata import distributions
from pathlib import Path

from speed import basics, fitting, forward, outputs, pysindy_race, simulation, vortex_race
from speed.bench import Bench
from tables import heading, row

SECTIONS = {
    "startup": basics.startup,
    "reading": basics.reading,
    "check": basics.check,
    "simulate": simulation.simulate,
    "py-pde": simulation.beside_py_pde,
    "weak": fitting.weak,
    "screen": fitting.screen,
    "pysindy": pysindy_race.beside_pysindy,
    "inverse": fitting.inverse,
    "vortices": vortex_race.beside_deepxde,
    "forward": forward.forward,
    "forward-race": forward.beside_deepxde,
    "report": outputs.report,
    "sweep": outputs.sweep,
}
PACKAGES = ("numpy", "torch", "pysindy", "deepxde", "py-pde")
BUILD = Path(__file__).resolve().parents[1] / "build"


class Tee:
    def __init__(self, *streams):
        self.streams = streams

    def write(self, text):
        for stream in self.streams:
            stream.write(text)

    def flush(self):
        for stream in self.streams:
            stream.flush()


def machine(cpu):
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = {d.name.lower(): d.version for d in distributions()}
    packages = ", ".join(f"{name} {versions[name]}" for name in PACKAGES if name in versions)
    clock = "CPU seconds on one thread" if cpu else "seconds on the clock"
    return (
        f"{processor[1] if processor else platform.machine()}, {len(os.sched_getaffinity(0))} "
        f"cores. Python {platform.python_version()}, {packages}. Times are {clock}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    parser.add_argument("--only", default="", help="run the rows whose label holds this")
    parser.add_argument("--cpu", action="store_true", help="CPU time on one thread")
    parser.add_argument("--limit", type=float, default=60, help="DeepXDE's seconds a run")
    parser.add_argument("--timeout", type=float, default=240, help="any process's seconds")
    parser.add_argument("--output", type=Path, default=BUILD / "speed.md")
    options = parser.parse_args()
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"No section {unknown[0]}. There are {', '.join(SECTIONS)}.")
    bench = Bench(BUILD / "bench", options.cpu, options.only, options.limit, options.timeout)
    with options.output.open("w") as file, redirect_stdout(Tee(sys.stdout, file)):
        print(machine(options.cpu))
        for name in options.sections or SECTIONS:
            print(f"\n### {SECTIONS[name].__doc__}")
            SECTIONS[name](bench)
        if bench.targets:
            print("\n### Targets")
            heading("Target", "Measured", "Met")
            for target in bench.targets:
                row(*target)
    return bool(bench.failures)


if __name__ == "__main__":
    sys.exit(main())
