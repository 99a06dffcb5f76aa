"""Spreading work that releases the GIL over the CPU's cores.

Numba's own `parallel=True` is not used: its default scheduler aborts when two threads enter it at once,
as two explorers would, and it compiles several times more slowly.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

T = TypeVar("T")

_state = threading.local()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def mark_worker() -> None:
    """Declare that this thread is one of several busy ones, so that it spreads its work no further."""
    _state.is_worker = True


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process id, since threads do not survive a fork."""
    return ThreadPoolExecutor(cores(), "visfa", initializer=mark_worker)


def in_parallel(function: Callable[[int, int], T], size: int, least: int = 1) -> list[T]:
    """Call `function(start, stop)` on one share of `range(size)` a core, each of `least` items or more."""
    shares = 1 if getattr(_state, "is_worker", False) else max(1, min(cores(), size // least))
    first, *rest = pairwise(size * share // shares for share in range(shares + 1))
    futures = [_pool(os.getpid()).submit(function, *bounds) for bounds in rest]
    return [function(*first), *(future.result() for future in futures)]


class _BlasLimit:
    """BLAS has one thread count for the whole process, so overlapping users must share one limit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._libraries: Any = None
        self._limit: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._libraries is None:
                from threadpoolctl import ThreadpoolController

                self._libraries = ThreadpoolController().select(user_api="blas")
            if not self._users:
                self._limit = self._libraries.limit(limits=1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


# For work that already has a thread on every core, where BLAS's own threads would only spin in the way.
one_blas_thread = _BlasLimit()
