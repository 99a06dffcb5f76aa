"""Rows that stay in memory, or on the GPU, from one pass to the next."""

import threading
from typing import Any, ClassVar
from weakref import WeakSet

import numpy as np

from visfa_gpu.blocks.source import Rows, read_rows
from visfa_gpu.device import Array, Device, cuda, namespace, to_device


class Kept:
    """Rows that stay on the device once they are read or, if it `takes_rows`, once they are `put`."""

    _on_gpu: ClassVar[WeakSet["Kept"]] = WeakSet()

    def __init__(self, rows: Rows, device: Device, takes_rows: bool = False) -> None:
        self.rows, self.device = rows, device
        self._blocks: dict[tuple[int, int], Array] | None = {}
        self._whole: Array | None = None
        self._was_put = np.zeros(rows.shape[0], bool) if takes_rows else None
        self._lock = threading.Lock()
        if device == "cuda":
            self._on_gpu.add(self)

    @classmethod
    def vacate_gpu(cls) -> None:
        """Give up what is kept on the GPU. Those rows stream from now on."""
        for kept in list(cls._on_gpu):
            with kept._lock:
                kept._blocks = kept._whole = kept._was_put = None
        cuda.release_pools()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.rows.shape

    def put(self, start: int, part: Array) -> None:
        """Keep rows that a stage has in hand, which spares the next stage their trip from the store."""
        with self._lock:
            if self._was_put is None:
                return
            part, stop = to_device(part, self.device), start + part.shape[0]
            if self._whole is None:
                self._whole = namespace(part).empty(self.shape, dtype=part.dtype, device=part.device)
                self._blocks = {}
            self._whole[start:stop, ...] = part
            self._was_put[start:stop] = True

    def read(self, start: int, stop: int) -> Array:
        whole, was_put = self._whole, self._was_put
        if whole is not None and was_put is not None and was_put[start:stop].all():
            return whole[start:stop, ...]
        blocks = {} if self._blocks is None else self._blocks
        if (start, stop) not in blocks:
            blocks[start, stop] = read_rows(self.rows, start, stop, self.device)
        return blocks[start, stop]

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process reads the rows for itself."""
        return Kept, (self.rows, self.device)
