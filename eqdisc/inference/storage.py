"""Results to JSON values and back, with each value checked against its declared type."""

import dataclasses
import math
import os
from collections.abc import Mapping
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np


def jsonable(item: Any) -> Any:
    """A copy made of strict JSON values. A number that is not finite becomes None."""
    if isinstance(item, np.ndarray | np.generic):
        item = item.tolist()
    if isinstance(item, Mapping):
        return {str(key): jsonable(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [jsonable(value) for value in item]
    if isinstance(item, float) and not math.isfinite(item):
        return None
    if item is None or isinstance(item, str | int | float):
        return item
    return os.fspath(item) if isinstance(item, os.PathLike) else str(item)


def restore(hint: Any, stored: Any, where: str) -> Any:
    """JSON values as the type `hint`. Raises ValueError, naming the place that does not suit."""
    origin, args = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return None if stored is None else restore(args[0], stored, where)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint) and isinstance(stored, dict):
        hints = get_type_hints(hint)
        return hint(
            **{k: restore(hints[k], stored[k], f"{where}.{k}") for k in hints if k in stored}
        )
    if origin is dict and isinstance(stored, dict):
        return {key: restore(args[1], value, f"{where}.{key}") for key, value in stored.items()}
    if origin is list and isinstance(stored, list):
        return [restore(args[0], value, where) for value in stored]
    if hint is float and type(stored) in (int, float) and math.isfinite(stored):
        return stored
    if hint is Any or (origin is Literal and stored in args):
        return stored
    if hint in (str, int, bool) and type(stored) is hint:
        return stored
    raise ValueError(f"{where} holds a value of the wrong kind")
