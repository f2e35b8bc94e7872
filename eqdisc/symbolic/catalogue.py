"""Finding a library: a built-in by name, a user's Python file, or text."""

import importlib
import os
import pkgutil
import runpy
import traceback
from pathlib import Path
from typing import Any

from eqdisc.errors import EquationError
from eqdisc.symbolic.equation import Equation
from eqdisc.symbolic.library import Library
from eqdisc.text import did_you_mean

_PACKAGE = "eqdisc_candidates"


def libraries() -> dict[str, str]:
    """The built-in libraries' names, each with a line that describes it."""
    return {
        name: (importlib.import_module(f"{_PACKAGE}.{name}").__doc__ or "").splitlines()[0]
        for name in _builtin_names()
    }


def load_library(name: str | os.PathLike[str]) -> Library:
    """A built-in library by name, or the `library` that a Python file defines. The file is run."""
    if str(name).lower().endswith(".py"):
        return _from_file(Path(name))
    key, known = str(name).lower().replace("-", "_"), _builtin_names()
    if key not in known:
        raise EquationError(
            f"Unknown library {str(name)!r}. {did_you_mean(key, known)}"
            f"Choose from {', '.join(known)}, or give a .py file that defines `library`. "
            "To find unknown terms, identify also takes generic."
        )
    return importlib.import_module(f"{_PACKAGE}.{key}").library


def as_equation(source: Any) -> Equation:
    """An `Equation` or `Library` as it is; else a built-in's name, a file, text or SymPy."""
    if isinstance(source, Equation):
        return source
    return load_library(source) if _is_name(source) else Equation(source)


def as_library(source: Any, **options: Any) -> Library:
    """Like `as_equation`, for work that needs a family. `options` apply to text and SymPy."""
    if isinstance(source, Library):
        return source
    if isinstance(source, Equation):
        return Library(
            source.expressions, time=source.time, given=source.given, complex=source.complex_fields
        )
    return load_library(source) if _is_name(source) else Library(source, **options)


def _is_name(source: Any) -> bool:
    if not isinstance(source, str):
        return isinstance(source, os.PathLike)
    return source.lower().endswith(".py") or source.isidentifier()


def _builtin_names() -> list[str]:
    return [
        module.name for module in pkgutil.iter_modules(importlib.import_module(_PACKAGE).__path__)
    ]


def _from_file(path: Path) -> Library:
    if not path.is_file():
        raise EquationError(f"The library file {path} does not exist.")
    try:
        library = runpy.run_path(str(path)).get("library")
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        cause = error if isinstance(error, EquationError) else f"{type(error).__name__}: {error}"
        raise EquationError(f"In {path}{''.join(lines[-1:])}: {cause}") from None
    if not isinstance(library, Equation):
        raise EquationError(f"{path} must define `library = ed.Library(...)`.")
    return as_library(library)
