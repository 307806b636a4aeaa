"""A thread pool for the kernels, which are serial and release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

from ommatid.errors import check_at_least

# Like the built-in map: lazy, and in order. It may run on other threads or machines.
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
# Called with the steps done and the steps in all.
Progress = Callable[[int, int], None]


def progress_within(progress: Progress, parts_done: int, parts: int, steps_done: int, steps: int) -> None:
    """Report the steps of one of several equal parts. With its first three arguments given, it is a `Progress`."""
    progress(parts_done * steps + steps_done, parts * steps)


def thread_count(threads: int | None) -> int:
    """``threads``, or for None the number of cores that this process may use."""
    if threads is not None:
        check_at_least("threads", threads, 1)
        return int(threads)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def thread_map(threads: int) -> Iterator[Map]:
    """Yield a lazy ``map`` that runs on ``threads`` threads and keeps the order of its results."""
    if threads == 1:
        yield map
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield partial(bounded_map, pool, 4 * threads)
    finally:
        pool.shutdown(cancel_futures=True)


def bounded_map(executor: Executor, ahead: int, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """A ``map`` that works at most ``ahead`` items ahead of its consumer, so that results do not pile up."""
    running: deque[Future[Any]] = deque()
    for item in items:
        running.append(executor.submit(function, item))
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


class _BlasLimit:
    """Holds BLAS to one thread while any caller is inside.

    The setting belongs to the whole process. If each caller restored what it had found, the last
    of two overlapping callers would restore the first one's limit, and leave it for good.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0

    @cached_property
    def _controller(self) -> Any:
        """Finding the libraries takes milliseconds, so it is done once, with SciPy's own BLAS loaded."""
        import scipy.linalg  # noqa: F401
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if self._callers == 0:
                self._limit = self._controller.limit(limits=1)
            self._callers += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._callers -= 1
            if self._callers == 0:
                self._limit.restore_original_limits()


_BLAS_LIMIT = _BlasLimit()


def one_blas_thread() -> _BlasLimit:
    """A context without BLAS threads, which slow small matrices down and make sums depend on the cores."""
    return _BLAS_LIMIT
