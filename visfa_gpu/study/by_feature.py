"""Moving blocks (instance, time, feature) to and from chunks that each hold a feature or a few.

Zarr would pick them apart value by value, on its one thread. With the features outermost in memory it
copies whole runs, and the turning is done by the caller's thread, a piece at a time in the CPU's cache.
"""

import asyncio

import numpy as np
import zarr
from zarr.core.buffer.cpu import NDBuffer
from zarr.core.sync import sync

PIECE_VALUES = 2**18
# Between two features in memory, so that they do not contend for the same lines of the cache.
SPARE_VALUES = 272
MOST_FEATURES_A_CHUNK = 4


def _features_outermost(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    rows, steps, features = shape
    room = np.empty((features, rows * steps + SPARE_VALUES), dtype)
    return room[:, : rows * steps].reshape(features, rows, steps).transpose(1, 2, 0)


def _copied(block: np.ndarray, target: np.ndarray) -> np.ndarray:
    rows = max(1, PIECE_VALUES // (block.shape[1] * block.shape[2]))
    for start in range(0, len(block), rows):
        target[start : start + rows] = block[start : start + rows]
    return target


def is_by_feature(rows: zarr.Array) -> bool:
    return rows.ndim == 3 and rows.chunks[2] < rows.shape[2] and rows.chunks[2] <= MOST_FEATURES_A_CHUNK


async def _write_chunks(rows: zarr.Array, start: int, block: np.ndarray) -> None:
    """Each in a call of its own: Zarr copies a chunk twice over unless it is all that it is given."""
    width, stop = rows.chunks[2], start + len(block)
    features = [slice(first, first + width) for first in range(0, block.shape[2], width)]
    await asyncio.gather(
        *(rows.async_array.setitem(np.s_[start:stop, :, part], block[:, :, part]) for part in features)
    )


def write_rows(rows: zarr.Array, start: int, block: np.ndarray) -> None:
    is_turned = block.ndim == 3 and block[:, :, 0].flags.c_contiguous
    if is_by_feature(rows):
        turned = block if is_turned else _copied(block, _features_outermost(block.shape, block.dtype))
        sync(_write_chunks(rows, start, turned))
    else:
        rows[start : start + len(block)] = (
            _copied(block, np.empty(block.shape, block.dtype)) if is_turned else block
        )


class ByFeature(zarr.Array):
    def read(self, start: int, stop: int) -> np.ndarray:
        stored = _features_outermost((min(stop, self.shape[0]) - start, *self.shape[1:]), self.dtype)
        self.get_basic_selection(slice(start, stop), out=NDBuffer(stored))  # type: ignore[arg-type]
        return _copied(stored, np.empty(stored.shape, stored.dtype))
