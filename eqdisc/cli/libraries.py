"""`eqdisc libraries`."""

import click

import eqdisc as ed


@click.command()
def libraries() -> None:
    """List the built-in candidate libraries."""
    for name, description in ed.libraries().items():
        library = ed.load_library(name)
        click.echo(f"{click.style(name, bold=True)}: {description}")
        for line in str(library).splitlines():
            click.echo(f"    {line}")
        if library.models:
            click.echo(f"    models: {', '.join(library.models)}")
    click.echo(
        f"{click.style('generic', bold=True)}: Powers of the fields times their derivatives, "
        "built to suit the data.\n    For identify, with --screen."
    )
