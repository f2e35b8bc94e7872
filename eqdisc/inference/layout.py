"""Titled rows of text, laid out for a terminal or a notebook."""

import html
import re
from collections.abc import Sequence
from typing import NamedTuple

from eqdisc.text import printable

Row = Sequence[str]
WIDTH = 100


class Section(NamedTuple):
    """Rows of plain text under a title."""

    title: str
    rows: Sequence[Row]


def as_text(sections: Sequence[Section]) -> str:
    """Plain text, with the cells of each section in columns."""
    blocks = []
    for title, rows in sections:
        cells = [[printable(cell) for cell in row] for row in rows]
        widths = [
            max((len(row[i]) for row in cells if len(row) > i + 1), default=0)
            for i in range(max(map(len, cells), default=0))
        ]
        lines = [_wrapped("", printable(title), "")]
        for *leading, last in cells:
            margin = "  " + "".join(f"{c:{w}}  " for c, w in zip(leading, widths, strict=False))
            lines.append(_wrapped(margin, last, " " * (len(margin) + 2 * (not leading))))
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def _wrapped(margin: str, text: str, indent: str) -> str:
    """Long text breaks only between clauses or a long equation's terms, to keep formulas whole."""
    between = r" (?=[-+] )" if text.endswith("= 0") else r"(?<=[.,;:]) "
    first, *rest = re.split(between, text)
    lines = [margin + first]
    for clause in rest:
        if len(lines[-1]) + 1 + len(clause) > WIDTH:
            lines.append(indent + clause)
        else:
            lines[-1] += f" {clause}"
    return "\n".join(lines).rstrip()


def as_html(sections: Sequence[Section]) -> str:
    """A fragment of HTML in which all text is escaped."""
    blocks = []
    for title, rows in sections:
        cells = ((f'<td style="text-align:left">{html.escape(c)}</td>' for c in r) for r in rows)
        table = "".join(f"<tr>{''.join(row)}</tr>" for row in cells)
        blocks.append(f"<p><strong>{html.escape(title)}</strong></p>")
        blocks += [f"<table>{table}</table>"] * bool(rows)
    return "<div>" + "\n".join(blocks) + "</div>"
