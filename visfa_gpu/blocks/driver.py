"""The one driver: run a function on each block of a source, in order, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from visfa_gpu.blocks.progress import progress_bar
from visfa_gpu.blocks.source import Block, Source
from visfa_gpu.device import cores, like, namespace
from visfa_gpu.device.threads import mark_worker, one_blas_thread

T = TypeVar("T")

# Each block in flight holds its own memory, so a large machine does not get one for every core.
MOST_BLOCKS_AT_ONCE = 8


def _ahead(task: Callable[[int, int], T], bounds: Sequence[tuple[int, int]], threads: int) -> Iterator[T]:
    if len(bounds) == 1:
        yield task(*bounds[0])
        return
    pool = ThreadPoolExecutor(
        threads, "visfa-blocks", initializer=mark_worker if threads >= cores() else None
    )
    pending: deque[Future[T]] = deque()
    try:
        for start, stop in bounds:
            pending.append(pool.submit(task, start, stop))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def map_blocks(
    function: Callable[[Block], T],
    source: Source,
    *,
    label: str | None = None,
    concurrent: bool = False,
    bounds: Sequence[tuple[int, int]] | None = None,
) -> Iterator[T]:
    """Yield `function(block)` for each block, or for the given `bounds`, in order.

    The function runs on the caller's thread while the next block is read. With `concurrent`, several
    blocks are read and worked on at once, which suits a function that uses one core and is thread-safe.
    """
    bounds = source.bounds() if bounds is None else bounds
    results: Any
    concurrent = concurrent and source.device == "cpu" and len(bounds) > 1
    if concurrent:
        threads = min(cores(), MOST_BLOCKS_AT_ONCE)
        running = results = _ahead(lambda start, stop: function(source.read(start, stop)), bounds, threads)
    else:
        running = _ahead(source.read, bounds, 1)
        results = map(function, running)
    try:
        with (
            one_blas_thread() if concurrent else nullcontext(),
            progress_bar(label, sum(stop - start for start, stop in bounds)) as advance,
        ):
            for (start, stop), result in zip(bounds, results, strict=True):
                advance(stop - start)
                yield result
    finally:
        running.close()  # Waits for blocks in flight, so none writes after an error.


def reduce_blocks(
    function: Callable[[Block], T], merge: Callable[[T, T], T], source: Source, *, label: str | None = None
) -> T:
    """Merge the blocks' results from first to last. The function must be thread-safe."""
    return reduce(merge, map_blocks(function, source, label=label, concurrent=True))


def _pick(rows: np.ndarray, block: Block) -> dict[str, Any]:
    inside = rows[np.searchsorted(rows, block.start) : np.searchsorted(rows, block.stop)] - block.start
    return {
        name: namespace(array).take(array, like(inside, array), axis=0)
        for name, array in block.arrays.items()
    }


def take_rows(source: Source, rows: np.ndarray, *, label: str | None = None) -> Block:
    """One block of the given rows, which must rise and be at least one. Reads only the blocks they are in."""
    bounds = source.bounds()
    touched = [bounds[index] for index in np.unique(rows // source.rows_per_block)]
    parts = list(map_blocks(partial(_pick, rows), source, label=label, concurrent=True, bounds=touched))
    arrays = {name: namespace(parts[0][name]).concat([part[name] for part in parts]) for name in parts[0]}
    return Block(0, len(rows), arrays)
