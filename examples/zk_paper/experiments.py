"""The paper's experiments. Each is a table, with a case and the published figure in each row."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from . import runs


class Row(NamedTuple):
    label: str
    case: dict
    """Settings of `ed.sweep`."""
    paper: float | str | None = None
    """The published RMSE of the coefficients, or the published fit."""


class Experiment(NamedTuple):
    title: str
    rows: list[Row]
    columns: tuple[str, ...] = ("verdict", "rmse", "gain", "weak_verdict", "weak_rmse")
    seeds: int = 1
    run: Callable = runs.fit
    easiest: int = 0
    """The row that the quick version runs."""


ZK = {"library": "zk_rlw", "model": "ZK", "options": {"precision": 1e-3}}
RLW = ZK | {"model": "RLW"}
VORTEX = ZK | {"speed": 1}
TRUE_TERMS = VORTEX | {"fix": {"lambda1": 0}, "options": {"precision": 1e-4}}
SOLVED = VORTEX | {"forward": {"precision": 3e-5}, "options": {}}
VALLEY = ("verdict", "lambda0", "lambda2 - c*lambda1")

# Equal effort with and without the penalty: one small network, and a fixed number of steps.
EQUAL = {"width": 12, "steps": 36, "precision": 1e-9}
PENALTY = EQUAL | {"conserve": "momentum"}

PAPERS_OWN = {"optimizer": "lbfgs", "depth": 4, "width": 20, "samples": 25_000, "steps": 30}
ONE_VORTEX = {  # The first of the paper's two runs.
    ("ZK", 1): "2.005, -0.519, 0.531",
    ("ZK", 2): "2.001, -0.402, 0.202",
    ("RLW", 1): "1.000, -0.833, 0.167",
    ("RLW", 2): "1.000, -2.055, -2.111",
}


def started(start, **parameters):
    return ZK | {"start": start, "parameters": parameters}


def sheared(kind, eps):
    """As in the paper, the library knows eps. The second shear is stiff, so its grid is coarser."""
    grid = {"points": {"x": 128, "y": 100}} if kind == 2 else {}
    return started("zk-vortex") | {"library": f"zk_rlw_shear{kind}", "fix": {"eps": eps}} | grid


def windows(case, edges, paper):
    """A row for each span of time. There are 20 frames to a unit of time, as by default."""
    rows = []
    for (start, end), rmse in zip(pairwise(edges), paper, strict=True):
        span = {"domain": {"t": (0, end)}, "points": {"t": round(20 * end) + 1}}
        rows.append(
            Row(f"t = {start} to {end}", case | span | {"window": {"t": (start, end)}}, rmse)
        )
    return rows


def ramped(ramp, gamma, paper):
    options = PENALTY | {"ramp": ramp, "gamma": gamma}
    return Row(f"{ramp}, gamma = {gamma:g}", VORTEX | {"options": options}, paper)


def scan(name, case, paper):
    """A row for each value of one setting."""
    return [Row(f"{name} = {value}", case(value), rmse) for value, rmse in paper.items()]


PAIR = started("two-vortices")
SPARSE = PAIR | {"samples": 2500, "noise": 0.05}
GAUSSIANS = {2.25: 0.036, 2.5: 0.041, 2.75: 0.055, 4.75: 0.082, 5: 0.102}
GAUSSIANS |= {5.25: 0.051, 7.25: 0.041, 7.5: 0.040, 7.75: 0.042, 10: 0.035}
OVALS = {1: 0.317, 1.025: 0.447, 1.05: 0.380, 1.075: 0.391, 1.1: 0.293}
OVALS |= {1.125: 0.061, 1.15: 0.067, 1.175: 0.057, 1.2: 0.031}
SHEARS = {-0.1: None, 0.001: 0.234, 0.04: 0.102, 0.1: 0.015}  # The best of the paper's five runs.
LAYERS = {4: 0.013, 5: 0.009, 6: 0.025, 7: 0.016, 8: 0.006}
SAMPLES = {5000: 0.005, 10000: 0.012, 15000: 0.008, 20000: 0.005}
SAMPLES |= {25000: 0.017, 30000: 0.008, 35000: 0.019}

EXPERIMENTS = {
    "forward": Experiment(
        "A vortex solved forward, and the true terms fitted to that solution",
        [
            Row("ZK", SOLVED | {"fix": {"lambda1": 0}}, 0.0081),
            Row("RLW", SOLVED | {"model": "RLW", "fix": {"lambda2": 0}}, 0.0003),
        ],
        ("solve_error", "estimate", "verdict", "rmse", "gain", "weak_rmse", "all_terms"),
        run=runs.solve,
    ),
    "one-vortex": Experiment(
        "One vortex",
        [
            Row(f"{model}, c = {c}", ZK | {"model": model, "speed": c}, paper)
            for (model, c), paper in ONE_VORTEX.items()
        ],
        (*VALLEY, "weak_verdict"),
    ),
    "paper-settings": Experiment(
        "One vortex, with the paper's network, optimiser and 25,000 points",
        [
            Row(f"ZK, c = {c}", ZK | {"speed": c, "samples": 25_000, "options": PAPERS_OWN}, paper)
            for (model, c), paper in ONE_VORTEX.items()
            if model == "ZK"
        ],
        ("point", "point_rmse", *VALLEY),
    ),
    "conservative": Experiment(
        "The conservative PINN on one vortex",
        [
            ramped("exp", 5e4, "2.019, -0.452, 0.566"),
            ramped("sigmoid", 5e4, "1.920, -0.564, 0.712"),
            ramped("softplus", 5e4, "1.751, -0.332, 0.329"),
            ramped("exp", 1e4, "within 0.002 of the first"),
            ramped("exp", 5e3, "within 0.002 of the first"),
            ramped("exp", 1e3, "0.636, -0.009, 0.035"),
            Row("no penalty", VORTEX | {"options": EQUAL}, ONE_VORTEX["ZK", 1]),
        ],
        (*VALLEY, "field_error"),
    ),
    "conservative-pair": Experiment(
        "The conservative PINN on two vortices",
        [
            Row("clean, penalty", PAIR | {"options": PENALTY}),
            Row("clean, no penalty", PAIR | {"options": EQUAL}),
            Row("noisy, penalty", SPARSE | {"options": PENALTY | {"ramp": "constant"}}),
            Row("noisy, no penalty", SPARSE | {"options": EQUAL}),
        ],
        ("verdict", "rmse", "field_error"),
        seeds=3,
    ),
    "conservative-forward": Experiment(
        "The conservative PINN, solving a ZK vortex forward",
        [Row("penalty", VORTEX | {"forward": PENALTY}), Row("none", VORTEX | {"forward": EQUAL})],
        ("solve_error", "drift"),
        seeds=3,
        run=runs.solve,
    ),
    "two-vortices": Experiment(
        "Two vortices, in six windows of time",
        windows(
            PAIR, (0, 3.3, 6.6, 9.9, 13.3, 16.6, 19.9), (0.047, 0.033, 0.017, 0.029, 0.013, 0.045)
        ),
    ),
    "collision": Experiment(
        "Two vortices before, in and after a collision",
        windows(started("two-vortices", x1=-12, x2=-3), (0, 5, 10, 15, 20), [None] * 4),
    ),
    "gaussians": Experiment(
        "Gaussian starts",
        scan("ell", lambda ell: started("gaussian", ell=ell), GAUSSIANS),
        easiest=-1,
    ),
    "ovals": Experiment(
        "Oval starts", scan("s", lambda s: started("oval", s=s), OVALS), easiest=-1
    ),
    "shear1": Experiment(
        "A vortex in the zonal flow -1 + eps",
        scan("eps", lambda eps: sheared(1, eps), SHEARS),
        seeds=3,
        easiest=-1,
    ),
    "shear2": Experiment(
        "A vortex in the zonal flow -1 + eps*y",
        scan("eps", lambda eps: sheared(2, eps), dict.fromkeys(SHEARS)),
        seeds=3,
        easiest=2,
    ),
    "tracks": Experiment(
        "The vortex's centre at t = 5",
        [
            Row("vortex", VORTEX),
            Row("two vortices", PAIR),
            Row("Gaussian, ell = 5", started("gaussian", ell=5)),
            Row("oval, s = 1.05", started("oval", s=1.05)),
            Row("shear 1, eps = 0.04", sheared(1, 0.04)),
            Row("shear 1, eps = 0.1", sheared(1, 0.1)),
            Row("shear 2, eps = 0.04", sheared(2, 0.04)),
        ],
        ("x", "y", "amplitude", "dx/dt"),
        run=runs.track,
    ),
    "layers": Experiment(
        "The true terms on one vortex, by the number of hidden layers",
        scan("depth", lambda n: TRUE_TERMS | {"options": {"precision": 1e-4, "depth": n}}, LAYERS),
    ),
    "samples": Experiment(
        "The true terms on one vortex, by the number of scattered points",
        scan("samples", lambda n: TRUE_TERMS | {"samples": n}, SAMPLES),
    ),
}


def quick(experiment):
    """One row alone, on a coarse grid and with little training."""
    row = experiment.rows[experiment.easiest]
    case = row.case | {"tolerance": 1e-6}
    case["points"] = case.get("points", {}) | {"x": 128, "y": 64}
    for key in {"options", "forward"} & case.keys():
        steps = 6 if "optimizer" in case[key] else 18
        case[key] = case[key] | {"width": 10, "samples": 1000, "collocation": 800, "steps": steps}
    return experiment._replace(rows=[row._replace(case=case)], seeds=1)


def weak_only(experiment):
    return experiment._replace(run=runs.weak, seeds=1)
