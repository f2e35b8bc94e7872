"""A sweep's cases and seeds, from Python values or a TOML file."""

from __future__ import annotations

import copy
import math
import numbers
import os
import tomllib
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import sympy as sp

from eqdisc.errors import InputError
from eqdisc.symbolic.equation import Equation

MAX_RUNS = 100_000
MAX_NESTING = 200
Case = dict[str, Any]
_SECTIONS = ("seeds", "case", "cases", "grid")


def plan(cases: Any, grid: Mapping[str, Any] | None, seeds: Any) -> tuple[list[Case], list[int]]:
    """Each case at each point of the grid, as JSON values; and the seeds."""
    folder = None
    if isinstance(cases, str | os.PathLike):
        folder, written = Path(cases).resolve().parent, _read(Path(cases))
        shared = written.get("case", {})
        cases = [_changed(shared, flat(case)) for case in _tables(written.get("cases", {}))]
        grid = flat(written.get("grid", {})) | flat(plain(grid or {}))
        seeds = written.get("seeds") if seeds is None else seeds
    listed, axes, chosen = _tables(plain(cases)), flat(plain(grid or {})), _seeds(seeds)
    for key, values in axes.items():
        if not (isinstance(values, list) and values):
            raise InputError(f"The grid's {key} must be a list of values, not {values!r}.")
    _check_count(len(listed) * math.prod(map(len, axes.values())) * len(chosen))
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    planned = [_changed(_changed({}, flat(case)), point) for case in listed for point in points]
    return [_beside(folder, case) for case in planned] if folder else planned, chosen


def flat(case: Mapping[str, Any]) -> dict[str, Any]:
    """Nested dicts as dotted keys, such as `fix.eps`. A stored equation stays whole."""
    if not isinstance(case, Mapping):
        raise InputError(f"Expected a dict (in TOML, a table) of settings, not {case!r}.")
    found: dict[str, Any] = {}
    for key, value in case.items():
        nested = isinstance(value, dict) and value and "expressions" not in value
        found |= {f"{key}.{k}": v for k, v in flat(value).items()} if nested else {key: value}
    return found


def plain(value: Any, depth: int = 0) -> Any:
    """A value in the types of JSON, so that it is the same before and after it is stored."""
    if depth > MAX_NESTING:
        raise InputError(f"A case or result is nested more than {MAX_NESTING} deep.")
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist(), depth + 1)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Equation):
        return value.to_dict()
    if isinstance(value, sp.Expr):
        real = value.is_number and value.is_real
        return int(value) if value.is_Integer else float(value) if real else str(value)
    if isinstance(value, Mapping):
        return {str(getattr(k, "name", k)): plain(v, depth + 1) for k, v in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item, depth + 1) for item in value]
    raise InputError(
        f"A sweep cannot store a {type(value).__name__}. Cases and results hold numbers, text, "
        "lists, dicts and libraries; pass data by its path."
    )


def _read(path: Path) -> dict[str, Any]:
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    if unknown := written.keys() - {*_SECTIONS}:
        raise InputError(
            f"{path} has {min(unknown)!r} at its top level, where only {', '.join(_SECTIONS)} "
            "belong. Put the settings of a case under [case]."
        )
    if not isinstance(written.get("case", {}), dict):
        raise InputError(f"{path}: write [case] for shared settings, and [[cases]] for each case.")
    return written


def _tables(cases: Any) -> list[Case]:
    listed = [cases] if isinstance(cases, dict) else cases
    if not (isinstance(listed, list) and listed and all(isinstance(c, dict) for c in listed)):
        raise InputError("Give the cases as a dict, a list of dicts, or the path of a TOML file.")
    return listed


def _changed(case: Case, changes: Mapping[str, Any]) -> Case:
    changed = copy.deepcopy(case)
    for key, value in changes.items():
        *parents, last = key.split(".")
        table = changed
        for parent in parents:
            table = table.setdefault(parent, {})
            if not isinstance(table, dict):
                raise InputError(f"Cannot set {key}: {parent} is {table!r}, not a table.")
        table[last] = value
    return changed


def _beside(folder: Path, case: Case) -> Case:
    """The case with its files taken from the folder of the TOML file."""

    def moved(item: Any) -> Any:
        if isinstance(item, list):
            return [moved(part) for part in item]
        return str(folder / Path(item).expanduser()) if isinstance(item, str) else item

    keys = [k for k in case if k == "data" or (k == "library" and str(case[k]).endswith(".py"))]
    return case | {key: moved(case[key]) for key in keys}


def _seeds(seeds: Any) -> list[int]:
    if seeds is None or isinstance(seeds, numbers.Integral):
        seeds = range(1 if seeds is None else int(seeds))
    if isinstance(seeds, range):
        _check_count(len(seeds))
    listed = plain(list(seeds)) if isinstance(seeds, Iterable) else []
    whole = all(isinstance(seed, int) and seed >= 0 for seed in listed)
    if not (listed and whole and len(set(listed)) == len(listed)):
        raise InputError(f"seeds is a count, or a list of distinct whole numbers, not {seeds!r}.")
    return listed


def _check_count(count: int) -> None:
    if count > MAX_RUNS:
        raise InputError(f"The sweep has {count:,} runs; the limit is {MAX_RUNS:,}. Split it.")
