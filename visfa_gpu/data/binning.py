"""Putting scattered values into the cells of a tensor. Every reader of logs ends here."""

import uuid
from collections.abc import Sequence
from typing import Any

import dask.array
import numpy as np

from visfa_gpu.blocks import block_rows
from visfa_gpu.data.limits import check_size

# counts: repeats add up, an empty cell is 0. readings: they average, and it is NaN. totals: add up, NaN.
KINDS = ("counts", "readings", "totals")
MOST_EAGER_CELLS = 2**25
BUCKET_CELLS = 2**18


class Binner:
    """Collects values, at 8 bytes each, in buckets of instances small enough to be summed in the CPU's cache.

    `add` may be called from several threads. Memory follows the number of values, not the tensor's size.
    """

    def __init__(
        self, instances: int, steps: int, kinds: Sequence[str], advice: str = "", shares: Sequence[slice] = ()
    ) -> None:
        """Each of `shares` is a run of counts that are divided by their sum at each step."""
        check_size(instances, steps, len(kinds), advice)
        self.shape = (instances, steps, len(kinds))
        self._kinds, self._shares = np.asarray(kinds), shares
        self._cells = steps * len(kinds)
        self._shift = max(1, BUCKET_CELLS // self._cells).bit_length() - 1
        self._shift = min(self._shift, block_rows(self._cells).bit_length() - 1)
        self._buckets = ((instances - 1) >> self._shift) + 1
        # For each call of add: where each bucket starts, cells within their bucket, and values.
        self._parts: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def add(self, instance: Any, step: Any, feature: Any, value: Any = 1) -> None:
        """Add values, never NaN, at positions within the shape. `feature` and `value` may be scalars."""
        instance = np.asarray(instance, np.int32)
        cell = (instance & ((1 << self._shift) - 1)) * np.int32(self.shape[1])
        cell += np.asarray(step, np.int32)
        cell += np.asarray(feature, np.int32) * np.int32(self.shape[1] << self._shift)
        with np.errstate(over="ignore"):
            value = np.broadcast_to(value, cell.shape).astype(np.float32)
        bucket = (instance >> self._shift).astype(np.min_scalar_type(self._buckets))
        if (bucket[1:] < bucket[:-1]).any():
            order = np.argsort(bucket, kind="stable")
            bucket, cell, value = bucket.take(order), cell.take(order), value.take(order)
        starts = np.searchsorted(bucket, np.arange(self._buckets + 1, dtype=bucket.dtype))
        self._parts.append((starts, cell, value))

    def value(self) -> Any:
        """The tensor's values: a NumPy array or, where that would be large, a Dask array."""
        instances = self.shape[0]
        if instances * self._cells <= MOST_EAGER_CELLS:
            return self._filler(0, instances)()
        name, rows = f"binned-{uuid.uuid4().hex}", block_rows(self._cells)
        sizes = {start: min(rows, instances - start) for start in range(0, instances, rows)}
        graph = {
            (name, start // rows, 0, 0): (self._filler(start, start + size),) for start, size in sizes.items()
        }
        chunks = (tuple(sizes.values()), self.shape[1:2], self.shape[2:])
        return dask.array.Array(graph, name, chunks, meta=np.empty((0, 0, 0), np.float32))

    def _filler(self, start: int, stop: int) -> "_Filler":
        """With views of the parts, cut to some rows, so that a Dask worker is sent only its own values."""
        first, last = start >> self._shift, ((stop - 1) >> self._shift) + 1
        parts = [
            ((starts[first : last + 1] - low).tolist(), cell[low:high], value[low:high])
            for starts, cell, value in self._parts
            if (low := starts[first]) < (high := starts[last])
        ]
        return _Filler(parts, 1 << self._shift, (stop - start, *self.shape[1:]), self._kinds, self._shares)


class _Filler:
    """A task whose arguments Dask does not search through."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __call__(self) -> np.ndarray:
        return _fill(*self.arguments)


def _fill(
    parts: list[Any], rows: int, shape: tuple[int, ...], kinds: np.ndarray, shares: Sequence[slice]
) -> np.ndarray:
    """With the features outermost in memory, as a study's chunks have them."""
    instances, steps, features = shape
    out = np.empty((features, instances * steps), np.float32)
    averaged, zeroed = (kinds[:, None] == kind for kind in ("readings", "counts"))
    least, most = zeroed.astype(np.intp), np.where(averaged, np.iinfo(np.intp).max, 1)
    parts = [(starts, memoryview(cell), memoryview(value)) for starts, cell, value in parts]
    events = rows * steps
    for bucket, start in enumerate(range(0, instances * steps, events)):
        target = out[:, start : start + events]
        spans = [(slice(starts[bucket], starts[bucket + 1]), cell, value) for starts, cell, value in parts]
        # NumPy's concatenate would hand over the interpreter lock for each of the many short runs.
        cell = np.frombuffer(b"".join([cell[span] for span, cell, _ in spans]), np.int32)
        value = np.frombuffer(b"".join([value[span] for span, _, value in spans]), np.float32)
        total = np.bincount(cell, value, features * events).reshape(features, -1)[:, : target.shape[1]]
        with np.errstate(invalid="ignore", over="ignore"):
            if zeroed.all():
                target[:] = total
                continue
            divisor = np.bincount(cell, None, features * events).reshape(features, -1)[:, : target.shape[1]]
            if not averaged.all():
                np.clip(divisor, least, most, out=divisor)
            np.divide(total, divisor, out=target, casting="unsafe")  # 0 / 0 leaves a gap.
    with np.errstate(invalid="ignore"):
        for run in shares:
            out[run] /= out[run].sum(axis=0)
    return out.reshape(features, instances, steps).transpose(1, 2, 0)
