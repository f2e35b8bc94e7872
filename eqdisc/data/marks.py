"""What `write` adds to a file: its format number, and the names of its axes."""

from typing import Any

import numpy as np

from eqdisc.errors import DataError
from eqdisc.files import check_format

FORMAT = 1
ATTRIBUTE = "eqdisc_format"
"""Holds the number, in files that have attributes."""
HEADER = "eqdisc"
"""In other files, the entry that holds it and names the axes, as JSON."""


def check_written(number: Any) -> None:
    """Refuse a file from a later version. One that eqdisc did not write has no number."""
    if number is not None:
        check_format(np.ravel(number)[0].item(), FORMAT, "It", DataError)
