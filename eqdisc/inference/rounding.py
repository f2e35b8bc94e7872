"""Numbers rounded to their error bars."""

MOST_DIGITS = 15
BRIEF = 6
"""The most digits of a number in a sentence or an equation. Tables give them all."""
LEAST_PERCENT = 1e-4
PLAIN = range(-4, 6)
"""The powers of ten that are written out."""
MOST_ZEROS = 7
"""An error with more leading zeros than this is easier to read with an exponent."""


def rounded(value: float, stderr: float, most: int = BRIEF) -> str:
    """A value, down to the second digit of its standard error, in at most so many digits."""
    if not stderr:
        return f"{value:.{most}g}"
    first, last = _places(value, stderr, most)
    if first in PLAIN:
        return _digits(value, first, last)
    shown = round(value, -last)
    return f"{shown:.{min(_exponent(shown) - last, most - 1)}e}" if shown else "0"


def with_error(value: float, stderr: float) -> str:
    """`2.0012 ± 0.0034`, or `(3.183 ± 0.020)e-07`."""
    if not stderr:
        return f"{rounded(value, stderr, MOST_DIGITS)} ± 0"
    first, last = _places(value, stderr)
    if _exponent(stderr) < (0 if first in PLAIN else first) - MOST_ZEROS:
        return f"{rounded(value, stderr, MOST_DIGITS)} ± {stderr:.1e}"
    pair = f"{_digits(value, first, last)} ± {_digits(stderr, first, last)}"
    return pair if first in PLAIN else f"({pair})e{first:+03d}"


def briefly(value: float, stderr: float) -> str:
    """For a sentence: the error is left out if it lies beyond the digits shown."""
    unseen = stderr < 10.0**-BRIEF * abs(value)
    return rounded(value, stderr) if unseen else with_error(value, stderr)


def percent(share: float) -> str:
    if 0 < 100 * share < LEAST_PERCENT:
        return f"under {LEAST_PERCENT:g}%"
    return f"{float(f'{100 * share:.2g}'):g}%"


def _places(value: float, stderr: float, most: int = MOST_DIGITS) -> tuple[int, int]:
    """The powers of ten of the first and the last digit to show."""
    error = float(f"{stderr:.1e}")
    first = _exponent(max(abs(float(f"{value:.{most}g}")), error))
    return first, max(_exponent(error) - 1, first - most + 1)


def _digits(number: float, first: int, last: int) -> str:
    shift = 0 if first in PLAIN else first
    return f"{round(number, -last) / 10.0**shift:z.{max(shift - last, 0)}f}"


def _exponent(number: float) -> int:
    return int(f"{number:.14e}".partition("e")[2])
