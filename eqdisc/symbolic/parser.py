"""Equations as text. The text is parsed with `ast` against a whitelist, and never run."""

from __future__ import annotations

import ast
import itertools
import keyword
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sympy as sp

from eqdisc.errors import EquationError
from eqdisc.symbolic import limits

DEFAULT_COORDINATES = ("t", "x", "y", "z")
CONSTANTS = {"I": sp.I, "pi": sp.pi}
OPERATORS = ("diff", "lap", "J")
FUNCTIONS = {
    function.__name__: function
    for function in (
        *(sp.sin, sp.cos, sp.tan, sp.asin, sp.acos, sp.atan),
        *(sp.sinh, sp.cosh, sp.tanh, sp.sech, sp.asinh),
        *(sp.exp, sp.log, sp.sqrt, sp.sign, sp.re, sp.im),
    )
} | {"abs": sp.Abs, "conj": sp.conjugate}

_KEYWORD_MARK = "ǂ"
"""Appended to Python's keywords so that `lambda` parses as a name."""
_TYPOGRAPHY = str.maketrans(
    {"−": "-", "–": "-", "·": "*", "×": "*", "²": "^2", "³": "^3", "⁴": "^4"}
)


@dataclass(frozen=True)
class Parsed:
    """Equations as SymPy expressions that equal zero, with their coordinates."""

    expressions: tuple[sp.Expr, ...]
    coordinates: tuple[str, ...]


def parse_equations(
    texts: Sequence[str],
    coords: Sequence[str] | None = None,
    time: str = "t",
    fields: Sequence[str] = (),
    data_axes: Sequence[str] = (),
) -> Parsed:
    """Parse a system. Unless `coords` declares them, the coordinates are those that it mentions,
    and where it holds `lap`, the `data_axes` among x, y and z too."""
    trees = [_syntax_tree(text) for text in texts]
    possible = tuple(coords or dict.fromkeys([time, *DEFAULT_COORDINATES]))
    names = [_unsuffix(name, possible) for tree in trees for name in _names(tree)]
    mentioned = {axis for base, axes in names for axis in (base, *axes)}
    called = {_name(call.func) for tree in trees for call in _calls(tree)}
    if "J" in called:
        mentioned |= {"x", "y"}
    if "lap" in called:
        mentioned |= set(data_axes) - {time} or {"x"}
    used = tuple(coords or (axis for axis in possible if axis in mentioned))
    known = {base for base, axes in names if axes} | set(fields)
    known |= _operands_of_derivatives(trees, known, possible)
    if clash := known & {*possible, *CONSTANTS}:
        raise EquationError(f"{min(clash)} is a coordinate or constant, so it cannot be a field.")
    _refuse_mistyped({base for base, axes in names if not axes} - known, known, possible)
    builder = _Builder(used, time, frozenset(known))
    return Parsed(tuple(builder.build(tree) for tree in trees), used)


def parse_expression(text: str) -> sp.Expr:
    """Parse a formula with no fields in it, such as an initial state. Each name is a symbol."""
    if "=" in text:
        raise EquationError(f"Give a formula with no '=' in it, not {text!r}.")
    return _Builder((), "", frozenset()).build(_syntax_tree(text))


def _syntax_tree(text: str) -> ast.expr:
    limits.refuse_past(len(text), limits.MAX_CHARACTERS, "its length in characters")
    source = " ".join(unicodedata.normalize("NFKC", text.translate(_TYPOGRAPHY)).split())
    if stray := re.search(r"[^\w\s+\-*/^=().,]|" + _KEYWORD_MARK, source):
        raise EquationError(
            f"Cannot read {stray[0]!r} in {_short(source)}. Use names, numbers, + - * / ^ = and "
            "round brackets, and write derivatives as u_x or u_xxt."
        )
    if ratio := re.search(r"\bd\w+ ?/ ?d[txyz]\b", source):
        raise EquationError(f"Write derivatives as u_t or u_xx, not as {ratio[0]}.")
    if re.search(r"(?<!\w)(\d{300}|[\d.]+[eE][-+]?0*([3-9]\d\d|[1-9]\d{3}))", source):
        raise EquationError("The equation holds a number beyond 1e±300. Choose other units.")
    sides = re.split("==?", source)
    if len(sides) > 2:
        raise EquationError(f"{_short(source)} has several '='. Give each equation separately.")
    left, *right = (_parse_side(side.strip(), source) for side in sides)
    tree = ast.BinOp(left, ast.Sub(), right[0]) if right else left
    _check_calls(tree)
    return tree


def _check_calls(tree: ast.AST) -> None:
    """Refuse deep calls before SymPy sees them: each lap or J multiplies the size."""
    pending = [(tree, 0, 0)]
    while pending:
        node, calls, functions = pending.pop()
        if isinstance(node, ast.Call):
            calls, functions = calls + 1, functions + (_name(node.func) in FUNCTIONS)
            limits.refuse_past(calls, limits.MAX_NESTED_CALLS, "the depth of calls within calls")
            limits.check_functions(functions)
        pending += [(child, calls, functions) for child in ast.iter_child_nodes(node)]


def _parse_side(side: str, source: str) -> ast.expr:
    code = re.sub(r"\w+", lambda m: m[0] + _KEYWORD_MARK * keyword.iskeyword(m[0]), side)
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code.replace("^", "**"), mode="eval").body
    except (RecursionError, MemoryError):
        raise EquationError(
            "The equation is too large: it is nested too deeply, or one sum is too long."
        ) from None
    except SyntaxError as error:
        if not side:
            hint = "an expression is missing"
        elif side.count("(") != side.count(")"):
            hint = "the brackets do not match"
        elif gap := re.search(r"[\w.]*[\w)] +[\w(]\w*|\b\d+(?![eE][-+]?\d)[^\W\d]\w*", side):
            hint = f"an operator such as * is missing in {gap[0]!r}"
        elif "nested" in error.msg:
            hint = f"it is nested too deeply; the limit is {limits.MAX_NESTING}"
        else:
            hint = "each of + - * / ^ needs a name, number or bracket on both sides"
        raise EquationError(f"Syntax error in {_short(source)}: {hint}.") from None


def _short(text: str) -> str:
    return repr(text if len(text) <= 80 else text[:77] + "...")


def _name(node: ast.expr) -> str:
    return node.id.removesuffix(_KEYWORD_MARK) if isinstance(node, ast.Name) else ""


def _calls(tree: ast.expr) -> Iterator[ast.Call]:
    return (node for node in ast.walk(tree) if isinstance(node, ast.Call))


def _names(tree: ast.expr) -> list[str]:
    called = {call.func for call in _calls(tree)}
    return [_name(n) for n in ast.walk(tree) if isinstance(n, ast.Name) and n not in called]


def _unsuffix(name: str, coordinates: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """Split `u_xxt` into ("u", ("x", "x", "t")). Any other name comes back with no axes."""
    for cut in (match.start() for match in re.finditer("(?<=.)_", name)):
        spellings = _spellings(name[cut + 1 :], coordinates)
        if len(spellings) > 1:
            raise EquationError(f"{name} spells its coordinates in two ways. Write it with diff().")
        if spellings and spellings[0]:
            limits.refuse_past(len(spellings[0]), limits.MAX_ORDER, "the order of a derivative")
            return name[:cut], spellings[0]
    return name, ()


def _spellings(suffix: str, coordinates: Sequence[str]) -> list[tuple[str, ...]]:
    """Up to two ways to read a suffix as coordinates, with optional underscores between them."""
    ways: dict[int, list[tuple[str, ...]]] = {0: [()]}
    for start in range(len(suffix)):
        for prefix in ways.pop(start, [])[:2]:
            for axis in coordinates:
                for spelled in (axis, "_" + axis)[: 1 + bool(prefix)]:
                    if suffix.startswith(spelled, start):
                        ways.setdefault(start + len(spelled), []).append((*prefix, axis))
    return ways.get(len(suffix), [])


def _refuse_mistyped(names: set[str], fields: set[str], coordinates: Sequence[str]) -> None:
    """Refuse a name such as uxx, u_XX or u_rr, which would silently become a coefficient."""
    letters = list({axis.lower() for axis in (*coordinates, *DEFAULT_COORDINATES)})
    for name, field in itertools.product(sorted(names - set(coordinates)), sorted(fields)):
        suffix = name.removeprefix(field)
        repeated = re.fullmatch(r"_([^\W\d]{1,8}?)\1+", suffix)
        spelled = suffix.strip("_") and _spellings(suffix.lstrip("_").lower(), letters)
        if suffix != name and (repeated or spelled):
            raise EquationError(
                f"{name} looks like a derivative of {field}, but is not one. Write {field}_ and "
                f"then coordinates from {', '.join(coordinates)}; --coords (coords= in Python) "
                "declares others. If it is a coefficient, rename it."
            )


def _operands_of_derivatives(
    trees: Sequence[ast.expr], fields: set[str], coordinates: Sequence[str]
) -> set[str]:
    """The fields that only diff, lap or J reveal: each the one name in an operand."""
    operands = [
        {_unsuffix(name, coordinates)[0] for name in _names(operand)} - {*coordinates, *CONSTANTS}
        for tree in trees
        for call in _calls(tree)
        if _name(call.func) in OPERATORS
        for operand in call.args[: 2 if _name(call.func) == "J" else 1]
    ]
    found = {name for names in operands if len(names) == 1 for name in names}
    for names in operands:
        if names and not names & (fields | found):
            raise EquationError(
                f"Cannot tell which of {', '.join(sorted(names))} is the field that is "
                "differentiated. Name it with --field (fields= in Python)."
            )
    return found


@dataclass(frozen=True)
class _Builder:
    coordinates: tuple[str, ...]
    time: str
    fields: frozenset[str]

    def build(self, node: ast.expr, depth: int = 0) -> sp.Expr:
        limits.refuse_past(depth, limits.MAX_NESTING, "its depth of nesting")
        match node:
            case ast.Constant(value=int() | float() as number):
                return _number(number)
            case ast.Name():
                return self._symbol(_name(node))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
                operand = self.build(node.operand, depth + 1)
                return -operand if isinstance(node.op, ast.USub) else operand
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                terms = self._chain(node, ast.Add, ast.Sub, depth)
                return sp.Add(*(sign * term for term, sign in terms))
            case ast.BinOp(op=ast.Mult() | ast.Div()):
                factors = self._chain(node, ast.Mult, ast.Div, depth)
                return sp.Mul(*(factor**sign for factor, sign in factors))
            case ast.BinOp(op=ast.Pow()):
                return limits.power(
                    self.build(node.left, depth + 1), self.build(node.right, depth + 1)
                )
            case ast.Call(func=ast.Name(), keywords=[]):
                return self._call(_name(node.func), [self.build(a, depth + 1) for a in node.args])
        raise EquationError(
            "Cannot read part of the equation. Use names, real numbers, + - * / ^ and functions; "
            "write I for the imaginary unit, a point for decimals and * for every product."
        )

    def _chain(self, node: ast.expr, plain: type, inverse: type, depth: int) -> list[tuple]:
        """The operands of a + b - c or a * b / c. A long chain does not count as nesting."""
        operands = []
        while isinstance(node, ast.BinOp) and isinstance(node.op, (plain, inverse)):
            operands.append(
                (self.build(node.right, depth + 1), 1 - 2 * isinstance(node.op, inverse))
            )
            node = node.left
        return [*operands, (self.build(node, depth + 1), 1)]

    def _symbol(self, name: str) -> sp.Expr:
        base, axes = _unsuffix(name, self.coordinates)
        if base not in self.fields:
            return CONSTANTS.get(name, sp.Symbol(name))
        field = sp.Function(base)(*map(sp.Symbol, self.coordinates))
        return sp.Derivative(field, *map(sp.Symbol, axes)) if axes else field

    def _call(self, name: str, args: list[sp.Expr]) -> sp.Expr:
        space = [sp.Symbol(axis) for axis in self.coordinates if axis != self.time]
        if name in FUNCTIONS and len(args) == 1:
            if args[0].is_number:
                limits.check_size(args[0])
            return FUNCTIONS[name](args[0])
        if name == "lap" and len(args) == 1 and space:
            return sp.Add(*(sp.Derivative(args[0], (x, 2)) for x in space))
        if name == "J" and len(args) == 2 and len(space) >= 2:
            (ax, ay), (bx, by) = ([sp.Derivative(f, x) for x in space[:2]] for f in args)
            return ax * by - ay * bx
        if name == "diff" and len(args) >= 2:
            return sp.Derivative(args[0], *self._variables(args[1:]))
        usage = {
            "lap": "lap(f), with at least one space coordinate",
            "J": "J(a, b), with two space coordinates",
            "diff": "diff(f, x), diff(f, x, 2) or diff(f, x, y)",
        }
        if name in usage or name in FUNCTIONS:
            raise EquationError(f"Write {usage.get(name, name + '(f), with one argument')}.")
        raise EquationError(
            f"Unknown function {name!r}. For a product write {name}*(...), and write a field with "
            f"no arguments. The functions are {', '.join([*OPERATORS, *FUNCTIONS])}."
        )

    def _variables(self, args: list[sp.Expr]) -> list[sp.Symbol]:
        variables: list[sp.Symbol] = []
        for before, arg in zip([sp.S.Zero, *args], args, strict=False):
            if arg.is_Symbol and arg.name in self.coordinates:
                variables.append(arg)
            elif arg.is_Integer and arg > 0 and before.is_Symbol:
                limits.refuse_past(arg, limits.MAX_ORDER, "the order of a derivative")
                variables += [before] * (arg - 1)
            else:
                raise EquationError(
                    "After its first argument diff takes coordinates, each with an optional "
                    "order, as in diff(u, x, 2). Declare other coordinates with --coords."
                )
        return variables


def _number(number: float) -> sp.Expr:
    if number >= 1e300:
        raise EquationError("The equation holds a number beyond 1e300. Choose other units.")
    return sp.Rational(repr(number))
