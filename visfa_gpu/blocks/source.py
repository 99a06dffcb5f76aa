"""A source is a set of arrays with a row for each instance, read a block of rows at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from visfa_gpu.device import Array, Device, to_device

BLOCK_BYTES = 32 * 2**20
MOST_BLOCK_ROWS = 2**15

# A NumPy, CuPy, Zarr or Dask array, or any object with `shape` and `read(start, stop)`.
Rows = Any


def block_rows(cells_per_row: int) -> int:
    """The power of two of float32 rows that fits a block, so that any smaller choice divides a larger."""
    fitting = max(1, BLOCK_BYTES // (4 * max(1, cells_per_row)))
    return min(MOST_BLOCK_ROWS, 1 << (fitting.bit_length() - 1))


def read_rows(rows: Rows, start: int, stop: int, device: Device = "cpu") -> Array:
    part = rows.read(start, stop) if hasattr(rows, "read") else rows[start:stop, ...]
    if hasattr(part, "to_delayed") and part.npartitions == 1:
        part = part.to_delayed().item().compute()  # As an array, Dask would copy the one chunk.
    return to_device(part, device)


@dataclass(frozen=True)
class Block:
    """Rows `start` to `stop` of each array. They may be shared, so never write to them."""

    start: int
    stop: int
    arrays: Mapping[str, Array]

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name]

    def __contains__(self, name: str) -> bool:
        return name in self.arrays

    def __len__(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True)
class Source:
    """Named arrays of equal length, whose blocks arrive on `device`."""

    arrays: Mapping[str, Rows]
    rows_per_block: int
    device: Device = "cpu"

    def __len__(self) -> int:
        return int(next(iter(self.arrays.values())).shape[0])

    def bounds(self) -> list[tuple[int, int]]:
        starts = range(0, len(self), self.rows_per_block)
        return [(start, min(start + self.rows_per_block, len(self))) for start in starts]

    def read(self, start: int, stop: int) -> Block:
        arrays = {name: read_rows(rows, start, stop, self.device) for name, rows in self.arrays.items()}
        return Block(start, stop, arrays)

    def only(self, *names: str) -> "Source":
        return replace(self, arrays={name: self.arrays[name] for name in names})

    def plus(self, **arrays: Rows) -> "Source":
        return replace(self, arrays={**self.arrays, **arrays})


@dataclass(frozen=True)
class Derived:
    """Rows computed from each block of a source as they are read."""

    function: Callable[[Block], Array]
    source: Source
    shape: tuple[int, ...]

    def read(self, start: int, stop: int) -> Array:
        return self.function(self.source.read(start, stop))
