"""The input of a fit, in bounded memory: a pool of rows to draw signals from, and passes over them all."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from visfa_gpu.blocks import Block, Derived, Source, block_rows, map_blocks, read_rows, take_rows
from visfa_gpu.device import Array, Device, cuda, is_host, namespace
from visfa_gpu.gng.nearest import Frame, Tally, pair_keys, tally

# Of a table that is not in memory, signals come from a uniform sample of this size.
POOL_BYTES = 64 * 2**20
# Rows that are already in memory go in large blocks, which keep a GPU busy.
RESIDENT_CELLS = 2**24


def is_lazy(table: Any) -> bool:
    """Whether rows have to be read or computed: Dask and Zarr arrays, and xarray's wrappers of them."""
    return bool(getattr(table, "chunks", None))


def _floats(block: Block) -> Array:
    rows = block["rows"]
    xp = namespace(rows)
    return rows if rows.dtype in (xp.float32, xp.float64) else xp.astype(rows, xp.float64)


def source_of(table: Any, device: Device) -> Source:
    """Blocks of float32 or float64 rows, named "rows"."""
    features = table.shape[1]
    size = block_rows(features) if is_lazy(table) else max(1, RESIDENT_CELLS // max(features, 16))
    size = min(size, table.shape[0])
    stored = Source({"rows": table}, size, device)
    return Source({"rows": Derived(_floats, stored, table.shape)}, size, device)


def over_blocks(function: Callable[[Array], Any], source: Source) -> Any:
    return map_blocks(lambda block: function(block["rows"]), source)


@dataclass(frozen=True)
class Census:
    """Where every row went."""

    units: np.ndarray  # The nearest unit of each row
    counts: np.ndarray
    errors: np.ndarray  # Of each unit, in the frame
    offsets: np.ndarray  # From each prototype to the mean of its rows
    pairs: np.ndarray  # Edges between the two winners of any row
    support: np.ndarray  # How many rows have each pair


class Rows:
    """A table of numbers on a device."""

    def __init__(self, table: Any, device: Device, random: np.random.Generator) -> None:
        self.count, self.features = table.shape
        self.device = device
        self.source = source_of(table, device)
        room = POOL_BYTES // (8 * self.features)
        if not is_lazy(table):
            to_upload = device == "cuda" and is_host(table)
            room = cuda.free_bytes() // (32 * self.features) if to_upload else self.count
        if self.count <= max(room, 2):
            self.pool = read_rows(self.source.arrays["rows"], 0, self.count, device)
            self.pool = np.ascontiguousarray(self.pool) if device == "cpu" else self.pool
            self.source = source_of(self.pool, device)
        else:
            picks = np.sort(random.choice(self.count, max(room, 2), replace=False))
            self.pool = take_rows(self.source, picks)["rows"]

    @property
    def pooled(self) -> int:
        return self.pool.shape[0]

    def census(self, prototypes: np.ndarray, frame: Frame) -> Census:
        """One pass over every row."""
        size = len(prototypes)
        units, counts, errors = np.empty(self.count, np.intp), np.zeros(size, np.intp), np.zeros(size)
        pulls, at = np.zeros(prototypes.shape), 0
        keys, support = np.empty((2, 0), np.intp)
        found: Tally
        for found in over_blocks(partial(tally, prototypes=prototypes, frame=frame), self.source):
            units[at : at + found.winners.shape[1]] = found.winners[0]
            fresh, rows = np.unique(pair_keys(found.winners, size), return_counts=True)
            keys, places = np.unique(np.concatenate([keys, fresh]), return_inverse=True)
            support = np.bincount(places, np.concatenate([support, rows]))
            at += found.winners.shape[1]
            counts += found.counts
            errors += found.errors
            pulls += found.offsets(prototypes, frame) * found.counts[:, None]
        pairs = np.stack(np.divmod(keys, size), axis=1)
        apart = pairs[:, 0] != pairs[:, 1]
        return Census(
            units, counts, errors, pulls / np.maximum(counts, 1)[:, None], pairs[apart], support[apart]
        )
