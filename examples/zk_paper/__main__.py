"""Rerun the ZK paper: `python -m examples.zk_paper [NAME ...]`, from the repository's root."""

from pathlib import Path

import click

import eqdisc as ed

from .experiments import EXPERIMENTS, quick, weak_only
from .report import plot_tracks, table


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(EXPERIMENTS)), metavar="[NAME ...]")
@click.option("--quick", "brief", is_flag=True, help="One coarse case each, with little training.")
@click.option("--weak", is_flag=True, help="The weak form alone, in the tables that show it.")
@click.option("--workers", type=click.IntRange(1), help="Local processes.  [default: one a core]")
@click.option("--store", type=Path, default="zk-paper-runs", help="Where runs and the plot go.")
def main(names, brief, weak, workers, store):
    """Run the named experiments, or all, and print the paper's figures beside eqdisc's.

    The same command resumes after a stop.
    """
    failures = 0
    for name in names or EXPERIMENTS:
        experiment = quick(EXPERIMENTS[name]) if brief else EXPERIMENTS[name]
        if weak:
            if "weak_verdict" not in experiment.columns:
                click.echo(f"{name} has no run of the weak form alone.\n", err=True)
                continue
            experiment = weak_only(experiment)
        cases = [row.case for row in experiment.rows]
        runs = ed.sweep(
            cases, seeds=experiment.seeds, run=experiment.run, store=store, workers=workers
        )
        click.echo(f"## {name}: {experiment.title}\n\n{table(experiment, runs)}\n")
        failures += (runs.status == "failed").sum()
        for kind in runs.columns.intersection(["warning", "error"]):
            for case, text in runs[["case", kind]].dropna().drop_duplicates().values:
                click.echo(f"{experiment.rows[case].label}: {text}", err=True)
        if name == "tracks":
            plot_tracks(experiment, runs, store / "tracks.png")
            click.echo(f"The plot is {store / 'tracks.png'}.\n")
    if failures:
        raise click.ClickException(f"{failures} runs failed. A rerun tries them again.")


if __name__ == "__main__":
    main()
