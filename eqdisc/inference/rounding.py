"""Numbers rounded to their error bars."""

import math

MOST_DIGITS = 15


def rounded(value: float, stderr: float) -> str:
    """A value, down to the second digit of its standard error."""
    if not stderr:
        return f"{value:.{MOST_DIGITS}g}"
    last = max(_exponent(float(f"{stderr:.1e}")) - 1, _exponent(value or stderr) - MOST_DIGITS + 1)
    value = round(value, -last) + 0.0
    size = _exponent(value or stderr)
    if -4 <= size < 6:
        return f"{value:.{max(-last, 0)}f}"
    return f"{value:.{max(size - last, 0)}e}" if value else "0"


def with_error(value: float, stderr: float) -> str:
    """`2.0012 ± 0.0034`."""
    return f"{rounded(value, stderr)} ± {rounded(stderr, stderr)}"


def percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"


def _exponent(number: float) -> int:
    return math.floor(math.log10(abs(number)))
