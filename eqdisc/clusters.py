"""Workers that the user supplies, as a `concurrent.futures` executor."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from typing import Any

from eqdisc.errors import InputError, SolverError


@contextmanager
def executor_of(cluster: Any) -> Iterator[Executor]:
    """`cluster` is a Dask client, cluster or address, or an executor. It is left running."""
    with ExitStack() as stack:
        if isinstance(cluster, str) or hasattr(cluster, "scheduler_address"):
            cluster = stack.enter_context(_connect(cluster))
        executor = cluster.get_executor(pure=False) if hasattr(cluster, "get_executor") else cluster
        if not hasattr(executor, "submit"):
            raise InputError(f"Give a Dask client or address, or an executor, not {cluster!r}.")
        yield executor


def _connect(address: Any) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A cluster needs Dask: pip install 'eqdisc[dask]'.") from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except ValueError as error:
        raise InputError(
            f"{address} is not a scheduler's address, tcp://HOST:PORT: {error}."
        ) from None
    except OSError:
        raise SolverError(
            f"No Dask scheduler answers at {address}. Start it, or check the address."
        ) from None
