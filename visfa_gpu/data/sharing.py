"""Parsing a table on a Dask cluster, whose workers each read their own share of its files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from visfa_gpu.blocks import Source
from visfa_gpu.blocks.remote import on_cluster
from visfa_gpu.data.files import reading
from visfa_gpu.data.table import Batches, Share
from visfa_gpu.errors import VisfaError

T = TypeVar("T")


def _stamps(paths: Sequence[Path]) -> list[tuple[int, int]]:
    with reading(paths[0]):
        return [(found.st_size, found.st_mtime_ns) for found in map(Path.stat, paths)]


def _read(read: Callable[[Batches], list[T]], source: Source, start: int, stop: int) -> list[T]:
    ((share, stamps),) = source.read(start, stop)["share"]
    if _stamps(share.paths) != stamps:
        raise VisfaError(f"A worker has another file at {share.paths[0]}.")
    return read(share.batches)


def read_shares(client: Any, read: Callable[[Batches], list[T]], shares: Sequence[Share]) -> Iterator[T]:
    """What `read` makes of each share, in order."""
    stamped = np.fromiter(((share, _stamps(share.paths)) for share in shares), object, len(shares))
    source = Source({"share": stamped}, 1)
    with closing(on_cluster(client, partial(_read, read), source, source.bounds())) as results:
        for result in results:
            yield from result
