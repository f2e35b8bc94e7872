"""`Library`: a family of equations whose coefficients are to be found."""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import sympy as sp

from eqdisc.errors import EquationError
from eqdisc.symbolic import limits, printing
from eqdisc.symbolic.equation import (
    Declaration,
    Equation,
    Name,
    as_dict,
    as_list,
    name_of,
    names_of,
    numbers_by_name,
    require,
)
from eqdisc.symbolic.lowering import check_computable, real_symbol
from eqdisc.symbolic.parser import parse_equations
from eqdisc.symbolic.trees import from_tree, reading_stored, to_tree

Values = Mapping[Name, Any]


class Library(Equation):
    """A family of equations. Every free symbol that is not a coordinate is a coefficient.

    Args:
        expr: As for `Equation`. Each equation needs one term with a known coefficient.
        models: Named members of the family, each a dict from coefficient to value. A model may
            leave some coefficients free.
        fixed: Coefficients that are known, with their values.
        bounds: (low, high) by coefficient; None leaves a side open.
        start: Starting values by coefficient.
        known_term: False allows an equation with no known term, to analyse but never to fit.
        **options: `time`, `given`, `coords`, `fields`, `complex` and `real`, as for `Equation`.
    """

    def __init__(
        self,
        expr: Declaration,
        *,
        models: Mapping[str, Values] | None = None,
        fixed: Values | None = None,
        bounds: Values | None = None,
        start: Values | None = None,
        known_term: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(expr, **options)
        self._declaration = expr
        self._options: dict[str, Any] = options | {"known_term": known_term}
        names = [symbol.name for symbol in self.coefficients]
        self.fixed: dict[str, sp.Expr] = numbers_by_name(fixed, names)
        self.start: dict[str, sp.Expr] = numbers_by_name(start, names)
        self.bounds: dict[str, tuple[float, float]] = _bounds(bounds, names)
        self.models: dict[str, dict[str, sp.Expr]] = {
            str(name): numbers_by_name(values, names)
            for name, values in as_dict(models, "models as a dict from name to values").items()
        }
        self._check_values()
        self._check_coefficients_matter()
        self.coefficients = tuple(c for c in self.coefficients if c.name not in self.fixed)
        self.form = self.form.substitute(self.canonical_values(self.fixed))
        if known_term:
            self.require_known_terms()

    def model(self, name: str, **values: complex) -> Equation:
        """A named member of the family, with `values` for any coefficients that it leaves free."""
        return self.subs(self.model_values(name) | values)

    def model_values(self, name: str) -> dict[Name, Any]:
        """The coefficients that a named model sets, with the fixed ones."""
        alike = [known for known in self.models if known.lower() == str(name).lower()]
        chosen = require(alike[0] if len(alike) == 1 else name, self.models, "model")
        return {**self.models[chosen], **self.fixed}

    def subs(self, values: Mapping[Name, complex]) -> Equation:
        """The member of the family that has these values, and the fixed ones."""
        declared = Equation(
            self.expressions, time=self.time, given=self.given, complex=self.complex_fields
        )
        return declared.subs({**self.fixed, **values})

    def fix(self, values: Values) -> Library:
        """The family with more coefficients known."""
        return self.replace(fixed=self.fixed | {name_of(k): v for k, v in values.items()})

    def keeping(self, names: Collection[str]) -> Library:
        """The family with every other unknown coefficient at zero."""
        zeros = {symbol.name: 0 for symbol in self.coefficients if symbol.name not in names}
        return self.fix(zeros) if zeros else self

    def replace(self, **changes: Any) -> Library:
        """The same declaration with other options."""
        own: dict[str, Any] = {
            "models": self.models,
            "fixed": self.fixed,
            "bounds": self.bounds,
            "start": self.start,
        }
        return Library(self._declaration, **(self._options | own | changes))

    @property
    def from_text(self) -> bool:
        """Whether it was declared as text, in which each name's role is inferred."""
        return isinstance(as_list(self._declaration)[0], str)

    def for_axes(self, axes: Sequence[str]) -> Library:
        """The family on data with these axes, over which `lap` runs in text with no `coords`."""
        if not self.from_text or self._options.get("coords"):
            return self
        texts = as_list(self._declaration)
        time = name_of(self._options.get("time") or "t")
        coords = parse_equations(texts, None, time, list(self.fields), axes).coordinates
        return self if coords == names_of(self.coordinates) else self.replace(coords=coords)

    def canonical_values(self, values: Mapping[str, Any]) -> dict[sp.Symbol, sp.Expr]:
        """Values by coefficient name, as real values of the canonical coefficients."""
        return {
            real_symbol(part): number
            for name, value in values.items()
            for part, number in zip(
                self.notation.real_names(name), (sp.S.One * value).as_real_imag(), strict=False
            )
        }

    def term(self, coefficient: str) -> str:
        """What a coefficient multiplies (the derivative by it), as text: a part an equation."""
        symbol = next(c for c in self.coefficients if c.name == coefficient)
        if self.complex_fields:
            column = (expr.diff(symbol) for expr in self.expressions)
            return "; ".join(printing.declared_text(e.doit(), self.form) for e in column if e != 0)
        index = self.coefficients.index(symbol)
        column = (row[index] for row in self.form.sensitivities)
        return "; ".join(printing.text(entry, self.form) for entry in column if entry != 0)

    def require_known_terms(self) -> None:
        """Refuse a family that all zeros would fit."""
        for residual, known in zip(self.form.residuals, self.form.known, strict=True):
            if known == 0:
                raise EquationError(
                    f"Every term of {printing.grouped_text(residual, self.form)} = 0 has an "
                    "unknown coefficient, so all zeros would fit any data. Remove one coefficient, "
                    "or fix it at a value that is not zero."
                    + " The imaginary unit is I."
                    * ("i" in self.form.coefficient_names)
                )

    def to_dict(self) -> dict[str, Any]:
        """The declaration as JSON values, which `from_dict` reads."""

        def trees(values: Mapping[str, sp.Expr]) -> dict[str, Any]:
            return {name: to_tree(value) for name, value in values.items()}

        return super().to_dict() | {
            "models": {name: trees(values) for name, values in self.models.items()},
            "fixed": trees(self.fixed),
            "start": trees(self.start),
            "bounds": {
                k: [b if math.isfinite(b) else None for b in v] for k, v in self.bounds.items()
            },
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Library:
        """The library that `to_dict` stored."""

        def values(trees: Mapping[str, Any]) -> dict[Name, Any]:
            return {name: from_tree(tree) for name, tree in trees.items()}

        with reading_stored(stored):
            return Library(
                [from_tree(tree) for tree in stored["expressions"]],
                models={name: values(trees) for name, trees in stored["models"].items()},
                fixed=values(stored["fixed"]),
                start=values(stored["start"]),
                **{key: stored[key] for key in ("bounds", "time", "given", "complex")},
            )

    def _check_values(self) -> None:
        for values in (self.fixed, self.start, *self.models.values()):
            for name, value in values.items():
                if not value.is_real and name not in self.notation.complex_names:
                    raise EquationError(f"{name} is real, so it cannot have the value {value}.")
        members = {f"model {name}": self.model_values(name) for name in self.models}
        for label, member in ({"fixed values": self.fixed} | members).items():
            self._check_member(label, self.canonical_values(member))
        for name, (low, high) in self.bounds.items():
            if name in self.notation.complex_names:
                raise EquationError(
                    f"{name} is complex, so it has no bounds. Make it real (real= in text)."
                )
            for value in (self.start.get(name), self.fixed.get(name)):
                if value is not None and not low <= value <= high:
                    raise EquationError(
                        f"{name} = {float(value):g} lies outside its bounds ({low:g}, {high:g})."
                    )

    def _check_member(self, label: str, values: Mapping[sp.Symbol, sp.Expr]) -> None:
        try:
            for residual in self.form.residuals if values else ():
                member = limits.substituted(residual, values)
                limits.check_expansion(member)
                check_computable(member)
        except EquationError as error:
            raise EquationError(f"With the {label}: {error}") from None

    def _check_coefficients_matter(self) -> None:
        used = {symbol.name for r in self.form.residuals for symbol in r.free_symbols}
        for symbol in self.coefficients:
            if not used & set(self.notation.real_names(symbol.name)):
                raise EquationError(
                    f"The coefficient {symbol} drops out of the equation. Remove it, or declare "
                    "it as a field if it varies."
                )


def _is_real(value: Any) -> bool:
    return isinstance(value, numbers.Real) or bool(getattr(value, "is_comparable", False))


def _bounds(bounds: Values | None, names: Iterable[str]) -> dict[str, tuple[float, float]]:
    checked = {}
    for key, pair in as_dict(bounds, "bounds as a dict from coefficient to (low, high)").items():
        name = require(name_of(key), names, "coefficient")
        sides = list(pair) if isinstance(pair, Iterable) else []
        if len(sides) == 2 and all(side is None or _is_real(side) for side in sides):
            low = -math.inf if sides[0] is None else float(sides[0])
            high = math.inf if sides[1] is None else float(sides[1])
            if low < high:
                checked[name] = (low, high)
                continue
        raise EquationError(
            f"The bounds of {name} must be (low, high) with low < high, not {pair!r}. "
            "None leaves a side open."
        )
    return checked
