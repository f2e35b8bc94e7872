"""`identify`: the weak form, the screen and the inverse PINN."""

import json
import math

from tables import heading

from speed.bench import TIMES, call_seconds, laps, number, times
from speed.problems import PROBLEMS, SCALAR, SIZES
from speed.processes import log, timed

COLUMNS = ("Data, 1% noise", "Values", "Verdict", "Worst error")
GARDNER, FISHER, NAGUMO, BRUSSELATOR = PROBLEMS


def weak(bench):
    """The weak form"""
    heading(*COLUMNS, *TIMES)
    for name in PROBLEMS:
        sizes = {GARDNER: (*SIZES, "100x"), BRUSSELATOR: ["usual"]}.get(name, SIZES)
        seconds = {}
        for size in sizes:
            bench.row(f"{name}, {size}", fit_both, name, size, {"method": "weak"}, seconds)
        growth(bench, f"the weak form ({name})", seconds, 12)


def screen(bench):
    """The screen, with the generic library"""
    heading(*COLUMNS, *TIMES)
    options = {"method": "weak", "screen": True}
    for name in PROBLEMS:
        for size in SIZES if name in SCALAR[:2] else ["usual"]:
            bench.row(f"{name}, {size}", fit_both, name, size, options, {})


def inverse(bench):
    """The inverse PINN"""
    heading(*COLUMNS, *TIMES)
    seconds = {}
    for size in ("usual", "10x"):
        bench.row(f"{GARDNER}, {size}", pinn_by_script, GARDNER, size, seconds)
    growth(bench, f"the PINN ({GARDNER})", seconds, 1.5)
    for name in (FISHER, NAGUMO):
        bench.row(f"{name}, usual", pinn_by_command, name, "usual")


def growth(bench, what, seconds, most):
    for less, more in (("usual", "10x"), ("10x", "100x")):
        if less in seconds and more in seconds:
            ratio = seconds[more] / seconds[less]
            text = f"Ten times the data costs {what} at most {most}x: {less} to {more}"
            bench.target(text, f"{number(ratio)}x", ratio <= most)


def fit_both(bench, name, size, options, seconds):
    path, problem, screened = bench.input(name, size), PROBLEMS[name], "screen" in options
    library = "generic" if screened else problem.equation
    script = bench.job(identify, path, library, options, True)
    words = ["--library", library, "--screen"] if screened else ["--equation", library]
    command, again = fit_by_command(bench, path, *words, "--method", "weak")
    seconds[size] = call_seconds(script)
    truth = problem.terms if screened else problem.truth
    return *judged(name, size, truth, script.events[-1].fit, again), *times(script, command)


def pinn_by_script(bench, name, size, seconds):
    problem = PROBLEMS[name]
    script = bench.job(identify, bench.input(name, size), problem.equation, {"method": "pinn"})
    seconds[size] = laps(script)[0].seconds
    return *judged(name, size, problem.truth, script.events[-1].fit), *times(script)


def pinn_by_command(bench, name, size):
    words = bench.input(name, size), "--equation", PROBLEMS[name].equation, "--method", "pinn"
    command, fit = fit_by_command(bench, *words)
    return *judged(name, size, PROBLEMS[name].truth, fit), *times(command=command)


def identify(path, library, options, repeat=False):
    import eqdisc as ed

    fit = timed(lambda: ed.identify(path, library, **options), repeat).to_dict()
    log(fit={key: fit[key] for key in ("status", "verdict", "coefficients", "selected")})


def fit_by_command(bench, *words):
    result = bench.scratch("fit.json")
    return bench.command("identify", *words, "--json", result), json.loads(result.read_text())


def judged(name, size, truth, *fits):
    """The cells under COLUMNS. Of several fits, the worst counts."""
    verdicts = {verdict(fit, truth) for fit in fits}
    error = max(worst_error(fit, truth) for fit in fits)
    return f"{PROBLEMS[name].values(size):,}", ", ".join(sorted(verdicts)), error


def verdict(fit, truth):
    text = fit["verdict"] if fit["status"] == "converged" else f"{fit['verdict']} ({fit['status']})"
    return text if set(fit["selected"]) == set(truth) else f"{text}, wrong terms"


def worst_error(fit, truth):
    values = [(fit["coefficients"][name]["value"], true) for name, true in truth.items()]
    return max(math.inf if value is None else abs(value / true - 1) for value, true in values)
