"""Equations and names as HTML or plain Unicode, which need no font or script from elsewhere."""

import re

from markupsafe import Markup, escape
from sympy.printing.pretty.pretty_symbology import greek_unicode

from eqdisc.symbolic.library import Library

_SIGNS = {"*": "\u202f", "-": "−", " + ": " +\u00a0", " - ": " −\u00a0", " = ": "\u00a0=\u00a0"}
_GREEK = greek_unicode | {"lambda": "λ", "Lambda": "Λ", "eps": "ε"}
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def label(text: str) -> str:
    """Plain text with Greek letters for their names: lambda1 becomes λ₁."""

    def letter(match: re.Match[str]) -> str:
        return _GREEK[match[1]] + match[2].translate(_LOWERED) if match[1] in _GREEK else match[0]

    return (
        re.sub(r"\b([A-Za-z]+)(\d*)\b", letter, text).replace("*", "\u202f").replace(" - ", " − ")
    )


def number(text: str) -> Markup:
    """Numbers with true minus signs and powers of ten."""
    html = re.sub(
        r"(?<=[\d)])e([-+]?\d+)", lambda m: f"\u202f×\u202f10<sup>{int(m[1])}</sup>", escape(text)
    )
    return Markup(html.replace("-", "−"))


def formula(text: str, library: Library) -> Markup:
    """A formula as eqdisc prints it, with subscripts and powers. All else in it is escaped."""
    names = [name for role in library.roles().values() for name in role]
    odd = [re.escape(name) for name in names if not name.isidentifier()]
    axes = "|".join(map(re.escape, sorted(library.form.axis_names, key=len, reverse=True)))
    tokens = re.compile(
        rf"(?P<odd>{'|'.join(odd) or '(?!)'})(?:_(?P<by>(?:{axes})+))?"
        r"|(?P<number>\d[\d.]*(?:e[-+]?\d+)?)|\*\*(?P<power>\([^()]*\)|[\w.]+)"
        r"|abs\((?P<abs>[^()]*)\)|lap\((?P<lap>\w+)\)|(?P<call>\w+)\(|(?P<name>\w+)| [-+=] |.",
        re.DOTALL,
    )

    def subscript(suffix: str) -> Markup:
        return Markup("<sub>{}</sub>").format(Markup().join(map(_name, re.findall(axes, suffix))))

    def token(match: re.Match[str]) -> str:
        if match["odd"]:
            return escape(match["odd"]) + (subscript(match["by"]) if match["by"] else "")
        if match["number"]:
            return number(match["number"])
        if match["power"]:
            return Markup("<sup>{}</sup>").format(formula(match["power"].strip("()"), library))
        if match["abs"]:
            return Markup("|{}|").format(formula(match["abs"], library))
        if match["lap"]:
            return Markup("∇<sup>2</sup>") + formula(match["lap"], library)
        if match["call"]:
            return Markup("∇<sup>2</sup>(") if match["call"] == "lap" else escape(match[0])
        if name := match["name"]:
            field, _, suffix = name.rpartition("_")
            if field in library.fields and re.fullmatch(f"(?:{axes})+", suffix):
                return _name(field) + subscript(suffix)
            return "i" if name == "I" else _name(name)
        return escape(_SIGNS.get(match[0], match[0]))

    return Markup("".join(map(token, tokens.finditer(text))))


def _name(name: str) -> Markup:
    """A name in italics, with its number or what follows its first underscore as a subscript."""
    match = re.fullmatch(r"([^\W\d_]+)(?:(\d+)|_(\w+))", name)
    base, below = (match[1], match[2] or match[3]) if match else (name, "")
    html = Markup("<i>{}</i>").format(_GREEK.get(base, base))
    return html + Markup("<sub>{}</sub>").format(below.replace("_", ",")) if below else html
