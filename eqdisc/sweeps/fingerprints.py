"""What a user's function does, as JSON values, so that a change in it repeats its runs."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any

from eqdisc.errors import InputError
from eqdisc.sweeps.plans import plain


def fingerprint(function: Callable[..., Any], seen: tuple[Any, ...] = ()) -> Any:
    """A function's code, with the constants and the functions of its own module that it uses."""
    if isinstance(function, partial):
        return [fingerprint(function.func), plain([function.args, function.keywords])]
    if not inspect.isfunction(function := inspect.unwrap(function)):
        raise InputError("run= takes a function of (case, seed), or a functools.partial of one.")
    codes = list(_codes(function.__code__))
    used = {n: function.__globals__.get(n) for code in codes for n in code.co_names}
    used |= inspect.getclosurevars(function).nonlocals
    used["(defaults)"] = [function.__defaults__, function.__kwdefaults__]
    found = {"(code)": [[c.co_code.hex(), c.co_names, _constants(c)] for c in codes]}
    for name, value in used.items():
        inner = inspect.unwrap(value) if callable(value) else None
        if inspect.isfunction(inner) and inner.__module__ == function.__module__:
            if inner not in (function, *seen):
                found[name] = fingerprint(inner, (function, *seen))
        else:
            with suppress(InputError):
                found[name] = plain(value)
    return found


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _constants(code: CodeType) -> list[str]:
    """A set's order differs from one process to the next."""
    constants = (c for c in code.co_consts if not isinstance(c, CodeType))
    return [repr(sorted(map(repr, c)) if isinstance(c, frozenset) else c) for c in constants]
