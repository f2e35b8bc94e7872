"""Reports and sweeps."""

import csv
import statistics

from tables import heading

from speed.bench import TIMES, times
from speed.problems import PROBLEMS, SCALAR
from speed.processes import log, timed

PLAN = """
seeds = {seeds}

[case]
library = "{problem.equation}"
data = "{data.name}"
noise = 0.05
method = "weak"
truth = {{ {truth} }}
"""


def report(bench):
    """Reports: the check by prediction, the figures and the page"""
    heading("Data, 1% noise", "Values", "Page, kB", *TIMES)
    for name, size in [*((name, "usual") for name in SCALAR), (SCALAR[0], "10x")]:
        bench.row(f"{name}, {size}", report_both, name, size)


def report_both(bench, name, size):
    problem, data = PROBLEMS[name], bench.input(name, size)
    fit, page = bench.scratch("fit.json"), bench.scratch("page.html")
    bench.command("identify", data, "--equation", problem.equation, "--method=weak", "--json", fit)
    script = bench.job(write_report, fit, data, page, name == SCALAR[0])
    command = bench.command("report", fit, data, "-o", page)
    return f"{problem.values(size):,}", page.stat().st_size // 1000, *times(script, command)


def write_report(fit, data, page, repeat):
    import eqdisc as ed

    timed(lambda: ed.write_report(ed.Fit.load(fit), page, data), repeat)


def sweep(bench):
    """Sweeps of the weak form over seeds of 5% noise"""
    heading("Data", "Runs", "Median RMSE", *TIMES)
    for name, seeds in ((SCALAR[0], 10), (SCALAR[0], 100), (SCALAR[1], 10)):
        bench.row(f"{name}, usual", sweep_both, name, seeds)


def sweep_both(bench, name, seeds):
    problem, data = PROBLEMS[name], bench.input(name, "usual", noise=0)
    plan, table = bench.scratch("plan.toml"), bench.scratch("runs.csv")
    truth = ", ".join(f"{key} = {value}" for key, value in problem.truth.items())
    plan.write_text(PLAN.format(seeds=seeds, problem=problem, data=data, truth=truth))
    script = bench.job(run_plan, plan)
    command = bench.command("sweep", plan, "--store", bench.scratch("runs"), "-o", table)
    with table.open() as file:
        error = statistics.median(float(run["rmse"]) for run in csv.DictReader(file))
    return seeds, max(error, script.events[-1].error), *times(script, command)


def run_plan(plan):
    import eqdisc as ed

    log(error=timed(lambda: ed.sweep(plan, store=None), repeat=False).rmse.median())
