"""Special kinds of data, each as the conditions that it obeys and as a rewriting of jets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count

import sympy as sp

from eqdisc.symbolic.form import Form, multiply_out, parts
from eqdisc.symbolic.jets import Jet, jets_in
from eqdisc.symbolic.lowering import real_symbol

TRAVELING, STEADY, PLANE = "traveling wave", "steady state", "plane wave"
RADIAL, FOURIER, PROFILE = "radial symmetry", "Fourier mode", "profile equation"


@dataclass(frozen=True, eq=False)
class Condition:
    """One property that data may have."""

    kind: str
    cause: str
    """Completes "the data ..."."""
    remedy: str
    form: Form
    """Residuals that vanish on such data. They are linear in its coefficients, the parameters."""
    rules: Mapping[Jet, sp.Expr]
    """What replaces a jet. Its derivatives follow by differentiation."""
    shift: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)
    """What replaces a coordinate before the rules apply."""
    rates: tuple[sp.Symbol, ...] = ()
    """Parameters that are not all zero, or the data are of a simpler kind."""
    units: tuple[sp.Symbol, ...] = ()
    """Coefficients of `form` that equal 1. They keep its known term from vanishing."""
    yardstick: Form | None = None
    """Where `form` says that a derivative is zero: u + q*t*u_t, in which q has a huge scale."""

    def reduce(self, exprs: Iterable[sp.Expr]) -> list[sp.Expr]:
        """Expressions as they read on such data, in jets that the condition leaves independent."""

        @cache
        def of_jet(jet: Jet) -> sp.Expr:
            for leader, value in self.rules.items():
                beyond = [n - m for n, m in zip(jet.orders, leader.orders, strict=True)]
                if jet == leader:
                    return of_expr(value)
                if jet.field == leader.field and min(beyond) >= 0:
                    axis = beyond.index(max(beyond))
                    return of_expr(self.form.derivative(of_jet(jet.raised(axis, -1)), axis))
            return jet.symbol

        def of_expr(expr: sp.Expr) -> sp.Expr:
            return multiply_out(expr.xreplace({jet.symbol: of_jet(jet) for jet in jets_in(expr)}))

        return [of_expr(expr.xreplace(self.shift)) for expr in exprs]


@dataclass(frozen=True)
class Conditions:
    """Builds the conditions for one form. They bind its unknown fields, and no given one."""

    form: Form
    taken: frozenset[str]
    """Names that a parameter must not have."""

    def parameter(self, name: str) -> sp.Symbol:
        names = (f"{name}{n if n >= 0 else ''}" for n in count(-1))
        return real_symbol(next(n for n in names if n not in self.taken))

    def traveling(self, axes: tuple[int, ...]) -> Condition:
        """u_t + c*u_x = 0, with a speed for each axis."""
        names = [self.form.axis_names[axis] for axis in axes]
        speeds = [self.parameter(f"c_{name}" if n else "c") for n, name in enumerate(names)]
        rules = {
            self._jet(f, self.form.time_axis): -sp.Add(
                *(c * self._jet(f, axis).symbol for c, axis in zip(speeds, axes, strict=True))
            )
            for f in self.form.unknown_fields
        }
        cause = "are one traveling wave"
        if axes != self.form.space_axes[:1]:
            cause += f" along {names[0]}" if len(axes) == 1 else " in an oblique direction"
        remedy = "a second speed or a change of shape"
        return replace(self._of_rules(TRAVELING, cause, remedy, rules, speeds), rates=(*speeds,))

    def rotating(self, motion: Condition) -> Condition:
        """A motion with a phase that turns as exp(-I*omega*t)."""
        form, omega, rules = self.form, self.parameter("omega"), dict(motion.rules)
        for real, imag in self.complex_pairs():
            rules[self._jet(real, form.time_axis)] += omega * form.value(imag).symbol
            rules[self._jet(imag, form.time_axis)] -= omega * form.value(real).symbol
        cause, remedy = (
            f"{motion.cause} with a rotating phase",
            "a second frequency or a change of shape",
        )
        turning = self._of_rules(motion.kind, cause, remedy, rules, [*motion.rates, omega])
        return replace(turning, rates=motion.rates or (omega,))

    def steady(self) -> Condition:
        assert self.form.time_axis is not None
        remedy = "data that change in time"
        return self._constant(self.form.time_axis, STEADY, "are a steady state", remedy)

    def uniform(self, axis: int) -> Condition:
        name = self.form.axis_names[axis]
        return self._constant(
            axis, PLANE, f"do not vary along {name}", f"data that vary along {name}"
        )

    def plane(self, normal: int) -> Condition:
        """u_y = s*u_x: the fields depend on x + s*y alone."""
        others = [axis for axis in self.form.space_axes if axis != normal]
        slopes = {
            axis: self.parameter("s" if len(others) == 1 else f"s_{self.form.axis_names[axis]}")
            for axis in others
        }
        rules = {
            self._jet(f, axis): slope * self._jet(f, normal).symbol
            for f in self.form.unknown_fields
            for axis, slope in slopes.items()
        }
        cause, remedy = "vary along one direction only", "a second direction or a curved front"
        return self._of_rules(PLANE, cause, remedy, rules, slopes.values())

    def fourier(self, axes: tuple[int, ...]) -> Condition:
        """u_xx + k2*u = 0 along each axis, where k2 is the squared wave number."""
        squares = {
            axis: self.parameter("k2" if len(axes) == 1 else f"k2_{self.form.axis_names[axis]}")
            for axis in axes
        }
        rules = {
            self._jet(f, axis, 2): -square * self.form.value(f).symbol
            for f in self.form.unknown_fields
            for axis, square in squares.items()
        }
        cause, remedy = "are a single Fourier mode", "a second wave number"
        return self._of_rules(FOURIER, cause, remedy, rules, squares.values())

    def radial(self, velocity: Mapping[int, sp.Symbol]) -> Condition:
        """u = F(r**2/2) about a centre that moves with `velocity`, so that u_x = x*F'."""
        form, (first, *others) = self.form, self.form.space_axes
        x = form.coordinates
        origin = {axis: self.parameter(f"{x[axis]}0") for axis in form.space_axes}
        centre = dict(origin)
        for axis, speed in velocity.items():
            centre[axis] += speed * x[form.time_axis or 0]
        units = {axis: self.parameter(f"aspect_{x[axis]}") for axis in others}
        residuals = [
            (x[first] - centre[first]) * self._jet(f, axis).symbol
            - (units[axis] * x[axis] - centre[axis]) * self._jet(f, first).symbol
            for f in form.unknown_fields
            for axis in others
        ]
        rules = {
            self._jet(f + "'" * n, axis): x[axis] * form.value(f + "'" * (n + 1)).symbol
            for f in form.unknown_fields
            for n in range(max(jet.order for jet in form.jets))
            for axis in form.space_axes
        }
        return Condition(
            RADIAL,
            "are radially symmetric",
            "a shape that is not round",
            self._form(residuals, [*velocity.values(), *origin.values(), *units.values()]),
            rules,
            shift={x[axis]: x[axis] + centre[axis] for axis in form.space_axes},
            units=tuple(units.values()),
        )

    def profile(self, terms: list[sp.Expr]) -> Condition | None:
        """The first term plus multiples of the rest is zero, if a top jet can be isolated."""
        weights = [self.parameter(f"p{n}") for n in range(1, len(terms))]
        equation = multiply_out(sp.Add(terms[0], *map(sp.Mul, weights, terms[1:])))
        leader = jets_in(equation)[-1]
        factor = equation.diff(leader.symbol)
        if not (weights and factor.is_number and leader.field in self.form.unknown_fields):
            return None
        return Condition(
            PROFILE,
            "obey the wave's own profile equation",
            "a wave of another shape",
            self._form([equation], weights),
            {leader: multiply_out(leader.symbol - equation / factor)},
        )

    def complex_pairs(self) -> list[tuple[str, str]]:
        """The real and imaginary part of each unknown complex field."""
        return [parts(f[3:-1]) for f in self.form.unknown_fields if f.startswith("re(")]

    def _jet(self, name: str, axis: int | None, order: int = 1) -> Jet:
        assert axis is not None
        return self.form.value(name).raised(axis, order)

    def _constant(self, axis: int, kind: str, cause: str, remedy: str) -> Condition:
        jets = [self._jet(f, axis) for f in self.form.unknown_fields]
        weights = [self.parameter(f"q{n}") for n in range(len(jets))]
        residuals = [
            self.form.value(jet.field).symbol + q * self.form.coordinates[axis] * jet.symbol
            for jet, q in zip(jets, weights, strict=True)
        ]
        condition = self._of_rules(kind, cause, remedy, dict.fromkeys(jets, sp.S.Zero), [])
        return replace(condition, yardstick=self._form(residuals, weights))

    def _of_rules(
        self,
        kind: str,
        cause: str,
        remedy: str,
        rules: Mapping[Jet, sp.Expr],
        parameters: Iterable[sp.Symbol],
    ) -> Condition:
        residuals = [jet.symbol - value for jet, value in rules.items()]
        return Condition(kind, cause, remedy, self._form(residuals, parameters), rules)

    def _form(self, residuals: Iterable[sp.Expr], parameters: Iterable[sp.Symbol]) -> Form:
        expanded = tuple(map(multiply_out, residuals))
        return replace(self.form, coefficients=tuple(parameters), residuals=expanded)
