"""The `eqdisc` command, and how errors become exit statuses."""

import atexit
import gc
import os
import re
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


def _is_equation(word: str) -> bool:
    """Whether a word holds an operator, and is neither an option nor a file's name."""
    other = re.search(r"^--|\.[A-Za-z]\w*$", word) or os.path.exists(word)
    return bool(re.search(r"[=+*^]", word)) and not other


def _equations_apart(words: list[str]) -> list[str]:
    """Read `--equation A B` as a system: in click an option takes a fixed number of values."""
    apart: list[str] = []
    for word in words:
        if apart[-2:-1] == ["--equation"] and _is_equation(word):
            apart.append("--equation")
        apart.append(word)
    return apart


class _Group(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, _equations_apart(args))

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
    # SymPy and torch hold many objects, which Python would scan for garbage often, and at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


for _name in COMMANDS:
    main.add_command(getattr(import_module(f"eqdisc.cli.{_name}"), _name))
