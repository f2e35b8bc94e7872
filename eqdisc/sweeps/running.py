"""`sweep`: cases and seeds in, a table out."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import pandas as pd

from eqdisc import __version__
from eqdisc.errors import InputError
from eqdisc.files import PathLike
from eqdisc.progress import with_bar
from eqdisc.sweeps import tables
from eqdisc.sweeps.fingerprints import fingerprint
from eqdisc.sweeps.plans import plan
from eqdisc.sweeps.store import Store, case_key
from eqdisc.sweeps.workers import Run, on_cluster, on_processes
from eqdisc.text import listing


def sweep(
    cases: Any,
    grid: Mapping[str, Any] | None = None,
    seeds: Any = None,
    *,
    run: Run | None = None,
    store: PathLike | None = "eqdisc-runs",
    workers: int | None = None,
    cluster: Any = None,
) -> pd.DataFrame:
    """Run every case at every point of a grid, with every seed.

    Args:
        cases: A dict of settings, a list of them, or the path of a TOML file.
        grid: Lists of values by setting. A dotted key, as in `{"fix.eps": [0, 0.1]}`, reaches into
            a dict.
        seeds: A count or a list. By default the file's, or else one.
        run: A function of (case, seed) that returns a dict or a number. By default a case is
            simulated or read, and then identified.
        store: The folder that keeps each run as it ends, and from which a sweep resumes. A run is
            repeated if it failed, or if its case, files or function changed. None keeps nothing.
        workers: The number of local processes, each on one thread. By default, one a core.
        cluster: A Dask client or scheduler address, or any `concurrent.futures` executor, to use
            in place of local processes.

    Returns:
        A row for each run: `case`, the settings that vary, `seed`, `status`, the results, and
        `error`. `sweep_summary` reduces it. `attrs["seconds"]` lists the runs' times.
    """
    if workers is not None and (not isinstance(workers, int) or workers < 1):
        raise InputError(f"The number of workers must be a whole number from 1, not {workers!r}.")
    if workers and cluster is not None:
        raise InputError("Give a number of local workers or a cluster, not both.")
    planned, seeds = plan(cases, grid, seeds)
    code = None if run is None else fingerprint(run)
    if run is None:
        from eqdisc.sweeps import fitting

        run = fitting.fit_case
        for case in planned:
            fitting.check(case)
    names = [case_key(case, code) for case in planned]
    keys = {(i, seed): f"{name}-{seed}" for i, name in enumerate(names) for seed in seeds}

    kept = Store(store)
    records = {key: record for key in keys.values() if (record := kept.finished(key))}
    if others := sorted({record["version"] for record in records.values()} - {__version__}):
        warnings.warn(
            f"Some runs in {store} were made by eqdisc {listing(others)}, and are kept. To repeat "
            "them with this version, name another store.",
            stacklevel=2,
        )
    jobs = {key: (planned[i], seed) for (i, seed), key in keys.items() if key not in records}
    local = cluster is None or not jobs
    ended = on_processes(run, jobs, workers) if local else on_cluster(run, jobs, cluster)
    with closing(ended):
        for key, outcome in with_bar(ended, "Runs", len(jobs)):
            case, seed = jobs[key]
            records[key] = {"case": case, "seed": seed} | outcome
            kept.keep(key, records[key])
    return tables.table(planned, [(i, seed, records[key]) for (i, seed), key in keys.items()])
