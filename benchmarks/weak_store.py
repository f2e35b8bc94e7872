"""Identify a store that is larger than the memory allowed, alone and on a cluster.

Run: python benchmarks/weak_store.py [--gigabytes 4] [--cap 1.5]

The store holds three dispersive waves with 1% noise, and lies in a temporary folder. The cap is on
the address space of the whole command, so this needs Linux.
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
import zarr
from distributed import Client, LocalCluster, WorkerPlugin
from tables import heading, row

EQUATION, TRUTH = "u_t + a*u_x + b*u_xxx", {"a": 1.0, "b": 0.2}
WAVE_NUMBERS = np.array([0.7, 1.3, 2.9])
STEP, CHUNK = 0.01, 750


def write_store(path, side):
    axis, rng = STEP * np.arange(side), np.random.default_rng(0)
    rates = TRUTH["a"] * WAVE_NUMBERS - TRUTH["b"] * WAVE_NUMBERS**3
    in_time, in_space = (
        np.exp(-1j * np.outer(axis, rates)),
        np.exp(1j * np.outer(WAVE_NUMBERS, axis)),
    )
    group = zarr.open_group(path, mode="w")
    for name in "tx":
        group.create_array(name, data=axis, dimension_names=[name])
    layout = {"chunks": (CHUNK, CHUNK), "compressors": None, "dimension_names": ["t", "x"]}
    u = group.create_array("u", shape=(side, side), dtype=float, **layout)
    for start in range(0, side, CHUNK):
        strip = (in_time[start : start + CHUNK] @ in_space).real
        u[start : start + CHUNK] = strip + 0.012 * rng.standard_normal(strip.shape)
    return u.nbytes


class Crash(WorkerPlugin):
    """Kills the first worker that finishes some number of blocks, and leaves a file to show it."""

    def __init__(self, blocks, mark):
        self.blocks, self.mark = blocks, mark

    def transition(self, key, start, finish, **_):
        self.blocks -= finish == "memory"
        if self.blocks == 0 and not self.mark.exists():
            self.mark.touch()
            os.kill(os.getpid(), 9)


def identify(name, store, cap, *options):
    """Run the command in a process of its own, and print its row."""
    result, began = store.with_name("fit.json"), time.perf_counter()
    command = [Path(sys.executable).with_name("eqdisc"), "identify", store, "--equation", EQUATION]
    process = subprocess.Popen(
        [*command, "--method", "weak", "--json", result, *options],
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)),
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name}: the command failed.")
    fit = json.loads(result.read_text())
    values = [f"{c['value']:.13f} ± {c['stderr']:.1e}" for c in fit["coefficients"].values()]
    seconds = f"{time.perf_counter() - began:.0f}", f"{usage.ru_utime + usage.ru_stime:.0f}"
    row(name, fit["verdict"], *values, f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB", *seconds)


def main(folder, size, cap):
    store, mark, side = folder / "waves.zarr", folder / "killed", int(np.ceil((size / 8) ** 0.5))
    print(f"{side} x {side} values, {write_store(store, side) / 1e9:.2f} GB")
    truths = (f"{name} = {value}" for name, value in TRUTH.items())
    heading("Run", "Verdict", *truths, "Peak memory", "Wall seconds", "CPU seconds")
    identify("One process", store, cap)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": cap}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        identify("Two workers", store, cap, "--cluster", cluster.scheduler_address)
        client.register_plugin(Crash(max(1, (side // 1500) ** 2 // 4), mark))
        identify("Two workers, one killed", store, cap, "--cluster", cluster.scheduler_address)
    if not mark.exists():
        sys.exit("No worker was killed: the store is too small to be streamed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=4)
    parser.add_argument("--cap", type=float, default=1.5, help="in GB")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), 1e9 * arguments.gigabytes, int(1e9 * arguments.cap))
