"""What one run of a sweep does: fit, solve forward, or track the vortices."""

import numpy as np

import eqdisc as ed
from eqdisc.sweeps.fitting import fit_case, simulate_case


def fit(case, seed):
    """The PINN and the weak form on the same data. Neither starts from the other's answer."""
    row = fit_case(case | {"method": "pinn"}, seed)
    if row["status"] == "failed":
        return row
    result = ed.Fit.from_dict(row["details"])
    truth = result.library.model_values(case["model"])
    training = result.stage.details
    row |= {
        "point": ", ".join(f"{value:.3f}" for value in result.point.values()),
        "point_rmse": np.mean([(v - truth[name]) ** 2 for name, v in result.point.items()]) ** 0.5,
        "field_error": None if "noise" in case else training["networks"][0]["data_error"],
    }
    return row if "samples" in case else row | weak(case, seed)


def weak(case, seed):
    """The weak form, which needs a grid."""
    row = fit_case(case | {"method": "weak", "options": {}}, seed)
    return {"weak_verdict": row["verdict"], "weak_rmse": row.get("rmse")}


def solve(case, seed):
    """The forward PINN from a vortex, against the exact translation of that vortex."""
    exact = simulate_case(case).u
    equation = ed.load_library(case["library"]).model(case["model"])
    box = {"t": (0, 5), "x": (-20, 20), "y": (-10, 10)}
    solution = ed.solve(equation, box, "periodic", "vortex", seed=seed, **case["forward"])
    data = solution.sample({axis: exact[axis].values for axis in box})
    squares = (data.u**2).sum(["x", "y"]).values
    row = {
        "solve_error": np.linalg.norm(data.u - exact) / np.linalg.norm(exact),
        "estimate": solution.error,
        "drift": np.ptp(squares) / squares[0],
    }
    if "fix" in case:
        row["all_terms"] = ed.identify(data, case["library"], method="weak").verdict
        row |= fit(case | {"data": data}, seed)
    return row


def track(case, seed):
    """The path of the strongest vortex."""
    path = ed.vortex_tracks(simulate_case(case))[["t", "x", "y", "amplitude", "dx/dt"]]
    return path.iloc[-1].to_dict() | {"path": path.to_dict("list")}
