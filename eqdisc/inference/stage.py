"""What one estimator's run found, as plain values that map one to one onto JSON."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from eqdisc.inference.estimate import Status
from eqdisc.inference.storage import jsonable
from eqdisc.symbolic.form import parts

Verdict = Literal["identified", "degenerate", "misfit"]


@dataclass(frozen=True)
class Value:
    """A number and its standard error; both None if the data do not determine it."""

    value: float | None
    stderr: float | None


@dataclass(frozen=True)
class Coefficient:
    """A coefficient of the library. `value` is the real part if it is complex."""

    term: str
    value: float | None
    stderr: float | None
    imag: Value | None = None

    @property
    def number(self) -> complex | None:
        """The whole value, if the data determine all of it."""
        if self.imag is None or self.value is None:
            return self.value
        return None if self.imag.value is None else complex(self.value, self.imag.value)

    def parts(self, name: str) -> dict[str, Value]:
        """The real numbers that make it up, by their canonical names."""
        real = Value(self.value, self.stderr)
        return dict(zip(parts(name), (real, self.imag), strict=True)) if self.imag else {name: real}


@dataclass(frozen=True)
class Combination:
    """What the data determine in place of some coefficients. `weights` is its gradient."""

    text: str
    weights: dict[str, float]
    value: float
    stderr: float


@dataclass(frozen=True)
class Misfit:
    """The residual beyond the noise, as a share of the known term."""

    relative: float | None = None
    significant: bool = False
    p: float | None = None
    tolerance: float | None = None


@dataclass(frozen=True)
class ModelTest:
    """Whether the data allow a named model."""

    verdict: Literal["consistent", "rejected", "untested"]
    p: float | None
    reason: str = ""
    """Set where no statistical test gave the verdict."""


@dataclass(frozen=True)
class Cause:
    """The kind of data that explains the open directions."""

    kind: str
    cause: str
    remedy: str
    conditions: list[str]
    explains: int
    """How many of the open directions it accounts for."""


@dataclass(frozen=True)
class Covariance:
    """Of the determined coefficients and combinations."""

    names: list[str] = field(default_factory=list)
    matrix: list[list[float]] = field(default_factory=list)


@dataclass(frozen=True)
class ValleyPoint:
    """One of the many equations that fit equally. It serves for prediction, and is no result."""

    values: dict[str, float]
    arbitrary: bool = True


@dataclass(frozen=True)
class Stage:
    """The verdict on one estimate."""

    status: Status
    verdict: Verdict | None
    sentence: str
    coefficients: dict[str, Coefficient]
    combinations: list[Combination] = field(default_factory=list)
    parameters: dict[str, Value] = field(default_factory=dict)
    open_directions: list[dict[str, float]] = field(default_factory=list)
    misfit: Misfit = Misfit()
    selected: list[str] = field(default_factory=list)
    alternatives: list[list[str]] = field(default_factory=list)
    models: dict[str, ModelTest] = field(default_factory=dict)
    degeneracy: Cause | None = None
    valley_point: ValleyPoint | None = None
    notes: list[str] = field(default_factory=list)
    screening: dict[str, Any] | None = None
    """The screen's firmness by term, its runners-up and its path."""
    covariance: Covariance = field(default_factory=Covariance)
    details: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0

    @property
    def determined(self) -> dict[str, tuple[float, float]]:
        """The value and standard error of each real quantity that the data determine."""
        found = {c.text: (c.value, c.stderr) for c in self.combinations}
        for name, c in self.coefficients.items():
            for part, own in c.parts(name).items():
                if own.value is not None and own.stderr:
                    found[part] = own.value, own.stderr
        return found

    @property
    def contenders(self) -> set[str]:
        """The coefficients that the screen kept in any set of terms."""
        return set(self.selected).union(*self.alternatives)

    def to_dict(self) -> dict[str, Any]:
        """The stage as strict JSON values."""
        stored = jsonable(asdict(self))
        for coefficient in stored["coefficients"].values():
            if coefficient["imag"] is None:
                del coefficient["imag"]
        for test in stored["models"].values():
            if not test["reason"]:
                del test["reason"]
        return stored
