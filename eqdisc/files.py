"""Stored files: written so that a failure never leaves half of one, and read back with care."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from eqdisc.errors import InputError

PathLike = str | os.PathLike[str]
MOST_JSON_BYTES = 200_000_000


def check_writable(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse an output path before the work that would fill it starts."""
    target = Path(path)
    if any(target.resolve() == Path(source).resolve() for source in inputs):
        raise InputError(f"Cannot write {target}: it is one of the inputs. Give another name.")
    if target.is_dir():
        raise InputError(f"Cannot write {target}: it is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: create the folder {target.parent} first.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {target}: the folder {target.parent} is read-only.")


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has finished."""
    check_writable(path)
    target = Path(path).resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".eqdisc-") as folder:
            scratch = Path(folder, target.name)
            yield scratch
            scratch.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: PathLike, values: Any) -> None:
    """Write strict JSON for people to read, atomically."""
    write_text(path, json.dumps(values, indent=1, allow_nan=False) + "\n")


def read_json(path: PathLike, what: str) -> Any:
    """The values in a file that should be `what`, such as "a saved fit"."""
    try:
        if Path(path).stat().st_size > MOST_JSON_BYTES:
            raise OSError(f"{what} has at most {MOST_JSON_BYTES // 10**6} MB")
        return json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (ValueError, RecursionError):
        raise InputError(
            f"{path} is damaged, or is not {what}: it does not hold whole JSON."
        ) from None


def check_format(
    number: Any, newest: int, source: object, error: type[InputError] = InputError
) -> None:
    """Refuse what a later version stored, which this one might misread."""
    if type(number) is not int or number < 1:
        raise error(f"{source} is damaged: its format number is {number!r}.")
    if number > newest:
        raise error(
            f"{source} has format {number}, and this version reads up to format {newest}. "
            "Upgrade eqdisc."
        )
