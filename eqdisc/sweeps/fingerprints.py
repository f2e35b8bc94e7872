"""What a user's function does, as JSON values, so that a change in it repeats its runs."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import Any

from eqdisc.errors import InputError
from eqdisc.sweeps.plans import plain


def fingerprint(function: Callable[..., Any], seen: tuple[Any, ...] = ()) -> Any:
    """A function's code, with the constants, functions and classes it uses from its module."""
    if isinstance(function, partial):
        return [fingerprint(function.func), plain([function.args, function.keywords])]
    if not inspect.isfunction(function := inspect.unwrap(function)):
        raise InputError("run= takes a function of (case, seed), or a functools.partial of one.")
    codes = list(_codes(function.__code__))
    used = {n: function.__globals__.get(n) for code in codes for n in code.co_names}
    used |= inspect.getclosurevars(function).nonlocals
    used["(defaults)"] = [function.__defaults__, function.__kwdefaults__]
    code = {"(code)": [[c.co_code.hex(), c.co_names, _constants(c)] for c in codes]}
    return code | _described(used, function.__module__, (function, *seen))


def _described(values: Mapping[str, Any], module: str, seen: tuple[Any, ...]) -> dict[str, Any]:
    """The constants among some values, and the functions, classes and objects of one module."""
    found = {}
    for name, value in values.items():
        inner = value.fget if isinstance(value, property) else getattr(value, "__func__", value)
        inner = inspect.unwrap(inner) if callable(inner) and not inspect.isclass(inner) else inner
        kind = inner if inspect.isclass(inner) else type(inner)
        if any(inner is other for other in seen):
            continue
        if inspect.isfunction(inner) and inner.__module__ == module:
            found[name] = fingerprint(inner, seen)
        elif kind.__module__ == module:
            bases = () if any(kind is other for other in seen) else reversed(kind.__mro__)
            owners = [*(base for base in bases if base.__module__ == module), inner]
            members = {k: v for o in owners for k, v in getattr(o, "__dict__", {}).items()}
            # Python's own entries, such as the class's line number, say nothing of what it does.
            members = {k: v for k, v in members.items() if callable(v) or not k.endswith("__")}
            found[name] = _described(members, module, (inner, kind, *seen))
            with suppress(InputError):
                found[name]["(value)"] = plain(value)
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
