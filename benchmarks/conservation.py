"""The conservation laws that the search finds, and their drift in data.

Run: python benchmarks/conservation.py
"""

import numpy as np
from tables import heading, row

import eqdisc as ed
from eqdisc.inference.conservation import conservation_evidence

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


def main():
    heading("Equation", "Laws found")
    for label, (equation, options) in SEARCHES.items():
        row(label, ", ".join(law.name for law in ed.conservation_laws(equation, **options)))

    library = ed.load_library("zk_rlw")
    clean = ed.simulate(library.model("ZK"), "2*exp(-(x^2 + y^2)/5)")
    heading("ZK data, 101 x 200 x 100", "Law", "Drift", "Explained", "Verdict")
    variants = {
        "Clean": clean,
        "10% noise": ed.add_noise(clean, 0.1, 0),
        "Cut to -8 < x < 3": clean.isel(x=np.flatnonzero((clean.x > -8) & (clean.x < 3))),
    }
    for label, data in variants.items():
        for model, laws in conservation_evidence(library, ed.read(data))["models"].items():
            for law in laws[1:]:
                sizes = law["drift"], law["noise"] + law["discretisation"]
                shown = ("" if law["kept"] is None else f"{size:.0e}" for size in sizes)
                row(label, f"{model} {law['name']}", *shown, law["verdict"])


if __name__ == "__main__":
    main()
