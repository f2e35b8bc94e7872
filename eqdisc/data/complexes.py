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


def join_complex(observations: Observations, names: Iterable[str]) -> Observations:
    """The reverse of `split_complex`. It loads those fields."""
    whole = list(names)
    return Observations(tuple(_join(experiment, whole) for experiment in observations))


def _parts(name: str) -> tuple[str, str]:
    return f"re({name})", f"im({name})"


def _join(experiment: Experiment, names: list[str]) -> Experiment:
    fields, whole = dict(experiment.fields), {part: n for n in names for part in _parts(n)}
    for name in (name for name in names if _parts(name)[0] in fields):
        real, imag = (fields.pop(part) for part in _parts(name))
        fields[name] = replace(real, values=np.asarray(real.values) + 1j * np.asarray(imag.values))
    hidden = dict.fromkeys(whole.get(name, name) for name in experiment.hidden)
    return replace(experiment, fields=fields, hidden=tuple(hidden))


def _split(experiment: Experiment, names: set[str]) -> Experiment:
    fields, origins = {}, dict(experiment.origins)
    for name, field in experiment.fields.items():
        if name not in names:
            fields[name] = field
            continue
        for label, part in zip(_parts(name), (_real, _imaginary), strict=True):
            values: Any = field.values
            values = values.map(part) if isinstance(values, Stored) else part(values)
            fields[label] = replace(field, values=values)
            origins[label] = origins.get(name, name)
    hidden = [
        label
        for name in experiment.hidden
        for label in (_parts(name) if name in names else (name,))
    ]
    return replace(experiment, fields=fields, origins=origins, hidden=tuple(hidden))


def _real(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), np.nan, values.real)


def _imaginary(values: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), np.nan, values.imag)
