"""`eqdisc check`."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import eqdisc as ed
from eqdisc.cli.options import declared, equation_options, formulas
from eqdisc.errors import EquationError, InputError
from eqdisc.files import check_writable, write_json

if TYPE_CHECKING:
    from eqdisc.symbolic.degeneracy import Degeneracy
    from eqdisc.symbolic.library import Library


@click.command()
@equation_options
@click.option("--field", multiple=True, metavar="NAME", help="A field that has no derivative.")
@click.option("--given", multiple=True, metavar="NAME", help="A field that is a measured input.")
@click.option("--real", multiple=True, metavar="NAME", help="A real coefficient of complex terms.")
@click.option("--model", metavar="NAME", help="Check one named model, not the whole library.")
@click.option(
    "--kind",
    "--kinds",
    "kinds",
    multiple=True,
    metavar="KIND",
    help="More degeneracies to look for: steady, plane, radial, fourier, profile or all.",
)
@click.option(
    "--solution",
    multiple=True,
    metavar="[u=]FORMULA",
    help="An exact solution to find the degeneracies on; repeat for a system.",
)
@click.option("--order", type=int, help="The most derivatives in a term of a law's multiplier.")
@click.option("--degree", type=int, help="The multipliers' degree in the fields.")
@click.option("--coordinate-degree", type=int, help="The multipliers' degree in the coordinates.")
@click.option("--json", "json_path", metavar="FILE", help="Write the results as JSON too.")
def check(
    json_path: str | None, kinds: Sequence[str], solution: Sequence[str], **options: Any
) -> None:
    """Show an equation's degeneracies and conservation laws. Needs no data.

    \b
    eqdisc check --library zk_rlw
    eqdisc check --equation "u_t + 6*u*u_x + u_xxx" --order 6 --degree 4
    """
    if json_path:
        check_writable(json_path)
    search = {name: options.pop(name) for name in ("order", "degree", "coordinate_degree")}
    library = _chosen(**options)
    laws = ed.conservation_laws(library, **search)
    found, note = _degeneracies(library, kinds, solution)
    roles = [f"{role}: {', '.join(names)}" for role, names in library.roles().items()]
    if library.fixed:
        roles.append("fixed: " + ", ".join(f"{k} = {v}" for k, v in library.fixed.items()))
    if library.models:
        roles.append(f"models: {', '.join(library.models)}")
    _section("Equation", [library, *roles])
    _section("Degeneracies", found or [note])
    _section("Conservation laws", [laws])
    if json_path:
        result = {
            "format": 1,
            "version": ed.__version__,
            "equation": library.to_dict(),
            "roles": library.roles(),
            "degeneracies": [_record(degeneracy) for degeneracy in found],
            "note": None if found else note,
            "conservation": laws.to_dict(),
        }
        write_json(json_path, result)


def _chosen(model: str | None, **options: Any) -> "Library":
    options["fields"] = options.pop("field")
    if options["library"] and any(options[name] for name in ("fields", "given", "real")):
        raise InputError("--field, --given and --real go with --equation, not with --library.")
    library = declared(**options, known_term=False)
    if model is None:
        return library
    return library.replace(
        models={}, bounds={}, fixed=library.model_values(model), known_term=False
    )


def _degeneracies(
    library: "Library", kinds: Sequence[str], solution: Sequence[str]
) -> tuple[list["Degeneracy"], str]:
    """The degeneracies, and what to say if there are none."""
    if not library.coefficients:
        return [], "None: the equation has no unknown coefficients."
    try:
        library.require_known_terms()
    except EquationError as error:
        return [], str(error)
    asked = [kind for item in kinds for kind in item.split(",")]
    found = ed.degeneracies(library, kinds=asked, solution=formulas(solution, "--solution") or None)
    return list(found), "None found. --kind all looks for more."


def _record(degeneracy: "Degeneracy") -> dict[str, Any]:
    lists = ("determined", "undetermined", "parameters", "conditions")
    record = {name: getattr(degeneracy, name) for name in ("kind", "cause", "remedy", "open")}
    return record | {name: list(map(str, getattr(degeneracy, name))) for name in lists}


def _section(title: str, items: Sequence[object]) -> None:
    click.echo(click.style(title, bold=True))
    click.echo(textwrap.indent("\n".join(map(str, items)), "  ") + "\n")
