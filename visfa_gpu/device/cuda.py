"""Every direct use of CuPy. The tests replace these few functions to play a GPU."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

NVRTC_OPTIONS = ("--std=c++17",)


@dataclass(frozen=True)
class Kernel:
    """An `extern "C" __global__` function in a `.cu` file that includes no header.

    Arrays are passed as pointers to their C-ordered data. A Python int is passed as `long long`, a
    Python float as `double`, and a NumPy scalar as its own type.
    """

    source: Path
    name: str

    def __call__(self, blocks: int, threads: int, *arguments: Any) -> None:
        if blocks > 0:
            launch(self, int(blocks), int(threads), arguments)


@cache
def _compiled(kernel: Kernel) -> Any:
    import cupy

    return cupy.RawKernel(kernel.source.read_text(), kernel.name, options=NVRTC_OPTIONS)


def launch(kernel: Kernel, blocks: int, threads: int, arguments: tuple[Any, ...]) -> None:
    import cupy

    # A kernel sees only a pointer, so a strided view goes in as a copy, and any writes are copied back.
    packed = [cupy.ascontiguousarray(a) if isinstance(a, cupy.ndarray) else a for a in arguments]
    _compiled(kernel)((blocks,), (threads,), tuple(packed))
    for given, passed in zip(arguments, packed, strict=True):
        if isinstance(given, cupy.ndarray) and not given.flags.c_contiguous:
            given[...] = passed


def upload(array: np.ndarray) -> Any:
    import cupy

    # CuPy stages the copy in pinned memory from its own pool.
    return cupy.asarray(array, order="C")


def download(array: Any) -> np.ndarray:
    return array.get()


def probe() -> str:
    """Run one small computation on the GPU, and return the card's name."""
    import cupy

    (cupy.ones((2, 2), dtype="float32") @ cupy.ones((2, 2), dtype="float32")).sum().item()
    return cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()


def free_bytes() -> int:
    import cupy

    return cupy.cuda.Device().mem_info[0] + cupy.get_default_memory_pool().free_bytes()


def is_out_of_memory(error: BaseException) -> bool:
    """CuPy and torch give their unrelated errors one name."""
    return type(error).__name__ == "OutOfMemoryError"


def release_pools() -> None:
    """CuPy and torch each hold freed memory back, where the other cannot use it."""
    if cupy := sys.modules.get("cupy"):
        with suppress(RuntimeError):  # CuPy may be installed where only torch can use the GPU.
            cupy.get_default_memory_pool().free_all_blocks()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
