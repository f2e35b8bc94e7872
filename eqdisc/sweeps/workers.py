"""Running jobs on local processes or a cluster, and handing back each outcome as it ends."""

from __future__ import annotations

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, as_completed, wait
from contextlib import ExitStack
from typing import Any

from threadpoolctl import threadpool_limits

from eqdisc.clusters import executor_of
from eqdisc.errors import EqdiscError
from eqdisc.sweeps.plans import Case, plain
from eqdisc.sweeps.store import Record

Run = Callable[[Case, int], Any]
Jobs = Mapping[str, tuple[Case, int]]
Outcomes = Generator[tuple[str, Record], None, None]

_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


def attempt(run: Run, case: Case, seed: int) -> Record:
    """One run, on one thread, so that its result does not depend on where it ran."""
    started = time.perf_counter()
    try:
        with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
            returned = run(case, seed)
        record = _record(returned)
        if caught:
            record["result"]["warning"] = " ".join(dict.fromkeys(str(w.message) for w in caught))
    except (Exception, SystemExit) as error:
        record = _failure(error)
    return record | {"seconds": time.perf_counter() - started}


def on_processes(run: Run, jobs: Jobs, workers: int | None) -> Outcomes:
    """Each worker is a pool of its own, so one that dies takes only its own run with it."""
    from joblib.externals import loky

    waiting = list(jobs.items())[::-1]
    running: dict[Future, tuple[str, Any]] = {}

    def give_work(pool: Any = None) -> None:
        pool = pool or loky.ProcessPoolExecutor(
            1, initializer=_follow, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        key, job = waiting.pop()
        running[pool.submit(attempt, run, *job)] = key, pool

    try:
        for _ in range(min(workers or loky.cpu_count(), len(jobs))):
            give_work()
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running[future][0], _outcome(future)
                pool = running.pop(future)[1]
                if future.exception() or not waiting:
                    pool.shutdown(kill_workers=True)
                    pool = None
                if waiting:
                    give_work(pool)
    finally:
        for _, pool in running.values():
            pool.shutdown(kill_workers=True)


def on_cluster(run: Run, jobs: Jobs, cluster: Any) -> Outcomes:
    """`cluster` is a Dask client, cluster or address, or a `concurrent.futures` executor."""
    with executor_of(cluster) as executor, ExitStack() as stack:
        futures = {executor.submit(attempt, run, *job): key for key, job in jobs.items()}
        for future in futures:
            stack.callback(future.cancel)
        for future in as_completed(futures):
            yield futures[future], _outcome(future)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _record(returned: Any) -> Record:
    """`result` is the run's row. What a function returns under `details` is only stored."""
    result = plain(returned if isinstance(returned, Mapping) else {"value": returned})
    details = result.pop("details", None)
    return {"result": {"status": "done"} | result, "details": details}


def _outcome(future: Future) -> Record:
    try:
        return future.result()
    except Exception as error:
        return _failure(error, "The worker was lost, perhaps for lack of memory. ")


def _failure(error: BaseException, preface: str = "") -> Record:
    cause = str(error) if isinstance(error, EqdiscError) else f"{type(error).__name__}: {error}"
    return {"result": {"status": "failed", "error": preface + " ".join(cause.split())}}
