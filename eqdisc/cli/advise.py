"""`eqdisc advise`."""

from typing import Any

import click

import eqdisc as ed
from eqdisc.cli.options import (
    declared,
    equation_options,
    formulas,
    grid_from,
    grid_options,
    numbers,
    real,
    reals,
)
from eqdisc.errors import InputError
from eqdisc.files import check_writable, write_json


@click.command()
@click.argument("fit", required=False, metavar="[FIT.json]")
@equation_options
@click.option("--model", metavar="NAME", help="The model taken to be true.  [default: the first]")
@click.option(
    "--truth", multiple=True, metavar="NAME=VALUE", help="A nominal coefficient; repeatable."
)
@click.option(
    "--noise", type=float, metavar="SHARE", help="Of the standard deviation.  [default: 0.01]"
)
@click.option(
    "--speed", metavar="C", help="The plain experiment is the solitary wave of this speed."
)
@click.option(
    "--initial",
    multiple=True,
    metavar="[u=]FORMULA",
    help="Or it has this start; repeat for a system.",
)
@click.option(
    "--try",
    "own",
    multiple=True,
    metavar="START",
    help='Rank this start, not the usual ones: a formula, or "oval: s=1.1"; repeatable.',
)
@grid_options
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the noise.")
@click.option("--json", "json_path", metavar="FILE", help="Save the ranking.")
def advise(fit: str | None, json_path: str | None, seed: int, **options: Any) -> None:
    """Rank experiments by the error bars that they would give.

    \b
    eqdisc advise --library zk_rlw --model ZK --noise 0.1
    eqdisc advise fit.json --noise 0.1
    """
    if json_path:
        check_writable(json_path, inputs=filter(None, [fit]))
    declaration = [options[name] for name in ("library", "equation", "coords", "time", "fix")]
    if fit and any(declaration):
        raise InputError("A saved fit holds its library. Give the file or an equation, not both.")
    source: Any = ed.Fit.load(fit) if fit else declared(*declaration)
    truth = numbers(options["truth"], "--truth")
    if options["model"]:
        truth = (source.library if fit else source).model_values(options["model"]) | truth
    given = {
        "noise": options["noise"],
        "speed": options["speed"] and real(options["speed"], "--speed"),
        "initial": formulas(options["initial"], "--initial") or None,
        "experiments": {text: _start(text) for text in options["own"]} or None,
    }
    given = {name: value for name, value in given.items() if value is not None}
    advice = ed.advise(
        source, truth or None, seed=seed, progress=True, **grid_from(options), **given
    )
    click.echo(advice)
    if json_path:
        write_json(json_path, advice.to_dict())


def _start(text: str) -> Any:
    """A formula, a system's formulas parted by semicolons, or a named start and its parameters."""
    name, colon, rest = text.partition(":")
    if not colon:
        return formulas(text.split(";"), "--try")
    return ed.start(name, **reals(rest.replace(",", " ").split(), "--try"))
