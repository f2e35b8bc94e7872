"""Measurement noise for simulated data."""

import math
import numbers

import numpy as np
import xarray as xr

from eqdisc.errors import InputError


def add_noise(data: xr.Dataset, share: float, seed: int = 0) -> xr.Dataset:
    """A copy with white Gaussian noise of `share` times each field's standard deviation."""
    rng = np.random.default_rng(seed)
    fields = {name: noisy(field.values, share, rng) for name, field in data.data_vars.items()}
    return data.copy(data=fields).assign_attrs(noise=float(share), seed=int(seed))


def noisy(values: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Values with noise. A complex field's is parted evenly between its two parts."""
    if not (isinstance(share, numbers.Real) and 0 <= float(share) < math.inf):
        raise InputError(f"Noise is a share of the standard deviation, such as 0.1, not {share!r}.")
    noise = rng.standard_normal(values.shape)
    if np.iscomplexobj(values):
        noise = (noise + 1j * rng.standard_normal(values.shape)) / math.sqrt(2)
    return values + share * np.nanstd(values) * noise
