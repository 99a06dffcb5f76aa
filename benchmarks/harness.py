"""Timing for the benchmarks. Each `bench_*.py` module has `rows()`, which yields a `Row` for each target."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# A frame of a 60 Hz screen, and the jitter of the browser's clock.
FRAME = 1 / 58


@dataclass(frozen=True)
class Timing:
    first: float
    best: float
    result: Any


@dataclass(frozen=True)
class Row:
    """`target` is the least ratio to the peer or, without a peer, the most seconds."""

    work: str
    ours: float
    target: float | None = None
    peer_name: str = ""
    peer: float | None = None
    first_call: float | None = None
    note: str = ""
    # Whether the target's other conditions (memory, quality) hold.
    conditions_met: bool | None = None

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return self.conditions_met if self.peer is None else None
        fast = self.ours <= self.target if self.peer is None else self.peer / self.ours >= self.target
        return fast and (self.conditions_met is None or bool(self.conditions_met))


def measure(function: Callable[[], Any], repeats: int = 3) -> Timing:
    """Time a first call, then the best of `repeats` more."""
    seconds = []
    for _ in range(repeats + 1):
        result = None
        started = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - started)
    return Timing(seconds[0], min(seconds[1:] or seconds), result)
