"""`eqdisc report`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

import eqdisc as ed
from eqdisc.cli.data_options import data_options, read_options
from eqdisc.errors import EqdiscError, InputError, SolverError
from eqdisc.files import check_writable


@click.command()
@click.argument("fit", metavar="FIT.json")
@click.argument("data", nargs=-1)
@data_options
@click.option("-o", "--output", required=True, metavar="FILE.html", help="The page to write.")
def report(fit: str, data: tuple[str, ...], output: str, **options: Any) -> None:
    """Write a saved fit as one HTML page, without fitting again.

    With DATA, which are read as the fit read them, the page gains the check by prediction and
    pictures of the fields. A fit that was saved along with --report holds those already.
    """
    check_writable(output, inputs=[fit, *data])
    loaded = ed.Fit.load(fit)
    with _explained(InputError, f"{fit} cannot be drawn, so it may be damaged"):
        ed.write_report(loaded, output, list(data) or None, **read_options(options))
    click.echo(f"Wrote {output}.", err=True)


def add_report(fit: Any, observations: Any, page: str, json_path: str | None) -> None:
    """Examine a fit that has been printed and saved, save it again, and write its page."""
    from eqdisc.analysis.examination import examined
    from eqdisc.inference.layout import Section, as_text

    with _explained(SolverError, "The fit above stands, but its report could not be made"):
        fit = examined(fit, observations)
        if lines := fit.evidence.get("prediction", {}).get("lines"):
            click.echo("\n" + as_text([Section("Prediction", [[line] for line in lines])]))
        if json_path:
            fit.save(json_path)
        ed.write_report(fit, page)
    click.echo(f"Wrote {page}.", err=True)


@contextmanager
def _explained(kind: type[EqdiscError], message: str) -> Iterator[None]:
    try:
        yield
    except EqdiscError:
        raise
    except Exception as error:
        raise kind(f"{message}: {type(error).__name__}: {error}.") from error
