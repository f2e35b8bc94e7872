"""Times of the conservation-law search, of `eqdisc check`, and of measuring laws in data."""

import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from sympy.core.cache import clear_cache

import eqdisc as ed
from eqdisc.inference.drift import conservation_evidence

ZK = "u_t + 2*u*u_x + u_xxx + u_xyy"
KDV = "u_t + 6*u*u_x + u_xxx"
SEARCHES = {
    "ZK": (ZK, {}),
    "RLW": ("u_t + u*u_x - u_xxt - u_yyt", {}),
    "`zk_rlw` and its two models": ("zk_rlw", {}),
    "ZK with linear shear": (ZK + " + 2*eps*(y*u_x - lap(u_x))", {}),
    "KdV": (KDV, {}),
    "KdV, order 6, degree 4": (KDV, {"order": 6, "degree": 4}),
    "BBM": ("u_t + u_x + 2*u*u_x - u_xxt", {}),
    "NLS": ("I*u_t + u_xx + 2*abs(u)^2*u", {}),
    "Sine-Gordon": ("u_tt - u_xx + sin(u)", {}),
    "CHM": ("u_t - lap(u_t) + u_x - J(u, lap(u))", {}),
    "KP": ("diff(u_t + 6*u*u_x + u_xxx, x) + s*u_yy", {}),
    "Burgers": ("u_t + u*u_x = nu*u_xx", {}),
    "Kuramoto-Sivashinsky": ("u_t + u*u_x + u_xx + u_xxxx", {}),
}


def timed(function, *args, **options):
    clear_cache()
    start = time.process_time()
    return function(*args, **options), time.process_time() - start


def command_seconds(*args):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [Path(sys.executable).with_name("eqdisc"), *args], check=True, capture_output=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    print("| Equation | Laws found | CPU seconds |\n|---|---|---|")
    for label, (equation, options) in SEARCHES.items():
        laws, seconds = timed(ed.conservation_laws, equation, **options)
        print(f"| {label} | {', '.join(law.name for law in laws)} | {seconds:.2f} |")
    seconds = command_seconds("check", "--library", "zk_rlw")
    print(f"| `eqdisc check --library zk_rlw`, start-up included | | {seconds:.2f} |")

    library = ed.load_library("zk_rlw")
    clean = ed.simulate(library.model("ZK"), "2*exp(-(x^2 + y^2)/5)")
    print("\n| ZK data, 101 x 200 x 100 | Law | Drift | Explained | Verdict | CPU seconds |")
    print("|---|---|---|---|---|---|")
    variants = {
        "Clean": clean,
        "10% noise": ed.add_noise(clean, 0.1, 0),
        "Cut to -8 < x < 3": clean.isel(x=np.flatnonzero((clean.x > -8) & (clean.x < 3))),
    }
    for label, data in variants.items():
        evidence, seconds = timed(conservation_evidence, library, ed.read(data))
        for model, laws in evidence["models"].items():
            for law in laws[1:]:
                sizes = law["drift"], law["noise"] + law["discretisation"]
                shown = " | ".join("" if law["kept"] is None else f"{size:.0e}" for size in sizes)
                name = f"{model} {law['name']}"
                print(f"| {label} | {name} | {shown} | {law['verdict']} | {seconds:.2f} |")


if __name__ == "__main__":
    main()
