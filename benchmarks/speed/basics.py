"""Start-up, reading and `check`."""

import sys

from tables import heading

from speed.bench import TIMES, number, public, times
from speed.fitting import fit_by_command, worst_error
from speed.problems import PROBLEMS, SCALAR, log_error
from speed.processes import EQDISC, log, timed

FILES = [
    *((SCALAR[0], "usual", suffix) for suffix in (".h5", ".nc", ".npz", ".mat", ".zarr", ".csv")),
    *((SCALAR[0], size, ".csv") for size in ("small", "10x")),
    (SCALAR[1], "usual", ".csv"),
    *((SCALAR[1], "10x", suffix) for suffix in (".h5", ".mat")),
    *((SCALAR[2], "10x", suffix) for suffix in (".nc", ".zarr")),
]
CHECKS = {
    "Gardner": ("u_t + u*u_x + u^2*u_x + u_xxx", {}),
    "Gardner, order 6, degree 5": ("u_t + u*u_x + u^2*u_x + u_xxx", {"order": 6, "degree": 5}),
    "Camassa-Holm": ("u_t - u_xxt + 3*u*u_x = 2*u_x*u_xx + u*u_xxx", {}),
    "Brusselator": (PROBLEMS["Brusselator, 1-D"].equation, {}),
    "Ginzburg-Landau, 2-D": ("u_t = u + (1 + I)*(u_xx + u_yy) - (1 - I)*abs(u)^2*u", {}),
    "Klein-Gordon, 3-D": ("u_tt = a*(u_xx + u_yy + u_zz) - b*u - g*u^3", {}),
    "The ZK and RLW family": ("u_t + a*u*u_x + b*(u_xxt + u_yyt) + g*(u_xxx + u_xyy)", {}),
}


def startup(bench):
    """Start-up"""
    heading("Whole process, best of 3", "Seconds", "MB", "Worst error")
    bench.row("Python alone", started, [sys.executable, "-c", ""])
    bench.row("`import eqdisc`", started, [sys.executable, "-c", "import eqdisc"])
    bench.row("`eqdisc --help`", started, [EQDISC, "--help"], 0.3)
    bench.row("`eqdisc libraries`", started, [EQDISC, "libraries"])
    bench.row("`eqdisc identify burgers.mat --library burgers --method weak`", burgers)


def started(bench, command, most=None):
    run = min(bench.run(command) for _ in range(3))
    if most:
        text = f"`eqdisc {command[1]}` under {most} s"
        bench.target(text, f"{number(run.seconds)} s", run.seconds < most)
    return number(run.seconds), f"{run.megabytes:.0f}", ""


def burgers(bench):
    words = public("pdefind-burgers/burgers.mat"), "--library", "burgers", "--method", "weak"
    run, fit = min((fit_by_command(bench, *words) for _ in range(3)), key=lambda pair: pair[0])
    bench.target("burgers.mat identified under 2 s", f"{number(run.seconds)} s", run.seconds < 2)
    return number(run.seconds), f"{run.megabytes:.0f}", worst_error(fit, {"a": 1, "nu": 0.1})


def reading(bench):
    """Reading"""
    heading("File", "Values", "Error", *TIMES)
    for name, size, suffix in FILES:
        bench.row(f"{suffix}, {name}, {size}", read_both, name, size, suffix)


def read_both(bench, name, size, suffix):
    path = bench.input(name, size, suffix)
    script = bench.job(read, path, bench.input(name, size))
    values = f"{PROBLEMS[name].values(size):,}"
    return values, script.events[-1].error, *times(script, bench.command("inspect", path))


def read(path, original):
    import eqdisc as ed

    values = timed(lambda: ed.read(path).experiments[0].fields["u"].block())
    import h5py

    with h5py.File(original) as file:
        log_error(values, file["u"][:])


def check(bench):
    """Degeneracies and conservation laws"""
    heading("Equation", "Degeneracies", "Laws", *TIMES)
    for label, (equation, options) in CHECKS.items():
        bench.row(label, check_both, equation, options)


def check_both(bench, equation, options):
    script = bench.job(analyse, equation, options)
    words = [f"--{name}={value}" for name, value in options.items()]
    command = bench.command("check", "--equation", equation, *words)
    return script.events[-1].kinds, script.events[-1].laws, *times(script, command)


def analyse(equation, options):
    import eqdisc as ed

    def both():
        return ed.degeneracies(equation), ed.conservation_laws(equation, **options)

    degeneracies, laws = timed(both)
    log(kinds=len(degeneracies), laws=len(laws))
