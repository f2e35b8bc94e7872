"""What a user may set about training. This module loads without torch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from eqdisc.errors import InputError

CHOICES = {
    "optimizer": ("gauss-newton", "lbfgs", "adam"),
    "activation": ("tanh", "sin"),
    "ramp": ("exp", "sigmoid", "softplus", "constant"),
}
LIMITS = {"depth": 32, "width": 512, "samples": 200_000, "collocation": 200_000, "steps": 10**7}


@dataclass(frozen=True)
class Training:
    """Options of the PINN. What is left as None is chosen from the data."""

    optimizer: str = "gauss-newton"
    activation: str = "tanh"
    depth: int = 4
    """The number of hidden layers."""
    width: int | None = None
    """Setting it keeps one network of that width on each experiment's whole domain."""
    samples: int | None = None
    """Data points a field and network."""
    collocation: int | None = None
    """Points a network at which the equation is imposed."""
    steps: int | None = None
    """The most optimiser steps on the equation."""
    precision: float = 2e-5
    """Stop once the error is below this, in units in which each term has the size of one."""
    device: str | None = None
    """A torch device. By default CUDA where there is one, else the CPU."""
    conserve: Sequence[Any] | str = ()
    """Conservation laws to penalise: `Law` objects, their names, or "all"."""
    ramp: str = "exp"
    """How the penalty's weight rises to one as the loss falls."""
    gamma: float = 5e4
    """The weight switches on where the loss is about 1/gamma."""
    monitor: Callable[[Mapping[str, float]], None] | None = None
    """Called after each step on the equation, with the coefficients by name."""

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        for name, most in LIMITS.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and 1 <= int(value) <= most):
                raise InputError(
                    f"{name} must be a whole number from 1 to {most:,}, not {value!r}."
                )
        for name in ("precision", "gamma"):
            if not (isinstance(value := getattr(self, name), Real) and float(value) > 0):
                raise InputError(f"{name} must be a positive number, not {value!r}.")
        if self.monitor is not None and not callable(self.monitor):
            raise InputError(f"monitor must be a function, not {self.monitor!r}.")

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)]
