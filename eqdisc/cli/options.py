"""Options that several commands share."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

import eqdisc as ed
from eqdisc.errors import InputError

if TYPE_CHECKING:
    from eqdisc.symbolic.equation import Equation
    from eqdisc.symbolic.library import Library

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    """One decorator that applies several, keeping their order in the help."""

    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


equation_options = together(
    click.option(
        "--library", metavar="NAME|FILE.py", help="A built-in library, or a file with one."
    ),
    click.option(
        "--equation", multiple=True, metavar="TEXT...", help="An equation, or several for a system."
    ),
    click.option(
        "--coords", metavar="X,tau", help="The equation's coordinates, if not t, x, y, z."
    ),
    click.option("--time", metavar="NAME", help="The coordinate that is time, if not t."),
    click.option(
        "--fix", multiple=True, metavar="NAME=VALUE", help="A known coefficient; repeatable."
    ),
)
"""Adds the parameters that `declared` takes."""

grid_options = together(
    click.option(
        "--domain",
        multiple=True,
        metavar="x=LOW:HIGH",
        help="A coordinate's range; repeatable.  [default: t=0:5, x=-20:20, y=-10:10]",
    ),
    click.option(
        "--points",
        multiple=True,
        metavar="x=N",
        help="The points along a coordinate; repeatable.  [default: t=101, x=200, y=100]",
    ),
)
"""Adds the parameters that `grid_from` takes."""


@contextmanager
def shown_warnings() -> Iterator[None]:
    """Print the block's warnings as plain lines, with no source code."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught:
        click.echo(f"Warning: {warning.message}", err=True)


def declared(
    library: str | None,
    equation: Sequence[str],
    coords: str | None,
    time: str | None,
    fix: Sequence[str],
    *,
    fields: Iterable[str] = (),
    **options: Any,
) -> "Library":
    """The `Library` that `equation_options` describe. `fields` and `options` apply to text.

    A command that fits nothing passes `known_term=False`.
    """
    if bool(library) == bool(equation):
        raise InputError("Give either --library NAME or --equation TEXT.")
    fixed = numbers(fix, "--fix")
    if not library:
        return ed.Library(
            equation, coords=coords, time=time, fields=tuple(fields), fixed=fixed, **options
        )
    if coords or time:
        raise InputError("--coords and --time go with --equation. With --library, use --axis.")
    family = ed.load_library(library)
    return family.fix(fixed) if fixed else family


def chosen_model(options: dict[str, Any], given: Sequence[str], axes: Sequence[str]) -> "Equation":
    """The equation to solve. This pops `equation_options` and `model` from a command's options."""
    described = (options.pop(name) for name in ("library", "equation", "coords", "time", "fix"))
    family = declared(*described, given=given, known_term=False).for_axes(axes)
    model = options.pop("model")
    equation = family.model(model) if model else family.subs({})
    if equation.coefficients and family.models and not model:
        raise InputError(f"Choose a --model from {', '.join(family.models)}, or use --fix.")
    return equation


def pairs(items: Iterable[str], option: str) -> dict[str, str]:
    """The NAME=VALUE items of a repeatable option."""
    found: dict[str, str] = {}
    for item in items:
        name, _, value = (part.strip() for part in item.partition("="))
        if not (name and value):
            raise InputError(f"{option} takes NAME=VALUE, not {item!r}.")
        if found.setdefault(name, value) != value:
            raise InputError(f"{option} gives {name} twice. Keep one.")
    return found


def numbers(items: Iterable[str], option: str) -> dict[str, Any]:
    """NAME=VALUE items whose values are numbers or formulas such as 0.01/pi."""
    return {name: number(text, f"{option} {name}") for name, text in pairs(items, option).items()}


def reals(items: Iterable[str], option: str) -> dict[str, float]:
    """The same, as floats."""
    return {name: real(text, f"{option} {name}") for name, text in pairs(items, option).items()}


def number(text: str, what: str) -> Any:
    """A number or a formula of numbers, as an exact SymPy value."""
    from eqdisc.symbolic.parser import parse_expression

    value = parse_expression(text)
    if not (value.is_number and value.is_finite):
        raise InputError(f"{what} needs a number, not {text!r}.")
    return value


def grid_from(options: dict[str, Any]) -> dict[str, Any]:
    """The `domain` and `points` of a simulation."""
    return {"domain": ranges(options["domain"]), "points": numbers(options["points"], "--points")}


def formulas(items: Sequence[str], option: str) -> str | dict[str, str]:
    """The items of an option such as --initial: one formula, or a formula by name."""
    return items[0] if len(items) == 1 and "=" not in items[0] else pairs(items, option)


def ranges(items: Iterable[str]) -> dict[str, tuple[float, ...]]:
    """The x=LOW:HIGH items of --domain."""
    return {axis: _range(axis, text) for axis, text in pairs(items, "--domain").items()}


def _range(axis: str, text: str) -> tuple[float, ...]:
    if text.count(":") != 1:
        raise InputError(f"--domain takes {axis}=LOW:HIGH, not {axis}={text}.")
    return tuple(real(end, f"--domain {axis}") for end in text.split(":"))


def real(text: str, what: str) -> float:
    value = number(text, what)
    if not value.is_real:
        raise InputError(f"{what} needs a real number, not {text!r}.")
    return float(value)
