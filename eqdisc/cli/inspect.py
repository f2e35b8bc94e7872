"""`eqdisc inspect`."""

import shlex
from typing import Any

import click

from eqdisc.cli.data_options import data_options, read_options


@click.command()
@click.argument("data", nargs=-1, required=True)
@data_options
def inspect(data: tuple[str, ...], **options: Any) -> None:
    """Show what files hold, and the command to start from."""
    from eqdisc.data.inspection import inventory, starting_point
    from eqdisc.data.matching import SENSORS
    from eqdisc.data.reading import read
    from eqdisc.data.request import OptionsNeeded
    from eqdisc.data.sources import contents_of

    typed = [
        word
        for name, values in options.items()
        for value in ([values] if isinstance(values, str) else values or ())
        for word in (f"--{name}", value)
    ]
    keywords = read_options(options)
    for path in data:
        click.echo("\n".join(inventory(contents_of(path))))
    try:
        observations = read(list(data), **keywords)
    except OptionsNeeded as question:
        click.echo(f"\nReading it needs more options. {question}")
        click.echo(f"\nAdd them to:\n  {shlex.join(['eqdisc', 'inspect', *data, *typed])}")
        return
    click.echo(f"\n{observations}")
    first = observations.experiments[0]
    if len(first.coordinates) == 1 and len(first.fields) > 2:
        click.echo(SENSORS)
    command = ["eqdisc", "identify", *data, *typed, *starting_point(observations, keywords)]
    click.echo(f"\nStart from this, with your own equation:\n  {shlex.join(command)}")
