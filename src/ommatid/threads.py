"""A thread pool for the kernels, which are serial and release the GIL."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

from ommatid.errors import check_at_least

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


def thread_count(threads: int | None) -> int:
    """``threads``, or for None the number of cores that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    check_at_least("threads", threads, 1)
    return threads


@contextmanager
def thread_map(threads: int) -> Iterator[Map]:
    """Yield a ``map`` that runs on ``threads`` threads and keeps the order of its results."""
    if threads == 1:
        yield map
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


def one_blas_thread() -> AbstractContextManager[Any]:
    """BLAS threads would slow small matrices down, and make sums depend on the machine's cores."""
    return _controller().limit(limits=1)


@cache
def _controller() -> Any:
    """Finding the libraries takes milliseconds, so it is done once, with SciPy's own BLAS loaded."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
