"""`eqdisc simulate`."""

import math
from typing import Any

import click

import eqdisc as ed
from eqdisc.cli.options import (
    chosen_model,
    equation_options,
    formulas,
    grid_from,
    grid_options,
    pairs,
    real,
    reals,
    shown_warnings,
)
from eqdisc.errors import InputError

_STARTS = "vortex, two-vortices, oval, zk-vortex or gaussian"


@click.command()
@equation_options
@click.option("--model", metavar="NAME", help="The library's named model to solve.")
@click.option("--start", metavar="NAME", help=f"A named initial state: {_STARTS}.")
@click.option(
    "--set",
    "parameters",
    multiple=True,
    metavar="NAME=VALUE",
    help="A parameter of the start, such as c=2, ell=5 or s=1.05; repeatable.",
)
@click.option(
    "--initial",
    multiple=True,
    metavar="[u=]FORMULA",
    help="The initial state as a formula; repeat for a system, or for u_t.",
)
@click.option("--speed", metavar="C", help="Write the solitary wave of this speed, moved exactly.")
@click.option("--given", multiple=True, metavar="f=FORMULA", help="An input field; repeatable.")
@grid_options
@click.option(
    "--tolerance", type=float, help="Of the time steps' error.  [default: 1e-8; 1e-9 in 1-D]"
)
@click.option(
    "--noise",
    type=click.FloatRange(0, math.inf, max_open=True),
    default=0,
    metavar="SHARE",
    help="White noise, as a share of the standard deviation.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the noise.")
@click.option(
    "-o", "--output", required=True, metavar="FILE", help="A .h5, .nc, .npz or .mat file."
)
def simulate(output: str, noise: float, seed: int, **options: Any) -> None:
    """Solve an equation on a periodic box, and write the data.

    \b
    eqdisc simulate --library zk_rlw --model ZK --start two-vortices -o data.h5
    eqdisc simulate --equation "u_t + u*u_x = 0.1*u_xx" --initial "sin(x)" \\
        --domain x=0:2*pi -o burgers.nc
    """
    from eqdisc.data.writing import check_output

    check_output(output)
    grid = grid_from(options)
    given = list(pairs(options["given"], "--given"))
    equation = chosen_model(options, given, [*grid["domain"], *grid["points"]])
    with shown_warnings():
        data = _solved(equation, grid, options)
    ed.write(ed.add_noise(data, noise, seed) if noise else data, output)
    sizes = " x ".join(map(str, data.sizes.values()))
    click.echo(f"Wrote {output}: {', '.join(data)} on a {sizes} grid in ({', '.join(data.sizes)}).")


def _solved(equation: Any, grid: dict[str, Any], options: dict[str, Any]) -> Any:
    if sum(bool(options[name]) for name in ("start", "initial", "speed")) != 1:
        raise InputError(f"Give one of --start ({_STARTS}), --initial FORMULA or --speed C.")
    parameters = reals(options["parameters"], "--set")
    if parameters and not options["start"]:
        raise InputError("--set gives the parameters of a --start. For coefficients, use --fix.")
    if options["speed"]:
        return ed.traveling_wave(equation, real(options["speed"], "--speed"), **grid)
    start = options["start"]
    initial = ed.start(start, **parameters) if start else formulas(options["initial"], "--initial")
    given = pairs(options["given"], "--given")
    return ed.simulate(
        equation, initial, **grid, given=given, tolerance=options["tolerance"], progress=True
    )
