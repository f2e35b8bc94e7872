"""The `eqdisc` command, and how errors become exit statuses."""

from importlib import import_module
from typing import Any

import click

from eqdisc import __version__
from eqdisc.errors import EqdiscError, InputError

# Each is a module here that defines a command of its name, and imports nothing heavy at the top.
COMMANDS = [
    "identify",
    "report",
    "advise",
    "check",
    "inspect",
    "libraries",
    "simulate",
    "solve",
    "sweep",
]


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EqdiscError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2 if isinstance(error, InputError) else 1)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="eqdisc")
def main() -> None:
    """Find the PDE behind space-time data, and learn what the data cannot determine."""


for _name in COMMANDS:
    main.add_command(getattr(import_module(f"eqdisc.cli.{_name}"), _name))
