"""The screen beside PySINDy's weak form. Both choose among the same terms.

Errors are medians over samples of noise. For each number of test functions, PySINDy gets the width
and threshold whose median is least, and only one fit with those is timed. eqdisc gets no option.
"""

import math
import statistics
import time
import warnings

from tables import heading

from speed.bench import call_seconds, number, public
from speed.problems import PROBLEMS, SCALAR
from speed.processes import log, timed

SAMPLES = 5
WIDTHS = (0.05, 0.1, 0.2)
"""Half a test function's width, as a share of each axis."""
COUNTS = (100, 1000)
SIZE = {SCALAR[0]: "usual", SCALAR[1]: "small"}
"""PySINDy's 1,000 test functions take gigabytes already in one dimension."""
ROWS = [
    (SCALAR[0], 0.01),
    (SCALAR[0], 0.1),
    (SCALAR[1], 0.01),
    ("pdefind-burgers", 0),
    ("pdefind-burgers", 0.1),
    ("pdefind-kdv", 0.1),
    ("pdefind-ks", 0.1),
]


def beside_pysindy(bench):
    """The screen beside PySINDy"""
    peers = (f"PySINDy, {count:,} test functions" for count in COUNTS)
    heading("Median worst error, and the call's time", "eqdisc", *peers, "MB")
    for name, noise in ROWS:
        bench.row(f"{name}, {noise:.0%} noise", race, name, noise)


def race(bench, name, noise):
    path = bench.input(name, SIZE[name], noise=0) if name in PROBLEMS else public(name)
    ours = bench.job(run_eqdisc, name, path, noise)
    results = [(ours.events[-1].error, call_seconds(ours), ours.megabytes)]
    widths = WIDTHS
    for count in COUNTS:
        run = bench.job(run_pysindy, name, path, noise, count, widths)
        best = min(run.events, key=lambda event: event.error)
        results.append((best.error, best.spent[bench.cpu], run.megabytes))
        widths = [best.width]
    cells = (f"{e:.1e}" if math.isfinite(e) else "wrong terms" for e, _, _ in results)
    timings = (f"{cell} in {number(r[1])} s" for cell, r in zip(cells, results, strict=True))
    return *timings, " / ".join(f"{r[2]:.0f}" for r in results)


def samples(name, path, noise):
    """Noisy observations, and their true terms."""
    from weak_cases import PDEFIND, noisy, pdefind

    import eqdisc as ed

    clean = ed.read(path) if name in PROBLEMS else pdefind(name)
    truth = PROBLEMS[name].terms if name in PROBLEMS else PDEFIND[name]
    return [noisy(clean, noise, seed) for seed in range(SAMPLES if noise else 1)], truth


def error_of(found, truth):
    if {name for name, value in found.items() if value} != set(truth):
        return math.inf
    return max(abs(found[name] / value - 1) for name, value in truth.items())


def run_eqdisc(name, path, noise):
    import eqdisc as ed

    def fit(data):
        return ed.identify(data, "generic", method="weak", screen=True)

    (first, *rest), truth = samples(name, path, noise)
    fits = [timed(lambda: fit(first)), *map(fit, rest)]
    log(error=statistics.median(error_of(own.values, truth) for own in fits))


def peer_name(term):
    """c_u2_ux is u^2u_1."""
    words = [f"u^{w[1:]}" if w[1:].isdigit() else w for w in term.split("_")[1:]]
    digits = str.maketrans("xyz", "123")
    return "".join(f"u_{w[1:].translate(digits)}" if w[1:].isalpha() else w for w in words)


def clocked(function, *args):
    """The result, and its seconds on the clock and of CPU."""
    import numpy as np

    began = time.monotonic(), time.process_time()
    return function(*args), np.subtract((time.monotonic(), time.process_time()), began)


def run_pysindy(name, path, noise, count, widths):
    import numpy as np
    import pysindy

    warnings.simplefilter("ignore")
    sets, truth = samples(name, path, noise)
    truth = {peer_name(term): -value for term, value in truth.items()}
    grids = [data.experiments[0].fields["u"] for data in sets]
    axes = [*grids[0].axes[1:], grids[0].axes[0]]
    layout = {
        "ax_spatial": [*range(len(axes) - 1)],
        "ax_time": len(axes) - 1,
        "ax_coord": len(axes),
    }

    def weak_library(width):
        np.random.seed(0)  # noqa: NPY002
        return pysindy.WeakPDELibrary(
            function_library=pysindy.PolynomialLibrary(degree=2, include_bias=False),
            derivative_order=4,
            spatiotemporal_grid=np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1),
            include_bias=True,
            K=count,
            H_xt=[width * np.ptp(axis) for axis in axes],
            p=6,
        )

    def integrals(library, grid):
        u = pysindy.AxesArray(np.moveaxis(grid.block(), 0, -1)[..., None], layout)
        return np.asarray(library.fit_transform([u])[0]), library.convert_u_dot_integral(u)

    def error(library, matrix, target, share):
        threshold = share * np.linalg.norm(target)
        optimizer = pysindy.STLSQ(threshold=threshold, alpha=1e-12, normalize_columns=True)
        values = optimizer.fit(matrix, target).coef_[0]
        return error_of(dict(zip(library.get_feature_names(["u"]), values, strict=True)), truth)

    for width in widths:
        library, set_up = clocked(weak_library, width)
        systems, integrating = zip(*(clocked(integrals, library, g) for g in grids), strict=True)
        for share in np.geomspace(0.01, 1, 9):
            errors, fitting = zip(
                *(clocked(error, library, *s, share) for s in systems), strict=True
            )
            spent = set_up + np.min(integrating, axis=0) + np.min(fitting, axis=0)
            log(error=statistics.median(errors), width=width, spent=spent.tolist())
