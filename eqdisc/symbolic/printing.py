"""Canonical expressions as the text that the parser reads, in the order a physicist would write."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from eqdisc.symbolic.form import Form, multiply_out, parts
from eqdisc.symbolic.jets import Jet, jet_of, jets_in

_SPELLINGS = {sp.Abs: "abs", sp.conjugate: "conj", sp.re: "re", sp.im: "im"}


def jet_text(jet: Jet, form: Form) -> str:
    """`u_xxt` or `re(u_xxt)`: space derivatives first, then time."""
    axes = sorted(range(len(jet.orders)), key=lambda axis: axis == form.time_axis)
    suffix = "".join(form.axis_names[axis] * jet.orders[axis] for axis in axes)
    name = jet.field.rstrip(")")
    return f"{name}_{suffix}{jet.field[len(name) :]}" if suffix else jet.field


def text(expr: sp.Expr, form: Form) -> str:
    """A canonical expression as text, with Laplacians, Jacobians and moduli gathered."""
    return _Printer(form).doprint(_gathered(multiply_out(expr), form))


def declared_text(expr: sp.Expr, form: Form) -> str:
    """An expression in the user's own functions as text, with complex fields left whole."""
    # Jets are real, so SymPy must not see abs or conj around them.
    for function, name in _SPELLINGS.items():
        expr = expr.replace(function, sp.Function(name))
    jets = {}
    for node in expr.atoms(sp.Derivative, AppliedUndef):
        field, counts = (node.expr, node.variables) if node.is_Derivative else (node, ())
        if isinstance(field, AppliedUndef) and {field.name, *parts(field.name)} & set(form.fields):
            orders = tuple([x.name for x in counts].count(axis) for axis in form.axis_names)
            jets[node] = Jet(field.name, orders).symbol
    return _Printer(form).doprint(_gathered(expr.xreplace(jets), form))


def grouped_text(expr: sp.Expr, form: Form) -> str:
    """A canonical expression as `known + coefficient*(terms) + ...`, time derivative first."""
    printer, (split,) = _Printer(form), replace(form, residuals=(multiply_out(expr),)).terms
    groups = {factor: _gathered(term, form) for factor, term in split.items()}
    rate = printer.rate([term for group in groups.values() for term in sp.Add.make_args(group)])

    places = {symbol: i for i, symbol in enumerate(form.coefficients)}

    def rank(factor: sp.Expr) -> tuple:
        held = sorted(places.get(symbol, len(places)) for symbol in factor.free_symbols)
        return rate not in sp.Add.make_args(groups[factor]), held, str(factor)

    return _joined([printer.group(f, groups[f]) for f in sorted(groups, key=rank)], rate)


def equation_texts(form: Form) -> list[str]:
    """Each residual as a line of text."""
    return [f"{grouped_text(residual, form)} = 0" for residual in form.residuals]


def _joined(terms: list[str], rate: sp.Expr | None) -> str:
    """A sum, which starts with a minus sign only if it must."""
    if rate is None and terms[0].startswith("-"):
        terms = sorted(terms, key=lambda term: term.startswith("-"))
    return " + ".join(terms).replace("+ -", "- ")


def _gathered(expr: sp.Expr, form: Form) -> sp.Expr:
    """Replace the terms that make up lap(u), J(u, v) or abs(u)**2 by jets with those names."""

    def gather(*summands: sp.Expr) -> sp.Expr:
        terms = set(summands)
        for patterns in (_laplacians, _jacobians, _moduli):
            for term in sorted(terms, key=sp.default_sort_key):
                for lead, whole, name in patterns(term, form):
                    group = {term / lead * part for part in sp.Add.make_args(whole.expand())}
                    if group <= terms:
                        terms = terms - group | {term / lead * name}
        return sp.Add(*terms)

    return expr.replace(sp.Add, gather)


Pattern = tuple[sp.Expr, sp.Expr, sp.Expr]
"""The first term of a sum, the sum, and its name."""


def _powers(term: sp.Expr) -> list[tuple[Jet, int]]:
    factors = (factor.as_base_exp() for factor in sp.Mul.make_args(term))
    whole = ((base, n) for base, n in factors if base.is_Symbol and n.is_Integer and n > 0)
    return [(jet, int(n)) for base, n in whole if (jet := jet_of(base))]


def _laplacians(term: sp.Expr, form: Form) -> Iterator[Pattern]:
    axes = form.space_axes
    for jet, power in _powers(term) if len(axes) > 1 else ():
        for depth in range(min(jet.orders[axes[0]] // 2, 3), 0, -1):
            inner = jet.raised(axes[0], -2 * depth)
            jets = [inner]
            for _ in range(depth):
                jets = [outer.raised(axis, 2) for outer in jets for axis in axes]
            name = Jet("lap(" * depth + inner.field + ")" * depth, inner.orders).symbol
            for n in range(min(power, 4), 0, -1):
                yield jet.symbol**n, sp.Add(*(j.symbol for j in jets)) ** n, name**n


def _jacobians(term: sp.Expr, form: Form) -> Iterator[Pattern]:
    if len(form.space_axes) != 2:
        return
    x, y = form.space_axes
    jets = [jet for jet, _ in _powers(term)]
    for a in (jet.raised(x, -1) for jet in jets if jet.orders[x]):
        for b in (jet.raised(y, -1) for jet in jets if jet.orders[y]):
            lead = a.raised(x).symbol * b.raised(y).symbol
            if a != b and a.raised(x) != b.raised(y):
                first, second = sorted((a, b), key=lambda jet: (_order(jet), jet))
                name = form.value(f"J({jet_text(first, form)}, {jet_text(second, form)})").symbol
                whole = lead - a.raised(y).symbol * b.raised(x).symbol
                yield lead, whole, name if first == a else -name


def _moduli(term: sp.Expr, form: Form) -> Iterator[Pattern]:
    for jet, power in _powers(term):
        if jet.field.startswith("re("):
            imag, name = (Jet(f + jet.field[2:], jet.orders).symbol for f in ("im", "abs"))
            for n in range(power // 2, 0, -1):
                yield jet.symbol ** (2 * n), (jet.symbol**2 + imag**2) ** n, name ** (2 * n)


def _order(jet: Jet) -> int:
    """The order of a jet, counting the operators gathered into its name."""
    return jet.order + 2 * (jet.field.count("lap(") + jet.field.count("J("))


class _Printer(StrPrinter):
    """Orders terms and factors by their derivatives, and writes 0.04 for 1/25."""

    def __init__(self, form: Form) -> None:
        super().__init__()
        self.form = form

    def rate(self, terms: Sequence[sp.Expr]) -> sp.Expr | None:
        """The term that leads an evolution equation: the plainest with a time derivative."""
        time = self.form.time_axis
        ranks = {
            term: (_order(jet) - jet.orders[time], -jet.orders[time], self._rank(term))
            for term in terms
            for jet, power in _powers(term)
            if time is not None and jet.orders[time] and power == len(jets_in(term)) == 1
        }
        return min(ranks, key=ranks.__getitem__, default=None)

    def group(self, factor: sp.Expr, terms: sp.Expr) -> str:
        """A coefficient times its terms, with their common number and leading sign in front."""
        if factor == 1 or not terms.is_Add:
            return self.doprint(factor * terms)
        number, inner = terms.primitive()
        if self.doprint(inner).startswith("-"):
            number, inner = -number, -inner
        return self._product(number * factor, f"({self.doprint(inner)})")

    def _rank(self, expr: sp.Expr) -> tuple:
        jets = jets_in(expr)
        derivatives = sum(_order(jet) * n for jet, n in _powers(expr))
        highest = max(map(_order, jets), default=-1)
        axes = [[-n for n in jet.orders] for jet in jets]
        fields = [jet.field.replace("im(", "re(~") for jet in jets]
        degree = sum(n for _, n in _powers(expr))
        return (
            highest,
            derivatives,
            degree,
            axes,
            fields,
            expr.has(sp.I),
            str(expr.as_coeff_Mul()[1]),
        )

    def _product(self, expr: sp.Expr, last: str = "") -> str:
        number, factors = expr.as_coeff_mul(rational=False)
        above: list[str] = []
        below: list[str] = []
        if self._print(abs(number)).count("/"):
            number, below = number.p * sp.S.One, [str(number.q)]
        for factor in sorted(factors, key=self._position):
            base, exponent = factor.as_base_exp()
            inverse = factor.is_Pow and exponent.is_number and exponent.is_negative
            shown = self.parenthesize(base**-exponent if inverse else factor, PRECEDENCE["Mul"])
            (below if inverse else above).append(shown)
        above += [last] * bool(last)
        if abs(number) != 1 or not above:
            above.insert(0, self._print(abs(number)))
        divisor = "*".join(below) if len(below) < 2 else f"({'*'.join(below)})"
        return "-" * bool(number < 0) + "*".join(above) + (f"/{divisor}" if below else "")

    def _position(self, factor: sp.Expr) -> tuple:
        """Numbers, coefficients, coordinates, fields, functions of fields, then derivatives."""
        explicit = any(symbol.name in self.form.axis_names for symbol in factor.free_symbols)
        highest, _, _, *rest = self._rank(factor)
        plain = factor.as_base_exp()[0].is_Symbol
        return not factor.is_number, factor.has(sp.Derivative), highest, explicit, not plain, rest

    def _print_Add(self, expr: sp.Add, order: None = None) -> str:
        rate = self.rate(expr.args)
        terms = sorted(expr.args, key=lambda term: (term != rate, self._rank(term)))
        return _joined([self._print(term) for term in terms], rate)

    def _print_Mul(self, expr: sp.Mul) -> str:
        return self._product(expr)

    def _print_Pow(self, expr: sp.Pow, rational: bool = False) -> str:
        inverse = expr.exp.is_number and expr.exp.is_negative
        return self._product(expr) if inverse else super()._print_Pow(expr)

    def _print_Symbol(self, expr: sp.Symbol) -> str:
        return jet_text(jet, self.form) if (jet := jet_of(expr)) else expr.name

    def _print_Rational(self, expr: sp.Rational) -> str:
        if expr.q > 9 and abs(expr) < 1e300 and sp.Rational(decimal := repr(float(expr))) == expr:
            return decimal
        return super()._print_Rational(expr)

    def _print_Float(self, expr: sp.Float) -> str:
        return repr(float(expr))

    def _print_Abs(self, expr: sp.Abs) -> str:
        return f"abs({self._print(expr.args[0])})"

    def _print_Derivative(self, expr: sp.Derivative) -> str:
        return f"diff({', '.join(map(self._print, (expr.expr, *expr.variables)))})"

    def _print_Exp1(self, expr: sp.Expr) -> str:
        return "exp(1)"
