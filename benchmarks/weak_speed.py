"""The weak form beside PySINDy's, and its growth with the data.

Run: python benchmarks/weak_speed.py [peer] [growth]

PySINDy gets its weak library of the same terms, and for each number of test functions the width
and threshold that come closest to the truth; only that one fit is timed. eqdisc gets no option.
Times are CPU seconds on one thread, without imports.
"""

import itertools
import sys
import time
import tracemalloc
import warnings

import numpy as np
import pysindy
from cases import two_vortices
from weak_cases import PDEFIND, errors, heading, noisy, pdefind, row

import eqdisc as ed

PEER_NAMES = {"c_u_ux": "uu_1", "c_uxx": "u_11", "c_uxxx": "u_111", "c_uxxxx": "u_1111"}


def timed(function, *args, **options):
    began = time.process_time()
    result = function(*args, **options)
    return result, time.process_time() - began


def peer_matrix(grid, count, share):
    t, x = grid.axes
    np.random.seed(0)  # noqa: NPY002
    library = pysindy.WeakPDELibrary(
        function_library=pysindy.PolynomialLibrary(degree=2, include_bias=False),
        derivative_order=4,
        spatiotemporal_grid=np.stack(np.meshgrid(x, t, indexing="ij"), axis=-1),
        include_bias=True,
        K=count,
        H_xt=[share * np.ptp(x), share * np.ptp(t)],
        p=6,
    )
    u = pysindy.AxesArray(grid.values.T[..., None], {"ax_spatial": 0, "ax_time": 1, "ax_coord": 2})
    matrix = np.asarray(library.fit_transform([u])[0])
    return matrix, library.convert_u_dot_integral(u), library.get_feature_names(["u"])


def peer_error(matrix, target, names, threshold, truth):
    optimizer = pysindy.STLSQ(threshold=threshold, alpha=1e-12, normalize_columns=True)
    found = dict(zip(names, optimizer.fit(matrix, target).coef_[0], strict=True))
    wanted = {PEER_NAMES[name]: -value for name, value in truth.items()}
    if {name for name, value in found.items() if value} != set(wanted):
        return np.inf
    return max(abs(found[name] / value - 1) for name, value in wanted.items())


def best_peer(grid, count, truth):
    """The least error over widths and thresholds, and the time of that fit."""
    runs = []
    for share in (0.05, 0.1, 0.2):
        (matrix, target, names), seconds = timed(peer_matrix, grid, count, share)
        for threshold in np.linalg.norm(target) * np.geomspace(0.01, 1, 9):
            error, more = timed(peer_error, matrix, target, names, threshold, truth)
            runs.append((error, seconds + more))
    error, seconds = min(runs)
    return f"{error:.1e} in {seconds:.2f} s" if np.isfinite(error) else "wrong terms"


def peer():
    warnings.simplefilter("ignore")
    heading("Worst error", "eqdisc", "PySINDy, 100 test functions", "PySINDy, 1,000")
    for (name, truth), level in itertools.product(PDEFIND.items(), (0, 0.1)):
        data = noisy(pdefind(name), level, 0)
        fit, seconds = timed(ed.identify, data, "generic", method="weak", screen=True)
        grid = data.experiments[0].fields["u"]
        ours = f"{errors(fit, truth)[0].max():.1e} in {seconds:.2f} s"
        row(f"{name}, {level:.0%} noise", ours, *(best_peer(grid, k, truth) for k in (100, 1000)))


def growth():
    heading("Data", "Values", "CPU seconds", "Peak memory over the data's size")

    def measure(name, data, library, size):
        seconds = timed(ed.identify, data, library, method="weak")[1]
        tracemalloc.start()
        ed.identify(data, library, method="weak")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row(name, f"{size:,}", f"{seconds:.2f}", f"{peak / (8 * size):.1f}")

    library, data, _ = two_vortices()
    measure("Two ZK vortices", data, library, data.u.size)
    for side in (316, 1000, 3162):
        t, x = np.linspace(0, 2, side - 1)[:, None], np.linspace(-4, 4, side)
        fronts = np.exp(2 * t - 2 * x), np.exp(4.5 * t + 3 * x - 6)
        u = (2 * fronts[0] - 3 * fronts[1]) / (1 + sum(fronts))
        u += 0.01 * np.random.default_rng(0).standard_normal(u.shape)
        measure("Two Burgers fronts, 1% noise", {"t": t[:, 0], "x": x, "u": u}, "burgers", u.size)


if __name__ == "__main__":
    for table in sys.argv[1:] or ("peer", "growth"):
        {"peer": peer, "growth": growth}[table]()
