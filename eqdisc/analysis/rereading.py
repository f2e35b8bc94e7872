"""Data for a fit that already exists, read as its own were."""

from __future__ import annotations

from typing import Any

import numpy as np

from eqdisc.data.names import span
from eqdisc.data.observations import Observations
from eqdisc.data.reading import READING
from eqdisc.errors import DataError
from eqdisc.inference.fit import Fit
from eqdisc.preparation import prepare
from eqdisc.settings import refuse_unknown


def observations_for(fit: Fit, data: Any, reading: dict[str, Any]) -> Observations:
    """Read with the options that the fit recorded, and over them those in `reading`."""
    refuse_unknown(reading, READING)
    recorded = {name: value for name, value in recorded_options(fit).items() if name in READING}
    library, observations = prepare(data, fit.library, **recorded | reading)
    if library.form.fields != fit.library.form.fields:
        raise DataError("These data are complex, and the fit is of real fields.")
    return observations


def recorded_options(fit: Fit) -> dict[str, Any]:
    """The options of the run, with the tuples restored that give an axis's first and last value."""
    options = dict(fit.record.get("options", {}))
    if axes := options.get("axes"):
        counts = {name: axis["count"] for _, name, axis in _axes(fit.record.get("data", {}))}
        options["axes"] = {
            name: tuple(a) if isinstance(a, list) and len(a) == 2 != counts.get(name) else a
            for name, a in axes.items()
        }
    return options


def require_same(fit: Fit, observations: Observations) -> None:
    """Refuse data that are not on the points that were fitted."""
    ours, theirs = _axes(fit.record.get("data", {})), _axes(observations.to_dict())
    if ours and len(ours) != len(theirs):
        raise DataError("These are not the fitted data: the experiments or the fields differ.")
    for (field, name, own), (_, _, other) in zip(ours, theirs, strict=False):
        slack = 1e-6 * np.ptp(own["range"])
        if own["count"] != other["count"] or not np.allclose(
            own["range"], other["range"], 0, slack
        ):
            raise DataError(
                f"These are not the fitted data: {field} has {_span(other)} in {name}, and the "
                f"fit had {_span(own)}. To test a fit on other data, use ed.predict."
            )


def _axes(record: dict[str, Any]) -> list[tuple[str, str, dict[str, Any]]]:
    return [
        (field, name, axis)
        for experiment in record.get("experiments", [])
        for field, entry in experiment["fields"].items()
        for name, axis in entry["axes"].items()
    ]


def _span(axis: dict[str, Any]) -> str:
    return f"{axis['count']} values from {span(*axis['range'])}"
