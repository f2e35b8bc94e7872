"""`Fit`: the result of identifying an equation, to read, export and keep."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp

from eqdisc import files
from eqdisc.errors import EqdiscError, InputError
from eqdisc.inference import agreement, exports, layout, summary
from eqdisc.inference.estimate import Status
from eqdisc.inference.stage import (
    Coefficient,
    Combination,
    Misfit,
    ModelTest,
    Stage,
    Value,
    Verdict,
)
from eqdisc.inference.storage import jsonable, restore
from eqdisc.symbolic.equation import Equation
from eqdisc.symbolic.library import Library

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
_OF_A_STAGE_ONLY = ("covariance", "details", "seconds")


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """What the data say of a library. The attributes are those of the primary stage."""

    library: Library
    stages: dict[str, Stage]
    """Each estimator's own result, in the order run."""
    record: dict[str, Any]
    """What reproduces the run: data, options, seed and version."""
    evidence: dict[str, Any] = field(default_factory=dict)
    """Further sections of JSON values. The summary prints each one's "lines"."""
    saved_primary: str = ""
    """That of a loaded fit, which stands whatever this version would choose."""

    @cached_property
    def primary(self) -> str:
        """The weak form where it applies, unless the PINN agrees and is clearly more precise."""
        return self.saved_primary or agreement.leading(self.stages)

    @property
    def stage(self) -> Stage:
        """The primary stage."""
        return self.stages[self.primary]

    @property
    def disagreements(self) -> list[str]:
        """Where stages that finished differ beyond their errors."""
        return agreement.disagreements(self.stages)

    @property
    def status(self) -> Status:
        return self.stage.status

    @property
    def verdict(self) -> Verdict | None:
        return self.stage.verdict

    @property
    def sentence(self) -> str:
        return self.stage.sentence

    @property
    def coefficients(self) -> dict[str, Coefficient]:
        return self.stage.coefficients

    @property
    def combinations(self) -> list[Combination]:
        return self.stage.combinations

    @property
    def parameters(self) -> dict[str, Value]:
        return self.stage.parameters

    @property
    def open_directions(self) -> list[dict[str, float]]:
        return self.stage.open_directions

    @property
    def misfit(self) -> Misfit:
        return self.stage.misfit

    @property
    def selected(self) -> list[str]:
        return self.stage.selected

    @property
    def alternatives(self) -> list[list[str]]:
        return self.stage.alternatives

    @property
    def models(self) -> dict[str, ModelTest]:
        return self.stage.models

    @property
    def values(self) -> dict[str, complex]:
        """The determined coefficients by name."""
        return {name: c.number for name, c in self.coefficients.items() if c.number is not None}

    @property
    def point(self) -> dict[str, complex]:
        """A value for every coefficient, for prediction: arbitrary if the fit is degenerate."""
        if self.status == "failed":
            raise InputError("The fit failed, so it has no coefficients to use.")
        valley = self.stage.valley_point
        return self.values if valley is None else self.with_parts(valley.values)

    def with_parts(self, values: Mapping[str, float]) -> dict[str, complex]:
        """Values by canonical coefficient, with the two parts of a complex one together again."""
        parts = {name: self.library.notation.real_names(name) for name in self.coefficients}
        return {
            name: complex(values[real], values[imag[0]]) if imag else values[real]
            for name, (real, *imag) in parts.items()
        }

    @property
    def equation(self) -> Equation:
        """The fitted equation. A coefficient that is not determined stays a symbol."""
        return self.library.subs({**self.values})

    def to_sympy(self) -> sp.Eq | list[sp.Eq]:
        """The fitted equation in the library's own symbols, or a list for a system."""
        known = self.library.fixed | self.values
        symbols = {s for e in self.library.expressions for s in e.free_symbols if s.name in known}
        numbers = {symbol: sp.S.One * known[symbol.name] for symbol in symbols}
        equations = [sp.Eq(e.xreplace(numbers), 0) for e in self.library.expressions]
        return equations[0] if len(equations) == 1 else equations

    def to_latex(self) -> str:
        """The fitted equation for a paper, with each number rounded to its error bar."""
        return exports.latex(self.library, self.stage)

    def to_dataframe(self) -> pd.DataFrame:
        """A row for each coefficient, combination and parameter; NaN where there is no value."""
        return exports.table(self.stage)

    def to_dict(self) -> dict[str, Any]:
        """The whole result as strict JSON values."""
        top = {k: v for k, v in self.stage.to_dict().items() if k not in _OF_A_STAGE_ONLY}
        return {
            "format": FORMAT,
            **top,
            "primary": self.primary,
            "disagreements": self.disagreements,
            "stages": {name: stage.to_dict() for name, stage in self.stages.items()},
            "evidence": jsonable(self.evidence),
            "library": self.library.to_dict(),
            "record": jsonable(self.record),
        }

    def save(self, path: files.PathLike) -> None:
        """Write `to_dict()` as JSON. An old file is replaced whole or not at all."""
        files.write_json(path, self.to_dict())

    @classmethod
    def from_dict(cls, stored: Any, source: str = "The stored fit") -> Fit:
        """The fit that `to_dict` stored."""
        if not (isinstance(stored, dict) and "format" in stored):
            raise InputError(f"{source} is not a fit that eqdisc saved: it has no format number.")
        files.check_format(stored["format"], FORMAT, source)
        try:
            fit = cls(
                Library.from_dict(stored["library"]),
                restore(dict[str, Stage], stored["stages"], "stages"),
                restore(dict[str, Any], stored["record"], "record"),
                restore(dict[str, Any], stored["evidence"], "evidence"),
                restore(str, stored["primary"], "primary"),
            )
            fit._check_whole()
        except KeyError as error:
            raise InputError(f"{source} is damaged: {error} is missing. Fit again.") from None
        except (EqdiscError, ValueError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{source} is damaged: {str(error).rstrip('.')}. Fit again.") from None
        return fit

    @classmethod
    def load(cls, path: files.PathLike) -> Fit:
        """Read a fit that `save` or `--json` wrote. Nothing in the file is run."""
        return cls.from_dict(files.read_json(path, "a saved fit"), str(path))

    def _check_whole(self) -> None:
        names = {symbol.name for symbol in self.library.coefficients}
        if not self.stages or any(set(s.coefficients) != names for s in self.stages.values()):
            raise ValueError("its stages do not hold the library's coefficients")
        str(self)

    def __str__(self) -> str:
        return layout.as_text(summary.sections(self))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return layout.as_html(summary.sections(self))
