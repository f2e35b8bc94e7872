"""Canonical expressions as the text that the parser reads."""

from collections.abc import Sequence

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.printing.str import StrPrinter

from eqdisc.symbolic.form import Form, multiply_out
from eqdisc.symbolic.jets import Jet, jets_in


def jet_text(jet: Jet, form: Form) -> str:
    """`u_xxt`: space derivatives first, then time."""
    axes = sorted(range(len(jet.orders)), key=lambda axis: axis == form.time_axis)
    suffix = "".join(form.axis_names[axis] * jet.orders[axis] for axis in axes)
    return f"{jet.field}_{suffix}" if suffix else jet.field


def text(expr: sp.Expr, form: Form) -> str:
    """A canonical expression as text, with Laplacians gathered."""
    gathered = _gather_laplacians(multiply_out(expr), form)
    names = {jet.symbol: sp.Symbol(jet_text(jet, form)) for jet in jets_in(gathered)}
    return _Printer(form.fields).doprint(gathered.xreplace(names))


def declared_text(expr: sp.Expr, form: Form) -> str:
    """An expression in the user's own functions as text, with complex fields left whole."""
    names = {}
    for derivative in expr.atoms(sp.Derivative):
        if isinstance(derivative.expr, AppliedUndef):
            counts = {x.name: int(n) for x, n in derivative.variable_count}
            jet = Jet(derivative.expr.name, tuple(counts.get(x, 0) for x in form.axis_names))
            names[derivative] = sp.Symbol(jet_text(jet, form))
    fields = {field: sp.Symbol(field.name) for field in expr.atoms(AppliedUndef)}
    with sp.evaluate(False):
        named = expr.xreplace(names | fields)
    return _Printer([field.name for field in fields]).doprint(named)


def equation_texts(form: Form) -> list[str]:
    """Each residual as `known + coefficient*term + ... = 0`."""
    lines = []
    for split in form.terms:
        pieces = []
        for factor in sorted(split, key=lambda f: _rank(f, form)):
            term = text(split[factor], form)
            if factor != 1:
                sign, term = ("-", text(-split[factor], form)) if term[0] == "-" else ("", term)
                bracket = " + " in term or " - " in term
                term = f"*({term})" if bracket else "" if term == "1" else f"*{term}"
                term = sign + text(factor, form) + term
            pieces.append(term)
        lines.append(" + ".join(pieces).replace("+ -", "- ") + " = 0")
    return lines


def _rank(factor: sp.Expr, form: Form) -> list[int]:
    return [i for i, c in enumerate(form.coefficients) if factor.has(c)]


def _gather_laplacians(expr: sp.Expr, form: Form) -> sp.Expr:
    if len(form.space_axes) < 2:
        return expr
    terms = set(sp.Add.make_args(expr))
    for term in sorted(terms, key=sp.default_sort_key):
        for jet in jets_in(term):
            if jet.orders[form.space_axes[0]] < 2:
                continue
            inner = jet.raised(form.space_axes[0], -2)
            cofactor = term / jet.symbol
            group = {cofactor * inner.raised(axis, 2).symbol for axis in form.space_axes}
            if group <= terms:
                terms = terms - group | {cofactor * sp.Symbol(f"lap({jet_text(inner, form)})")}
    return sp.Add(*terms)


class _Printer(StrPrinter):
    """Puts fields last in a product, and writes long fractions as decimals."""

    def __init__(self, fields: Sequence[str]) -> None:
        super().__init__()
        self.prefixes = ("lap(", *(f"{field}_" for field in fields))
        self.fields = fields

    def doprint(self, expr: sp.Expr) -> str:
        long = {r: sp.Float(r) for r in expr.atoms(sp.Rational) if r.q > 9}
        return super().doprint(expr.xreplace(long))

    def _print_Mul(self, expr: sp.Mul) -> str:
        factors = sorted(expr.as_ordered_factors(), key=self._position)
        return StrPrinter._print_Mul(_Unsorted(), sp.Mul._from_args(factors))

    def _position(self, factor: sp.Expr) -> int:
        names = [symbol.name for symbol in factor.free_symbols]
        derivative = any(name.startswith(self.prefixes) for name in names)
        laplacian = any(name.startswith("lap(") for name in names)
        return laplacian + 2 * derivative + any(name in self.fields for name in names)

    def _print_Float(self, expr: sp.Float) -> str:
        return repr(float(expr))

    def _print_Abs(self, expr: sp.Abs) -> str:
        return f"abs({self._print(expr.args[0])})"

    def _print_conjugate(self, expr: sp.conjugate) -> str:
        return f"conj({self._print(expr.args[0])})"

    def _print_Derivative(self, expr: sp.Derivative) -> str:
        return f"diff({', '.join(map(self._print, (expr.expr, *expr.variables)))})"

    def _print_Exp1(self, expr: sp.Expr) -> str:
        return "exp(1)"


class _Unsorted(_Printer):
    """Prints a product's factors in the order given."""

    def __init__(self) -> None:
        super().__init__(())
        self._settings["order"] = "none"
