"""Choosing the torch device, and what suits it."""

import torch

from eqdisc.errors import InputError


def choose_device(name: str | None) -> torch.device:
    """The named device, checked; by default CUDA where there is one."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.ones(1, dtype=torch.float64, device=device).item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(
            f"The device {name!r} cannot compute in double precision here "
            f"({str(error).splitlines()[0][:120]}). Use cpu, or cuda on a machine with a GPU."
        ) from None
    # Once glibc has freed so large a block, it recycles smaller ones (see mallopt's manual).
    # Otherwise each pass through a network gets fresh pages, which triples its time.
    torch.empty(31 * 2**20, dtype=torch.uint8)
    return device


def widths_on(device: torch.device, usual: tuple[int, ...]) -> tuple[int, ...]:
    """The widths that a network grows through. Width costs a GPU next to nothing."""
    return (*usual, round(1.3 * usual[-1])) if device.type == "cuda" else usual
