"""Run a command or a function in a process of its own, and measure it. Needs Linux."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
EQDISC = Path(sys.executable).with_name("eqdisc")
MARK = "LOG "
REPEATED_FOR = 0.5
"""A quick call is repeated for this many seconds."""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    events: list[SimpleNamespace]
    """What the process logged, each with the `seconds` since it started."""
    lines: list[str]
    """What else it printed."""


def measure(command, *, cpu, limit, racing=False, folder=None, allowed=(0,)):
    """Run a command. Reaching the limit is a failure, unless the run is a race against it."""
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)} | (ONE_THREAD if cpu else {})
    with tempfile.TemporaryFile("w+") as errors:
        began = time.monotonic()
        streams = {"stdout": subprocess.PIPE, "stderr": errors, "text": True}
        with subprocess.Popen(
            [*map(str, command)], cwd=folder, env=environment, **streams
        ) as child:
            timer = threading.Timer(limit, child.kill)
            timer.start()
            try:
                lines = child.stdout.read().splitlines()
            finally:
                timer.cancel()
            _, status, usage = os.wait4(child.pid, 0)
        wall = time.monotonic() - began
        if wall >= limit and not racing:
            raise TimeoutError(f"stopped after {limit:.0f} s")
        if wall < limit and (code := os.waitstatus_to_exitcode(status)) not in allowed:
            errors.seek(0)
            raise ChildProcessError([f"exit status {code}", *errors.read().splitlines()][-1])
    logged = [json.loads(line.removeprefix(MARK)) for line in lines if line.startswith(MARK)]
    events = [SimpleNamespace(seconds=e["cpu"] if cpu else e["wall"] - began, **e) for e in logged]
    seconds = usage.ru_utime + usage.ru_stime if cpu else wall
    printed = [line for line in lines if not line.startswith(MARK)]
    return Run(seconds, usage.ru_maxrss / 1024, events, printed)


def job_command(function, *args):
    """The command that calls a function of this package, with arguments that JSON can hold."""
    call = function.__module__, function.__name__, args
    return [sys.executable, "-m", __name__, json.dumps(call, default=str)]


def log(**figures):
    """In a job: tell the parent these figures, the time and the peak memory so far."""
    own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    cpu = time.process_time() + children.ru_utime + children.ru_stime
    moment = {"wall": time.monotonic(), "cpu": cpu, "megabytes": own.ru_maxrss / 1024}
    print(MARK + json.dumps(moment | figures), flush=True)


def timed(call, repeat=True):
    """In a job: log the end of a first call, then of repeats, which have nothing to import."""
    result = call()
    log(lap=True)
    began = time.monotonic()
    while repeat:
        if "sympy" in sys.modules:
            sys.modules["sympy"].core.cache.clear_cache()
        call()
        log(lap=True)
        repeat = time.monotonic() < began + REPEATED_FOR
    return result


if __name__ == "__main__":
    module, name, arguments = json.loads(sys.argv[1])
    getattr(import_module(module), name)(*arguments)
