"""`eqdisc sweep`."""

from pathlib import Path

import click

import eqdisc as ed
from eqdisc.cli.options import shown_warnings
from eqdisc.errors import SolverError
from eqdisc.files import check_writable, write_text
from eqdisc.text import inert


@click.command()
@click.argument("plan", metavar="FILE.toml")
@click.option("--store", metavar="FOLDER", help="Where runs are kept.  [default: FILE-runs]")
@click.option("--workers", type=int, help="Local processes.  [default: one a core]")
@click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler to run on instead.")
@click.option("-o", "--output", metavar="FILE.csv", help="Write the table of every run.")
def sweep(
    plan: str, store: str | None, workers: int | None, cluster: str | None, output: str | None
) -> None:
    """Run a grid of cases and seeds, and print their statistics.

    Each run is stored as it ends, so the same command resumes a sweep that was stopped.
    """
    if output:
        check_writable(output, inputs=[plan])
    folder = store or Path(plan).parent / f"{Path(plan).stem}-runs"
    with shown_warnings():
        table = ed.sweep(plan, store=folder, workers=workers, cluster=cluster)
    if output:
        safe = table.map(lambda cell: inert(cell) if isinstance(cell, str) else cell)
        write_text(output, safe.rename(columns=inert).to_csv(index=False, lineterminator="\n"))
    click.echo(
        ed.sweep_summary(table).to_string(na_rep="-", index=False, float_format="{:.6g}".format)
    )
    failed = table[table.status == "failed"]
    for case, seed, error in zip(failed.case, failed.seed, failed.error, strict=True):
        click.echo(f"Case {case}, seed {seed}: {error}", err=True)
    if len(failed):
        raise SolverError(f"{len(failed)} of {len(table)} runs failed. A rerun tries them again.")
