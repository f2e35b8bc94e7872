"""Keeping NumPy's and SciPy's linear algebra on one thread."""

from threadpoolctl import threadpool_limits


def one_thread() -> threadpool_limits:
    """Each has its own pool, and on the weak form's small matrices the two hinder each other."""
    return threadpool_limits(1, user_api="blas")
