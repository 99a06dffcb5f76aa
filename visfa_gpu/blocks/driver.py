"""The one driver: run a function on each block of a source, in order, in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from visfa_gpu.blocks.kept import Kept
from visfa_gpu.blocks.progress import progress_bar
from visfa_gpu.blocks.remote import active_client, is_worth_sending, on_cluster
from visfa_gpu.blocks.source import Block, Source
from visfa_gpu.device import cores, cuda, like, namespace
from visfa_gpu.device.threads import mark_worker, one_blas_thread

T = TypeVar("T")
Bounds = Sequence[tuple[int, int]]

# Each block in flight holds its own memory, so a large machine does not get one for every core.
MOST_BLOCKS_AT_ONCE = 8


def _ahead(task: Callable[[int, int], T], bounds: Bounds, threads: int) -> Generator[T]:
    if len(bounds) == 1:
        yield task(*bounds[0])
        return
    pool = ThreadPoolExecutor(threads, "visfa-blocks", mark_worker if threads >= cores() else None)
    pending: deque[Future[T]] = deque()
    try:
        for start, stop in bounds:
            pending.append(pool.submit(task, start, stop))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        # Waits for the blocks in flight, so that none writes after an error.
        pool.shutdown(cancel_futures=True)


def _apply(
    function: Callable[[Block], T], source: Source, start: int, stop: int, read: list[Block] | None = None
) -> list[T]:
    """The function's result for these rows or, if GPU memory runs out, for ever smaller parts of them."""
    try:
        return [function(read.pop() if read else source.read(start, stop))]
    except Exception as error:
        if not cuda.is_out_of_memory(error) or stop - start == 1:
            raise
    Kept.vacate_gpu()
    middle = (start + stop) // 2
    return _apply(function, source, start, middle) + _apply(function, source, middle, stop)


def _read_if_room(source: Source, start: int, stop: int) -> list[Block]:
    try:
        return [source.read(start, stop)]
    except Exception as error:
        if not cuda.is_out_of_memory(error):
            raise
    return []


def _in_turn(function: Callable[[Block], T], source: Source, bounds: Bounds) -> Generator[list[T]]:
    with closing(_ahead(partial(_read_if_room, source), bounds, 1)) as blocks:
        for (start, stop), read in zip(bounds, blocks, strict=True):
            yield _apply(function, source, start, stop, read)


def _at_once(function: Callable[[Block], T], source: Source, bounds: Bounds) -> Generator[list[T]]:
    with one_blas_thread():
        yield from _ahead(partial(_apply, function, source), bounds, min(cores(), MOST_BLOCKS_AT_ONCE))


def map_blocks(
    function: Callable[[Block], T],
    source: Source,
    *,
    label: str | None = None,
    concurrent: bool = False,
    bounds: Bounds | None = None,
) -> Iterator[T]:
    """Yield `function(block)` for each block, or for the given `bounds`, in order.

    The function runs on the caller's thread while the next block is read. With `concurrent`, several
    blocks are read and worked on at once, which suits a function that uses one core and is thread-safe.
    With a Dask cluster active it runs there, so it must return its results or write them to a store, and
    never to the caller's memory. A block for which the GPU has no room is split.
    """
    bounds = source.bounds() if bounds is None else bounds
    if len(bounds) > 1 and is_worth_sending(source) and (client := active_client()):
        results = on_cluster(client, partial(_apply, function), source, bounds)
    elif len(bounds) > 1 and concurrent and source.device == "cpu":
        results = _at_once(function, source, bounds)
    else:
        results = _in_turn(function, source, bounds)
    with closing(results), progress_bar(label, sum(stop - start for start, stop in bounds)) as advance:
        for (start, stop), parts in zip(bounds, results, strict=True):
            advance(stop - start)
            yield from parts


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
