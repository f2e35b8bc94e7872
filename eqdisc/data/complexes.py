"""Complex fields as pairs of real ones."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from eqdisc.data.observations import Experiment, Observations
from eqdisc.data.stored import Stored


def split_complex(observations: Observations, names: Iterable[str]) -> Observations:
    """Replace each named field u by the real fields "re(u)" and "im(u)", each with u's sigma."""
    split = set(names)
    return Observations(tuple(_split(experiment, split) for experiment in observations))


def _split(experiment: Experiment, names: set[str]) -> Experiment:
    fields, origins = {}, dict(experiment.origins)
    for name, field in experiment.fields.items():
        if name not in names:
            fields[name] = field
            continue
        for label, part in ((f"re({name})", _real), (f"im({name})", _imaginary)):
            values: Any = field.values
            values = values.map(part) if isinstance(values, Stored) else part(values)
            fields[label] = replace(field, values=values)
            origins[label] = origins.get(name, name)
    hidden = [
        label
        for name in experiment.hidden
        for label in ((f"re({name})", f"im({name})") if name in names else (name,))
    ]
    return replace(experiment, fields=fields, origins=origins, hidden=tuple(hidden))


def _real(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), np.nan, values.real)


def _imaginary(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), np.nan, values.imag)
