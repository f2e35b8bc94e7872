"""What a fit supplies to `advise`: a grid, an equation to take as true, and a speed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from eqdisc.analysis.members import members
from eqdisc.inference.fit import Fit
from eqdisc.numerics.spectral.box import ByAxis, layout
from eqdisc.symbolic.conditions import TRAVELING

STRIDES = (-1, 1, 0)
"""Where on a valley to look for a nominal equation. The fit's own point may be plain advection."""


def grid_of(fit: Fit, domain: ByAxis, points: ByAxis) -> tuple[ByAxis, ByAxis]:
    """The first experiment's grid as a periodic box, wherever the user gives no other."""
    spans: dict[Any, Any] = {}
    counts: dict[Any, Any] = {}
    for experiment in fit.record.get("data", {}).get("experiments", [])[:1]:
        entry = next(iter(experiment["fields"].values()))
        for name, axis in entry["axes"].items():
            (low, high), count = axis["range"], axis["count"]
            if entry["layout"] == "grid":
                counts[name] = count
                high += (high - low) / max(count - 1, 1) * (name != str(fit.library.time))
            spans[name] = low, high
    return {**spans, **(domain or {})}, {**counts, **(points or {})}


def likely_values(fit: Fit, domain: ByAxis, points: ByAxis) -> Mapping[str, Any]:
    """A whole named model that the data allow, or else a well-posed equation that fits them."""
    for name, test in fit.models.items():
        model = fit.library.models[name]
        if test.verdict == "consistent" and model.keys() >= fit.coefficients.keys():
            return model
    times, box = layout(fit.library.subs({**fit.point}).form, domain, points)
    return fit.with_parts(members(fit, box, np.ptp(times), STRIDES)[0].values)


def measured_speed(fit: Fit) -> float | None:
    cause, speeds = fit.stage.degeneracy, [p.value for p in fit.parameters.values()]
    return float(f"{speeds[0]:.4g}") if cause and cause.kind == TRAVELING and speeds else None
