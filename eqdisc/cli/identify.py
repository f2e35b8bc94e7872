"""`eqdisc identify`."""

import sys
from typing import Any

import click

import eqdisc as ed
from eqdisc.cli.data_options import data_options, read_options
from eqdisc.cli.options import declared, equation_options, numbers
from eqdisc.cli.report import add_report
from eqdisc.cli.training_options import training_options
from eqdisc.errors import InputError
from eqdisc.files import check_writable


@click.command()
@click.argument("data", nargs=-1, required=True)
@equation_options
@click.option("--real", multiple=True, metavar="NAME", help="A real coefficient of complex terms.")
@data_options
@click.option(
    "--method",
    type=click.Choice(["auto", "pinn", "weak"], case_sensitive=False),
    default="auto",
    help="auto, the default, runs the weak form where it applies, then the PINN.",
)
@click.option("--screen", is_flag=True, help="First drop the terms that the data do not need.")
@click.option("--degree", type=int, help="For --library generic: the highest power; by default 2.")
@click.option(
    "--order", type=int, help="For --library generic: the highest derivative; by default 4."
)
@click.option("--tolerance", type=float, help="The residual that is no misfit; by default 0.02.")
@click.option("--seed", type=int, help="The same seed gives the same answer; by default 0.")
@click.option(
    "--cluster", "executor", metavar="ADDRESS", help="A Dask scheduler, to read a large store."
)
@click.option("--json", "json_path", metavar="FILE", help="Save the result.")
@click.option(
    "--report",
    metavar="FILE.html",
    help="Check the fit by prediction, and write a page with figures.",
)
@training_options
def identify(
    data: tuple[str, ...], json_path: str | None, report: str | None, method: str, **options: Any
) -> None:
    """Fit an equation to DATA, and say what they cannot determine.

    Several files are several experiments. The exit status is 0 with any verdict, 1 if the fit
    failed and 2 for bad input.
    """
    reading = read_options(options)
    name, equation = options.pop("library"), options.pop("equation")
    named = (*reading.get("fields", {}).values(), *reading.get("axes", {}).values())
    inputs = [*data, *filter(None, [name, *named])]
    if json_path:
        check_writable(json_path, inputs)
    if report:
        check_writable(report, filter(None, [*inputs, json_path]))
    real = options.pop("real")
    if name and real:
        raise InputError("--real goes with --equation, not with --library.")
    if name and name.lower() == "generic" and not equation:
        library, options["fix"] = name, numbers(options["fix"], "--fix")
    else:
        rest = (options.pop(key) for key in ("coords", "time", "fix"))
        library = declared(name, equation, *rest, fields=reading.get("fields", ()), real=real)

    read: list[Any] = []

    def notify(event: str, result: Any) -> None:
        from eqdisc.inference.summary import headline

        if event == "read":
            click.echo(result, err=True)
            read.append(result)
        elif event == "weak" and method == "auto":
            click.echo(
                f"Weak form: {headline(result)}\nNow the PINN; Ctrl-C ends it early.", err=True
            )

    given = {key: value for key, value in options.items() if value is not None}
    fit = ed.identify(list(data), library, method=method, notify=notify, **reading, **given)
    click.echo(fit)
    if json_path:
        fit.save(json_path)
    if report:
        add_report(fit, read[0], report, json_path)
    sys.exit(1 if fit.status == "failed" else 0)
