"""A thread pool for the kernels, which are serial and release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

from ommatid.errors import check_at_least

# Like the built-in map: lazy, and in order. It may run on other threads or machines.
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
# Called with the steps done and the steps in all.
Progress = Callable[[int, int], None]
_STEPS_A_PART = 1000


def progress_of_part(progress: Progress | None, parts_done: int, parts: int) -> Progress | None:
    """Return the `Progress` of one of several equal parts of a job, which reports to that of the whole job."""
    if progress is None:
        return None

    def report(done: int, total: int) -> None:
        progress(_STEPS_A_PART * parts_done + _STEPS_A_PART * done // total, _STEPS_A_PART * parts)

    return report


def thread_count(threads: int | None) -> int:
    """Return ``threads``, or for None the number of cores that this process may use."""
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
        yield partial(_pool_map, pool, 4 * threads)
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Workers:
    """Those that share out a job: so many ``threads`` behind a ``local`` map, and perhaps a ``cluster``'s map."""

    local: Map = map
    threads: int = 1
    cluster: Map | None = None

    @property
    def on_tiles(self) -> Map:
        """The map for work that can be sent away: the cluster's, if there is one."""
        return self.cluster or self.local

    @property
    def here(self) -> "Workers":
        """The same threads without the cluster, for work that must stay in this process."""
        return replace(self, cluster=None)


@contextmanager
def working(threads: int | None, cluster: Map | None = None) -> Iterator[Workers]:
    """Yield workers with so many threads, or for None with one for each core."""
    count = thread_count(threads)
    with thread_map(count) as parallel_map:
        yield Workers(parallel_map, count, cluster)


def _pool_map(pool: Executor, ahead: int, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Do as `bounded_map` does. A lone item, such as the one tile of a small image, is not worth waking a thread."""
    items = iter(items)
    first_items = deque(islice(items, 2))
    if len(first_items) < 2:
        yield from map(function, first_items)
    else:
        # Taking them out lets go of their memory once they are done.
        yield from bounded_map(pool, ahead, function, chain((first_items.popleft() for _ in range(2)), items))


def bounded_map(executor: Executor, ahead: int, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Do as ``map`` does, but at most ``ahead`` items ahead of the consumer, so that results do not pile up."""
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
    """Return a context without BLAS threads, which slow small matrices down and make sums depend on the cores."""
    return _BLAS_LIMIT
