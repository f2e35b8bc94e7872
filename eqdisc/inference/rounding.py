"""Numbers rounded to their error bars."""

import math

MOST_DIGITS = 15
PLAIN = range(-4, 6)
"""The powers of ten that are written out."""
MOST_ZEROS = 7
"""An error with more leading zeros than this is easier to read with an exponent."""


def rounded(value: float, stderr: float) -> str:
    """A value, down to the second digit of its standard error."""
    if not stderr:
        return f"{value:.{MOST_DIGITS}g}"
    first, last = _places(value, stderr)
    digits = _digits(value, first, last)
    return digits if first in PLAIN else f"{digits}e{first:+03d}"


def with_error(value: float, stderr: float) -> str:
    """`2.0012 ± 0.0034`, or `(3.183 ± 0.020)e-07`."""
    if not stderr:
        return f"{rounded(value, stderr)} ± 0"
    first, last = _places(value, stderr)
    if _exponent(stderr) < (0 if first in PLAIN else first) - MOST_ZEROS:
        return f"{rounded(value, stderr)} ± {stderr:.1e}"
    pair = f"{_digits(value, first, last)} ± {_digits(stderr, first, last)}"
    return pair if first in PLAIN else f"({pair})e{first:+03d}"


def percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"


def _places(value: float, stderr: float) -> tuple[int, int]:
    """The powers of ten of the first and the last digit to show."""
    error = float(f"{stderr:.1e}")
    first = _exponent(max(abs(value), error))
    return first, max(_exponent(error) - 1, first - MOST_DIGITS + 1)


def _digits(number: float, first: int, last: int) -> str:
    shift = 0 if first in PLAIN else first
    return f"{round(number, -last) / 10.0**shift:z.{max(shift - last, 0)}f}"


def _exponent(number: float) -> int:
    return math.floor(math.log10(abs(number)))
