"""Loading large libraries quickly."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading(module: str) -> Iterator[None]:
    """Pause the garbage collector over a first import, which it slows by a fifth to no end."""
    if module in sys.modules or not gc.isenabled() or gc.get_freeze_count():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        # This files the new objects as old ones, which spares them two scans.
        gc.freeze()
        gc.unfreeze()
        gc.enable()
