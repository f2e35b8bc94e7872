"""`Equation`: a declared equation or system, checked and lowered once."""

from __future__ import annotations

import numbers
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import sympy as sp
from sympy.core.function import AppliedUndef

from eqdisc.errors import EquationError
from eqdisc.symbolic import limits, printing
from eqdisc.symbolic.form import Form, exact
from eqdisc.symbolic.jets import jets_in
from eqdisc.symbolic.lowering import Notation, real_symbol
from eqdisc.symbolic.parser import parse_equations
from eqdisc.symbolic.trees import FORMAT, from_tree, reading_stored, to_tree

Declaration: TypeAlias = str | sp.Basic | Sequence[str | sp.Basic]
Name: TypeAlias = str | sp.Expr
"""A coordinate, field or coefficient: by name, or as the SymPy object."""


class Equation:
    """An equation or system, from SymPy or from text.

    Args:
        expr: An expression that equals zero, an `sp.Eq`, text, or a list of these for a system.
        time: The coordinate that is time, if it is not named `t`.
        given: The fields that are measured inputs.
        coords: For text: the coordinates, if they are not among t, x, y and z.
        fields: For text: names that are fields though they are never differentiated.
        complex: The fields that are complex. By default, all but the given ones if the equation
            holds `I` or `conj`, and otherwise none. With a complex field, each coefficient is
            complex too, unless its symbol is real or it can only be meant as real: in a real
            equation, inside a function or exponent, or as one half of `a + I*b`.
        real: For text: coefficients that are real though a field is complex.
    """

    def __init__(
        self,
        expr: Declaration,
        *,
        time: Name | None = None,
        given: Iterable[Name] = (),
        coords: str | Sequence[Name] | None = None,
        fields: Iterable[Name] = (),
        complex: Iterable[Name] | None = None,
        real: Iterable[Name] = (),
    ) -> None:
        given_names, time_name = names_of(given), "t" if time is None else name_of(time)
        self.expressions: tuple[sp.Expr, ...] = _expressions(
            expr, names_of(coords), time_name, (*names_of(fields), *given_names), names_of(real)
        )
        """The equations as declared, each equal to zero."""
        for expression in self.expressions:
            limits.check_nesting(expression)
        self.fields: dict[str, sp.Expr] = _fields(self.expressions)
        """Each field by name, applied to its coordinates."""
        self.given = tuple(require(name, self.fields, "field") for name in given_names)
        self.coordinates: tuple[sp.Symbol, ...] = _coordinates(self.fields, self.given)
        axes = {symbol.name: symbol for symbol in self.coordinates}
        self.time: sp.Symbol | None = axes.get(time_name)
        if time is not None:
            require(time_name, axes, "coordinate")
        self.coefficients: tuple[sp.Symbol, ...] = self._coefficients()
        """The symbols that are not coordinates, in the natural order of their names."""
        self.complex_fields = self._complex_fields(complex)
        functions, names = tuple(self.fields.values()), frozenset(self.complex_fields)
        notation = Notation(self.coordinates, functions, self.coefficients, names)
        self.notation = notation.with_complex_coefficients(self.expressions)
        self.form: Form = self._lower()
        """The canonical form."""

    def subs(self, values: Mapping[Name, complex]) -> Equation:
        """The equation with numbers in place of some coefficients."""
        symbols = {symbol.name: symbol for symbol in self.coefficients}
        replaced = {symbols[k]: exact(v) for k, v in numbers_by_name(values, symbols).items()}
        expressions = [limits.substituted(expr, replaced) for expr in self.expressions]
        left = {field.name for expr in expressions for field in expr.atoms(AppliedUndef)}
        return Equation(
            expressions,
            time=self.time,
            given=[name for name in self.given if name in left],
            complex=[name for name in self.complex_fields if name in left],
        )

    def to_dict(self) -> dict[str, Any]:
        """The declaration as JSON values, which `from_dict` reads."""
        return {
            "format": FORMAT,
            "text": str(self).splitlines(),
            "expressions": [to_tree(expr) for expr in self.expressions],
            "time": None if self.time is None else self.time.name,
            "given": list(self.given),
            "complex": list(self.complex_fields),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Equation:
        """The equation that `to_dict` stored."""
        with reading_stored(stored):
            expressions = [from_tree(tree) for tree in stored["expressions"]]
            return Equation(
                expressions, **{key: stored[key] for key in ("time", "given", "complex")}
            )

    def roles(self) -> dict[str, list[str]]:
        """The names in the equation, by the role that each plays."""
        roles = {
            "fields": [name for name in self.fields if name not in self.given],
            "given fields": list(self.given),
            "coordinates": [symbol.name for symbol in self.coordinates],
            "coefficients": [symbol.name for symbol in self.coefficients],
        }
        named = [name for names in roles.values() for name in names]
        roles["complex"] = [name for name in named if name in self.notation.complex_names]
        return {role: names for role, names in roles.items() if names}

    def __str__(self) -> str:
        if self.complex_fields:
            return "\n".join(
                f"{printing.declared_text(e, self.form)} = 0" for e in self.expressions
            )
        return "\n".join(printing.equation_texts(self.form))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({'; '.join(str(self).splitlines())})"

    def _coefficients(self) -> tuple[sp.Symbol, ...]:
        symbols = {s for expr in self.expressions for s in expr.free_symbols} | {*self.coordinates}
        names = [symbol.name for symbol in symbols] + list(self.fields)
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise EquationError(
                f"Two different things are named {min(repeated)}. Create each symbol once, with "
                "one set of assumptions, and give each field a name of its own."
            )
        free = symbols - set(self.coordinates)
        limits.refuse_past(len(free), limits.MAX_COEFFICIENTS, "the number of coefficients")
        return tuple(sorted(free, key=lambda s: re.sub(r"\d+", lambda m: m[0].zfill(9), s.name)))

    def _complex_fields(self, declared: Iterable[Name] | None) -> tuple[str, ...]:
        if declared is not None:
            return tuple(require(name, self.fields, "field") for name in names_of(declared))
        if not any(expr.has(sp.I, sp.conjugate) for expr in self.expressions):
            return ()
        return tuple(n for n, f in self.fields.items() if n not in self.given and not f.is_real)

    def _lower(self) -> Form:
        residuals: list[sp.Expr] = []
        for number, expr in enumerate(self.expressions, 1):
            lowered = [part for part in self.notation.lower(expr) if part != 0]
            if not jets_in(*lowered):
                raise EquationError(f"Equation {number} has no field left once its terms cancel.")
            residuals += lowered

        def real(names: Iterable[str]) -> tuple[str, ...]:
            return tuple(part for name in names for part in self.notation.real_names(name))

        return Form(
            coordinates=self.notation.real_coordinates,
            time_axis=None if self.time is None else self.coordinates.index(self.time),
            fields=real(self.fields),
            given=real(self.given),
            coefficients=tuple(map(real_symbol, real(c.name for c in self.coefficients))),
            residuals=tuple(residuals),
        )


def name_of(item: Name) -> str:
    """The name of a symbol or field, or the text itself."""
    name = item if isinstance(item, str) else getattr(item, "name", None)
    if not isinstance(name, str):
        raise EquationError(f"Expected a name, a symbol or a field, not {item!r}.")
    return name.strip()


def names_of(items: Name | Iterable[Name] | None) -> tuple[str, ...]:
    """The names in a list, in comma-separated text, or of a single symbol or field."""
    if items is None:
        return ()
    listed = items.replace(",", " ").split() if isinstance(items, str) else items
    return tuple(map(name_of, listed if isinstance(listed, Iterable) else [listed]))


def require(name: str, among: Iterable[str], role: str) -> str:
    """Pass a name through if the equation has it in that role."""
    if name not in among:
        known = f"Its {role}s are {', '.join(among)}." if among else f"It has no {role}s."
        raise EquationError(f"The equation has no {role} named {name!r}. {known}")
    return name


def as_dict(values: Any, wanted: str) -> Mapping[Any, Any]:
    """Pass a dict through. None is an empty one."""
    if values is not None and not isinstance(values, Mapping):
        raise EquationError(f"Give {wanted}, not {values!r}.")
    return values or {}


def numbers_by_name(values: Any, coefficients: Iterable[str]) -> dict[str, Any]:
    """Check a dict from coefficient to number, and key it by name."""
    checked = {}
    for key, value in as_dict(values, "values as a dict from coefficient to number").items():
        name = require(name_of(key), coefficients, "coefficient")
        number = exact(value) if isinstance(value, numbers.Number | sp.Expr) else sp.nan
        if not (number.is_number and number.is_finite):
            raise EquationError(f"The value of {name} must be a finite number, not {value!r}.")
        checked[name] = number
    return checked


def as_list(declaration: Declaration) -> list[Any]:
    """The equations of a declaration. Text may hold several, parted by semicolons or lines."""
    items: Any = (
        declaration if isinstance(declaration, list | tuple | sp.MatrixBase) else [declaration]
    )
    if items and all(isinstance(item, str) for item in items):
        parts = [part for item in items for part in item.strip("; \r\n").split(";")]
        return [line for part in parts for line in _lines(part)]
    return list(items)


def _lines(text: str) -> list[str]:
    """The lines of a text if each is a whole equation; else they are one, continued."""
    lines = [line for line in text.splitlines() if line.strip()]
    return lines if lines and all("=" in line for line in lines) else [text]


def _expressions(
    declaration: Declaration,
    coords: Sequence[str],
    time: str,
    fields: Sequence[str],
    real: Sequence[str],
) -> tuple[sp.Expr, ...]:
    items = as_list(declaration)
    if bad := [name for name in coords if not name.isidentifier() or coords.count(name) > 1]:
        raise EquationError(f"Coordinates need distinct plain names, which {bad[0]!r} is not.")
    if items and all(isinstance(item, str) for item in items):
        parsed = parse_equations(items, coords, time, fields)
        free = sorted(
            {s.name for e in parsed.expressions for s in e.free_symbols} - {*parsed.coordinates}
        )
        reals = {sp.Symbol(require(name, free, "coefficient")): real_symbol(name) for name in real}
        return tuple(expr.xreplace(reals) for expr in parsed.expressions)
    if real:
        raise EquationError("real= goes with text. In SymPy, use sp.Symbol('a', real=True).")
    expressions = tuple(e.lhs - e.rhs if isinstance(e, sp.Equality) else e for e in items)
    if not expressions or not all(isinstance(expr, sp.Expr) for expr in expressions):
        raise EquationError(
            "Declare an equation as text, as a SymPy expression that equals zero or as "
            "sp.Eq(left, right), and a system as a list of one kind. Python's == makes no equation."
        )
    return expressions


def _fields(expressions: Sequence[sp.Expr]) -> dict[str, sp.Expr]:
    fields: dict[str, sp.Expr] = {}
    for field in sorted({f for e in expressions for f in e.atoms(AppliedUndef)}, key=str):
        distinct = len(set(field.args)) == len(field.args) > 0
        if not (distinct and all(arg.is_Symbol for arg in field.args)):
            raise EquationError(
                f"The arguments of {field} must be coordinates: distinct symbols, as in u(t, x). "
                "In text, write at least one derivative, such as u_t."
            )
        if fields.setdefault(field.name, field) != field:
            raise EquationError(f"Use either {fields[field.name]} or {field} throughout.")
    if not fields:
        raise EquationError(
            "The equation has no field. In text, write derivatives as u_t or u_xx, and declare "
            "coordinates other than t, x, y, z with --coords (coords= in Python). In SymPy, use "
            "u = sp.Function('u')(t, x)."
        )
    return fields


def _coordinates(fields: Mapping[str, sp.Expr], given: Sequence[str]) -> tuple[sp.Symbol, ...]:
    governed = [field for name, field in fields.items() if name not in given]
    if not governed:
        raise EquationError("Every field is given. Leave out the one that the equation governs.")
    widest = max(governed, key=lambda field: len(field.args))
    for field in fields.values():
        if not set(field.args) <= set(widest.args):
            raise EquationError(f"{field} has a coordinate that {widest} lacks.")
        if field in governed and len(field.args) < len(widest.args):
            raise EquationError(
                f"{field} has fewer coordinates than {widest}. Give it the same ones, or list it "
                "in given= if it is a measured input."
            )
    return widest.args
