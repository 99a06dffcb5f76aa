"""Running blocks on a Dask cluster. Dask is reached only if the user has a cluster, so it need not exist."""

import os
import pickle
import sys
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

import numpy as np

from visfa_gpu.blocks.source import Source
from visfa_gpu.errors import VisfaError

T = TypeVar("T")

SECONDS_TO_CONNECT = 15
BLOCKS_AHEAD_A_THREAD = 2


@cache
def _connected(address: str) -> Any:
    try:
        client = import_module("distributed").Client
        return client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except ImportError:
        raise VisfaError("A Dask cluster needs the distributed package: install the cluster extra.") from None
    except (OSError, ValueError) as error:
        raise VisfaError(f"No Dask scheduler answers at {address}: {error}") from None


def active_client() -> Any | None:
    """The user's `distributed.Client`, or one for `VISFA_SCHEDULER`. None on a worker, which works alone."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            distributed.get_worker()
            return None
        with suppress(ValueError):
            return distributed.default_client()
    return _connected(address) if (address := os.environ.get("VISFA_SCHEDULER")) else None


@dataclass(frozen=True)
class _Sent:
    """The rows from `start` on of an array that the worker cannot read for itself."""

    rows: np.ndarray
    start: int

    def read(self, start: int, stop: int) -> np.ndarray:
        return self.rows[start - self.start : stop - self.start]


def _work(job: bytes, start: int, stop: int, sent: dict[str, np.ndarray]) -> Any:
    # Each task unpickles its own copy, so the function need not be thread-safe.
    task, source = pickle.loads(job)
    return task(source.plus(**{name: _Sent(rows, start) for name, rows in sent.items()}), start, stop)


def is_worth_sending(source: Source) -> bool:
    """Not where all its arrays are here already: sending them would cost more than the work."""
    return not all(
        hasattr(rows, "__array_namespace__") or hasattr(rows, "__cuda_array_interface__")
        for rows in source.arrays.values()
    )


def on_cluster(
    client: Any, task: Callable[[Source, int, int], T], source: Source, bounds: Sequence[tuple[int, int]]
) -> Generator[T]:
    """Yield `task(source, start, stop)` in order. Dask repeats whatever a lost worker had not handed in."""
    sliced = {
        name: rows
        for name, rows in source.arrays.items()
        if isinstance(rows, np.ndarray) or hasattr(rows, "__dask_graph__")
    }
    shared = replace(
        source, arrays={name: rows for name, rows in source.arrays.items() if name not in sliced}
    )
    # A task's result, since data that is scattered would be lost with its worker.
    job = client.submit(bytes, import_module("cloudpickle").dumps((task, shared)), pure=False)
    ahead = BLOCKS_AHEAD_A_THREAD * max(1, sum(client.nthreads().values()))
    # Without it, each slice of a Dask array would take the data of all others along.
    alone = import_module("dask").optimize
    pending: deque[Any] = deque()
    try:
        for start, stop in bounds:
            parts = {name: rows[start:stop] for name, rows in sliced.items()}
            sent = {
                name: rows if isinstance(rows, np.ndarray) else client.compute(alone(rows)[0])
                for name, rows in parts.items()
            }
            pending.append(client.submit(_work, job, start, stop, sent, pure=False))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        # A running task cannot be cancelled, and none may write after an error has been cleaned up.
        for future in pending:
            with suppress(Exception):
                future.exception()
