"""Limits on the size of data. Each is checked against a declared size, before loading."""

from eqdisc.errors import DataError

LOADED_VALUES = 2**25
"""A field with more values than this (256 MB in double precision) stays in its store."""
STORED_VALUES = 2**36
MEMORY_BYTES = 2**32
"""The most that is loaded from a format that cannot be read in parts."""
TABLE_BYTES = 2**29
POINTS = 2**26
"""The most scattered points in a field, and the most values along one axis."""
VARIABLES = 20_000
AXES = 8


def check(amount: int, limit: int, what: str, advice: str) -> None:
    """Refuse an amount above its limit."""
    if amount > limit:
        raise DataError(f"Too many {what}: {amount:,}, and the limit is {limit:,}. {advice}")


def check_memory(size: int, limit: int = MEMORY_BYTES) -> None:
    """Refuse to load `size` bytes at once if that is above the limit."""
    check(size, limit, "bytes to load", "Save it as HDF5, netCDF or Zarr, which are read in parts.")
