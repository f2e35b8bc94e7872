"""The options of `identify`: checked, sorted by the step that takes them, and recorded."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from eqdisc import __version__
from eqdisc.data.observations import Observations
from eqdisc.data.reading import READING
from eqdisc.errors import InputError
from eqdisc.inference.agreement import CLEARLY
from eqdisc.inference.estimate import Estimate
from eqdisc.inference.storage import jsonable
from eqdisc.pinn.options import Training

METHODS = ("auto", "pinn", "weak")
DECLARING = ("fix", "coords", "time", "real", "degree", "order")
SECOND_OPINION = 1e-3


@dataclass(frozen=True)
class Settings:
    method: str
    screen: bool
    seed: int
    tolerance: float
    options: Mapping[str, Any]

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}.")
        if not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise InputError(f"seed must be a whole number, 0 or more, not {self.seed!r}.")
        if not (isinstance(self.tolerance, Real) and self.tolerance >= 0):
            raise InputError(f"tolerance must be a share such as 0.02, not {self.tolerance!r}.")
        refuse_unknown(self.options, [*READING, *DECLARING, *Training.names()])
        if self.method == "weak" and (unused := self._among(Training.names())):
            raise InputError(
                f"{min(unused)} is an option of the PINN, which method weak does not run."
            )
        self.training()

    def preparing(self) -> dict[str, Any]:
        """The keywords of `prepare`."""
        return self._among([*READING, *DECLARING])

    def training(self, weak: Estimate | None = None) -> Training:
        """After a weak form that it could not clearly better, the PINN is only a second opinion."""
        exact = weak and weak.error < CLEARLY * Training.precision
        defaults: dict[str, Any] = {"precision": SECOND_OPINION} if exact else {}
        return Training(**defaults | self._among(Training.names()))

    def record(self, observations: Observations) -> dict[str, Any]:
        """What repeats the run. The library's own record covers the options that declare it."""
        own: dict[str, Any] = {
            "method": self.method,
            "screen": self.screen,
            "tolerance": self.tolerance,
        }
        options = own | self._among([*READING, *Training.names()])
        options.pop("monitor", None)
        if not isinstance(laws := options.get("conserve", ""), str):
            options["conserve"] = [getattr(law, "name", law) for law in laws]
        return {
            "data": observations.to_dict(),
            "options": jsonable(options),
            "seed": int(self.seed),
            "version": __version__,
        }

    def _among(self, names: Sequence[str]) -> dict[str, Any]:
        return {name: value for name, value in self.options.items() if name in names}


def refuse_unknown(options: Mapping[str, Any], known: Sequence[str]) -> None:
    if unknown := options.keys() - known:
        raise InputError(f"Unknown option {min(unknown)!r}. The options are {', '.join(known)}.")
