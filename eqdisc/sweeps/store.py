"""Finished runs on disk: a JSON file each, named by a hash of all that decides its result."""

from __future__ import annotations

import hashlib
import inspect
import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

from eqdisc import __version__
from eqdisc.errors import InputError
from eqdisc.files import PathLike, check_writable, write_text
from eqdisc.sweeps.plans import Case, plain

FORMAT = 1
Record = dict[str, Any]


class Store:
    """With no folder, it keeps nothing."""

    def __init__(self, folder: PathLike | None) -> None:
        self._folder = None if folder is None else Path(folder)
        if self._folder:
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"Cannot keep runs in {folder}: {error.strerror}.") from None
            check_writable(self._folder / "run.json")

    def finished(self, key: str) -> Record | None:
        """The stored run, unless it is missing, damaged or of another format, or it failed."""
        if self._folder:
            with suppress(OSError, ValueError, KeyError, TypeError):
                record = json.loads((self._folder / f"{key}.json").read_bytes())
                if record["format"] == FORMAT and record["result"]["status"] != "failed":
                    return record
        return None

    def keep(self, key: str, record: Record) -> None:
        if self._folder:
            write_text(self._folder / f"{key}.json", json.dumps({"format": FORMAT} | record))


def case_key(case: Case, code: Any) -> str:
    """Changes with the case, its data and library files, the code that runs it, and the version."""
    files = [stamp for key in ("data", "library") for stamp in _file_stamps(case.get(key))]
    text = json.dumps([case, files, code, __version__], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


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


def _file_stamps(value: Any) -> Iterator[list[int]]:
    """The size and time of each file that a value names. A Zarr store is a folder of them."""
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, str):
            path = Path(os.path.expanduser(item))
            inside = sorted(path.rglob("*")) if path.suffix == ".zarr" else [path]
            for stat in map(os.stat, filter(os.path.isfile, inside)):
                yield [stat.st_size, stat.st_mtime_ns]
