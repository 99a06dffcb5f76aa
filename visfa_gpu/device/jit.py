"""Compiling CPU kernels. Apart from the rest of the folder because Numba is slow to import."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])


def cpu_kernel(function: F) -> F:
    """Compile on first use, keep the result on disk, and release the GIL.

    Sums may be reordered so that loops vectorise; NaN and infinity keep their meaning.
    """
    options: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
    compiled: Any = numba.njit(cache=True, nogil=True, **options)(function)
    return compiled


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> tuple[Any, Callable[..., None]]:
    """In a kernel: start fetching item `index` of a C-ordered array's memory. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into the outer caches, as data.
        builder.call(function, [address, *map(cgutils.int32_t, (0, 2, 1))])

    return numba.void(array, index), generate
