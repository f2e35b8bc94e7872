"""Phrases for messages, and users' text made safe for a terminal or a spreadsheet."""

import difflib
from collections.abc import Iterable, Sequence


def listing(items: Sequence[str]) -> str:
    """a, b and c."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def listed(items: Iterable[object], most: int = 12) -> str:
    """a, b, c; cut short if they are many."""
    texts = [printable(str(item)) for item in items]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A question and a space, if a known word is close; else nothing."""
    return "".join(f"Did you mean {close}? " for close in difflib.get_close_matches(word, known, 1))


def printable(text: str) -> str:
    """Text with no control character left to act on a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def inert(cell: str) -> str:
    """Text that no spreadsheet takes for a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
