"""The options that say how to read data."""

from collections.abc import MutableMapping, Sequence
from contextlib import suppress
from typing import Any

import click

from eqdisc.cli.options import number, pairs, together
from eqdisc.errors import InputError


def _repeatable(name: str, metavar: str, text: str) -> Any:
    return click.option(name, multiple=True, metavar=metavar, help=f"{text}; repeatable.")


data_options = together(
    _repeatable("--field", "u=VARIABLE", "The variable that holds a field"),
    _repeatable(
        "--axis", "x=VARIABLE", "A coordinate: its variable or file, FIRST:LAST, or values A,B,C"
    ),
    click.option(
        "--dims", metavar="x,t", help="The order of the axes, where the file leaves it open."
    ),
    _repeatable("--hidden", "FIELD", "A field that was never measured"),
    _repeatable("--sigma", "[u=]VALUE", "The measurements' standard deviation, or its variable"),
    click.option(
        "--missing", metavar="VALUE|[~]MASK", help="What marks missing values, such as -999."
    ),
    _repeatable("--window", "t=LOW:HIGH", "The range of a coordinate to keep"),
    _repeatable("--stride", "[x=]N", "Keep every N-th point of a grid"),
)
"""Adds the parameters that `read_options` takes."""


def read_options(options: MutableMapping[str, Any]) -> dict[str, Any]:
    """Remove the values of `data_options` from a command's options; return `read`'s keywords."""
    fields = pairs(options.pop("field"), "--field") | dict.fromkeys(options.pop("hidden"))
    axes = pairs(options.pop("axis"), "--axis")
    window = pairs(options.pop("window"), "--window")
    sigma = _with_default(options.pop("sigma"), "--sigma")
    missing = options.pop("missing")
    keywords = {
        "fields": fields,
        "axes": {name: _evaluated(text) for name, text in axes.items()},
        "dims": options.pop("dims"),
        "sigma": {name: _number_or_name(text) for name, text in sigma.items()},
        "missing": missing and _number_or_name(missing),
        "window": {name: _evaluated(text) for name, text in window.items()},
        "stride": _with_default(options.pop("stride"), "--stride"),
    }
    return {name: value for name, value in keywords.items() if value not in (None, {})}


def _with_default(items: Sequence[str], option: str) -> dict[str, str]:
    """NAME=VALUE items, and under "" a bare VALUE, which holds for every other name."""
    named = pairs((item for item in items if "=" in item), option)
    bare = [item for item in items if "=" not in item]
    return named | {"": bare[-1]} if bare else named


def _number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _evaluated(text: str) -> str:
    """A range with its formulas worked out, as in 0:2*pi. Other text is left as it is."""
    ends = text.split(":")
    if len(ends) == 2:
        with suppress(InputError, TypeError):
            return ":".join(
                repr(float(number(end, text))) if end and _number_or_name(end) == end else end
                for end in ends
            )
    return text
