"""`examine`: add to a fit what a report shows, so that the report needs neither data nor work."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from eqdisc.analysis.prediction import MOST_EXPERIMENTS, prediction_of
from eqdisc.analysis.rereading import observations_for, require_same
from eqdisc.analysis.valleys import profile_evidence
from eqdisc.analysis.views import field_views, preview_samples
from eqdisc.data.observations import Observations
from eqdisc.inference.fit import Fit

MOST_VIEWS = 12


def examine(fit: Fit, data: Any = None, **reading: Any) -> Fit:
    """The fit with a prediction, profiles and small views of the data in its `evidence`.

    Args:
        fit: From `identify`, or loaded.
        data: The data that were fitted. Without them only what the fit itself holds is used, and
            evidence that it already has is kept.
        **reading: Options of `read`, over those that the fit recorded.
    """
    if data is None:
        return examined(fit, None)
    observations = observations_for(fit, data, reading)
    require_same(fit, observations)
    return examined(fit, observations)


def examined(fit: Fit, observations: Observations | None) -> Fit:
    """`examine`, for data that `prepare` has matched to the fit's library."""
    found: dict[str, Any] = {}
    views: list[dict[str, Any]] = []
    if fit.status != "failed":
        if observations:
            found["prediction"] = prediction_of(fit, observations).to_dict()
            views = [v for check in found["prediction"]["checks"] for v in check.pop("views")]
        if fit.stage.covariance.names and (observations or "profiles" not in fit.evidence):
            found["profiles"] = profile_evidence(fit, observations)
    views += _other_views(fit, observations, {(v["experiment"], v["field"]) for v in views})
    if views and (observations or "views" not in fit.evidence):
        found["views"] = sorted(views, key=lambda view: view["experiment"])[:MOST_VIEWS]
    return replace(fit, evidence=fit.evidence | found)


def _other_views(
    fit: Fit, observations: Observations | None, predicted: set[tuple[int, str]]
) -> list[dict[str, Any]]:
    """Where nothing was predicted: the PINN's network if there is one, or the data alone."""
    names, time = fit.library.form.axis_names, fit.library.form.time_axis
    shown: dict[tuple[int, str], tuple[Any, np.ndarray | None]] = {
        (number, name): (field, None)
        for number, experiment in enumerate(observations or ())
        for name, field in experiment.fields.items()
        if number < MOST_EXPERIMENTS and name not in fit.library.form.given
    }
    for stage in fit.stages.values():
        for name, preview in stage.details.get("preview", {}).items():
            shown[0, name] = preview_samples(preview, names)
    return [
        view | {"field": name, "experiment": number, "source": "" if fitted is None else "network"}
        for (number, name), (field, fitted) in shown.items()
        if (number, name) not in predicted
        for view in field_views(field, fitted, names, time)
    ]
