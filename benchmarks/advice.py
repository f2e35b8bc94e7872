"""Advice on the ZK paper's cases, against fits to noisy simulations of the same experiments.

python benchmarks/advice.py [SEEDS] [NOISE]
"""

import sys
import time

import numpy as np
from cases import CASES

import eqdisc as ed

seeds = int(sys.argv[1]) if len(sys.argv) > 1 else 20
noise = float(sys.argv[2]) if len(sys.argv) > 2 else 0.1
EXPERIMENTS = {
    "vortex_zk_c1": ed.Design(speed=1),
    "two_vortices_zk": "two-vortices",
    "gaussian": "gaussian",
    "oval": "oval",
    "shear1": ed.Design("zk-vortex", perturbation="0.08*(y*u_x - lap(u_x))"),
}


def ratios(predicted, found):
    return ", ".join(f"{p / f:.2f}" if p else "-" for p, f in zip(predicted, found, strict=True))


began = time.process_time()
advice = ed.advise("zk_rlw", "ZK", noise=noise, experiments=EXPERIMENTS)
print(
    f"Advice took {time.process_time() - began:.1f} s of CPU. Noise {noise:.0%}, {seeds} seeds.\n"
)
print(
    "| Experiment | Rating | Predicted errors | Over the fits' error bars | Over their RMS error |"
)
print("|---|---|---|---|---|")
for outlook in advice.experiments:
    exact = outlook.name.startswith("vortex")
    library, data, truth = CASES[outlook.name](**{} if exact else {"tolerance": 1e-6})
    fits = [
        ed.identify(ed.add_noise(data, noise, seed), library, method="weak").coefficients
        for seed in range(1, seeds + 1)
    ]
    stderr = np.array([[fit[name].stderr for name in truth] for fit in fits], float)
    errors = np.array([[fit[name].value for name in truth] for fit in fits], float)
    errors -= list(truth.values())
    predicted = [outlook.stderr[name] for name in truth]
    cells = [
        outlook.name,
        outlook.rating,
        ", ".join(f"{p:.1e}" if p else "-" for p in predicted),
        ratios(predicted, np.median(stderr, axis=0)),
        ratios(predicted, np.sqrt(np.mean(errors**2, axis=0))),
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
