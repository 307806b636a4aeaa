"""A thread pool for the kernels, which are serial and release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from typing import Any

from ommatid.errors import check_at_least

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
# Called with the steps done and the steps in all.
Progress = Callable[[int, int], None]


def thread_count(threads: int | None) -> int:
    """``threads``, or for None the number of cores that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    check_at_least("threads", threads, 1)
    return threads


@contextmanager
def thread_map(threads: int) -> Iterator[Map]:
    """Yield a lazy ``map`` that runs on ``threads`` threads and keeps the order of its results."""
    if threads == 1:
        yield map
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield partial(in_turn, pool, 4 * threads)
    finally:
        pool.shutdown(cancel_futures=True)


def in_turn(executor: Executor, ahead: int, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """A ``map`` that works at most ``ahead`` items ahead of its consumer, so that results do not pile up."""
    running: deque[Future[Any]] = deque()
    for item in items:
        running.append(executor.submit(function, item))
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def one_blas_thread() -> AbstractContextManager[Any]:
    """BLAS threads would slow small matrices down, and make sums depend on the machine's cores."""
    return _controller().limit(limits=1)


@cache
def _controller() -> Any:
    """Finding the libraries takes milliseconds, so it is done once, with SciPy's own BLAS loaded."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
