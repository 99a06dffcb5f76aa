"""Moving blocks (instance, time, feature) to and from chunks that each hold a feature or a few.

Zarr would pick them apart value by value, on its one thread. With the features outermost in memory it
copies whole runs, and the turning is done by the caller's thread, a piece at a time in the CPU's cache.
"""

from typing import Any, cast

import google_crc32c
import numpy as np
import zarr
from numcodecs import Blosc
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.core.buffer.cpu import NDBuffer
from zarr.storage import LocalStore

BLOSC: dict[str, Any] = {"cname": "lz4", "clevel": 5}
# Shuffling the bytes saves little on values with gaps or on attributions, and is slower both ways.
COMPRESSORS = (BloscCodec(**BLOSC, shuffle="noshuffle"), Crc32cCodec())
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


def _write_chunks(rows: zarr.Array, number: int, block: np.ndarray) -> None:
    """Chunks as `COMPRESSORS` make them. Zarr's threads would spend longer waiting for each other."""
    codec, folder = Blosc(**BLOSC, shuffle=Blosc.NOSHUFFLE), cast(LocalStore, rows.store).root
    for place, first in enumerate(range(0, block.shape[2], rows.chunks[2])):
        chunk = block[:, :, first : first + rows.chunks[2]]
        if chunk.shape != rows.chunks:
            lacking = [(0, whole - size) for whole, size in zip(rows.chunks, chunk.shape, strict=True)]
            chunk = np.pad(chunk, lacking, constant_values=rows.fill_value)
        packed = codec.encode(np.ascontiguousarray(chunk, rows.dtype))
        path = folder / rows.metadata.encode_chunk_key((number, 0, place))
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.writelines((packed, google_crc32c.value(packed).to_bytes(4, "little")))


def write_rows(rows: zarr.Array, start: int, block: np.ndarray) -> None:
    """To an array on a local disk that no one reads yet."""
    is_turned = block.ndim == 3 and block[:, :, 0].flags.c_contiguous
    number, inside = divmod(start, rows.chunks[0])
    if is_by_feature(rows) and not inside and len(block) == min(rows.chunks[0], rows.shape[0] - start):
        turned = block if is_turned else _copied(block, _features_outermost(block.shape, block.dtype))
        _write_chunks(rows, number, turned)
    else:
        plain = _copied(block, np.empty(block.shape, block.dtype)) if is_turned else block
        rows[start : start + len(block)] = plain


class ByFeature(zarr.Array):
    def read(self, start: int, stop: int) -> np.ndarray:
        stored = _features_outermost((min(stop, self.shape[0]) - start, *self.shape[1:]), self.dtype)
        self.get_basic_selection(slice(start, stop), out=NDBuffer(stored))  # type: ignore[arg-type]
        return _copied(stored, np.empty(stored.shape, stored.dtype))
