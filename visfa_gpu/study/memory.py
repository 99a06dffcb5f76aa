"""Which of a study's arrays stay in memory, or on the GPU, between one summary and the next."""

import math
import threading
from collections.abc import Hashable
from typing import Any

from visfa_gpu.blocks import Kept
from visfa_gpu.device import Device, cuda

CPU_BYTES = 1_450_000_000
GPU_SHARE = 0.5
# Of the budget, for one array: a larger one would push out those that the same summary needs.
LARGEST_SHARE = 0.6


class Memory:
    """Keeps the most recently used arrays that fit a budget. An array too large for it streams."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._budget = CPU_BYTES if device == "cpu" else int(GPU_SHARE * cuda.free_bytes())
        self._kept: dict[Hashable, tuple[Kept, int]] = {}
        self._lock = threading.Lock()

    def keep(self, key: Hashable, rows: Any, itemsize: int = 4, takes_rows: bool = False) -> Any:
        size = math.prod(rows.shape) * itemsize
        if size > LARGEST_SHARE * self._budget:
            return rows
        with self._lock:
            known = key in self._kept
            self._kept[key] = self._kept.pop(key) if known else (Kept(rows, self._device, takes_rows), size)
            while sum(held for _, held in self._kept.values()) > self._budget:
                del self._kept[next(iter(self._kept))]
            kept = self._kept[key][0]
        # What was put while a run was being written has since moved to its place in the store.
        kept.rows = rows
        return kept

    def expect(self, key: Hashable, rows: Any) -> Kept | None:
        """Where to `put` the float32 rows that a pass has on the GPU; None without a GPU, or without room."""
        kept = self.keep(key, rows, takes_rows=True) if self._device == "cuda" else None
        return kept if isinstance(kept, Kept) else None
