"""`eqdisc solve`."""

import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import click

import eqdisc as ed
from eqdisc.cli.options import chosen_model, equation_options, numbers, pairs, ranges
from eqdisc.cli.training_options import training_options
from eqdisc.errors import InputError
from eqdisc.files import check_writable


@click.command()
@equation_options
@click.option("--model", metavar="NAME", help="The library's named model to solve.")
@click.option(
    "--domain", multiple=True, metavar="x=LOW:HIGH", help="A coordinate's range; one for each."
)
@click.option(
    "--boundary",
    multiple=True,
    metavar="[FACE:][u=]VALUE",
    help="A condition on all side faces, or on x, x- or x+; repeatable. VALUE may be periodic or "
    "free, and the quantity may be u_x, the outward derivative u_n, or a sum such as u_n+2*u.",
)
@click.option(
    "--initial",
    multiple=True,
    metavar="[u=]VALUE",
    help="The initial state, if not the boundary's; repeat for a system, or for u_t.",
)
@click.option("--given", multiple=True, metavar="f=VALUE", help="An input field; repeatable.")
@click.option("--windows", type=int, help="Equal spans of time; by default as few as will do.")
@click.option("--seed", type=int, help="The same seed gives the same answer; by default 0.")
@click.option("--points", multiple=True, metavar="x=N", help="Of the output's grid; repeatable.")
@click.option("-o", "--output", metavar="FILE", help="Write it on a grid: .h5, .nc, .npz or .mat.")
@click.option("--save", metavar="FILE.json", help="Save the networks, for Solution.load.")
@training_options
def solve(output: str | None, save: str | None, points: Sequence[str], **options: Any) -> None:
    """Solve an equation on a box with a PINN.

    A VALUE is a formula, or a file that holds the field on a grid. The exit status is 0 if the
    solution has converged, 1 if not, and 2 for bad input.

    \b
    eqdisc solve --equation "u_t + u*u_x = 0.01/pi*u_xx" --domain t=0:1 \\
        --domain x=-1:1 --boundary 0 --initial "-sin(pi*x)" -o burgers.nc
    """
    from eqdisc.data.writing import check_output
    from eqdisc.numerics.spectral.box import by_name, point_count

    domain, counts = ranges(options.pop("domain")), numbers(points, "--points")
    for name, count in by_name(counts, list(domain), "points").items():
        point_count(name, count)
    texts = [text for key in ("boundary", "initial", "given") for text in options[key]]
    inputs = [text.rpartition("=")[2].rpartition(":")[2].strip() for text in texts]
    if output:
        check_output(output)
        check_writable(output, [*inputs, *filter(None, [save])])
    if save:
        check_writable(save, inputs)
    given = pairs(options.pop("given"), "--given")
    equation = chosen_model(options, list(given), list(domain))
    conditions = (
        _boundary(options.pop("boundary"), equation),
        _said(options.pop("initial"), equation),
    )
    given = {name: _value(text, name, equation) for name, text in given.items()}
    chosen = {name: value for name, value in options.items() if value is not None}
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        solution = ed.solve(equation, domain, *conditions, given=given, **chosen)
    click.echo(solution)
    if solution.status != "failed":
        if save:
            solution.save(save)
        if output:
            ed.write(solution.sample(counts), output)
    if written := " and ".join(filter(None, [output, save])):
        verb = "Did not write" if solution.status == "failed" else "Wrote"
        click.echo(f"{verb} {written}.", err=True)
    sys.exit(solution.status != "converged")


def _boundary(items: Sequence[str], equation: Any) -> Any:
    by_face: dict[str, list[str]] = {}
    for item in items:
        face, colon, text = (part.strip() for part in item.partition(":"))
        by_face.setdefault(face if colon else "", []).append(text if colon else item)
    said = {face: _said(texts, equation) for face, texts in by_face.items()}
    if list(said) in ([], [""]):
        return said.get("")
    if "" in said:
        rest, named = said.pop(""), equation.form.axis_names
        said = {named[axis]: rest for axis in equation.form.space_axes} | said
    return said


def _said(items: Sequence[str], equation: Any) -> Any:
    """One value for the field, or QUANTITY=VALUE items."""
    if len(items) == 1 and "=" not in items[0]:
        return _value(
            items[0], next(n for n in equation.fields if n not in equation.given), equation
        )
    said = pairs(items, "Each of several conditions")
    return {key: _value(text, key, equation) for key, text in said.items()} or None


def _value(text: str, name: str, equation: Any) -> Any:
    """The text itself, or the field in the file that it names."""
    text = text.strip()
    if text.lower() == "free":
        return None
    if not re.search(r"\.(?!e)[a-z]\w*/?$", text, re.IGNORECASE):  # 1.e3 is a number
        return text
    import xarray as xr

    from eqdisc.data.observations import Grid
    from eqdisc.data.request import Wanted

    name = name if name in equation.fields else "u"
    time = equation.time.name if equation.time else "t"
    wanted = Wanted((name,), (), time=time, optional_coordinates=equation.form.axis_names)
    experiment, *others = ed.read(text, wanted=wanted)
    field = experiment.fields[name]
    if others or not isinstance(field, Grid):
        raise InputError(f"{text} must hold {name} on one grid.")
    return xr.DataArray(field.block(), list(zip(experiment.coordinates, field.axes, strict=True)))
