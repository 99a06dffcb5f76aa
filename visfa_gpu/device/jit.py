"""Compiling CPU kernels. Apart from the rest of the folder because Numba is slow to import."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])


def cpu_kernel(function: F) -> F:
    """Compile on first use, keep the result on disk, and release the GIL.

    Sums may be reordered so that loops vectorise; NaN and infinity keep their meaning.
    """
    options: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
    compiled: Any = numba.njit(cache=True, nogil=True, **options)(function)
    return compiled
