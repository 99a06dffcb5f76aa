"""The distance between rows with NULLs: Euclidean over the shared steps, scaled up to all steps."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numba import types
from numba.extending import intrinsic

from visfa_gpu.device import Array, Kernel, in_parallel, is_host, namespace
from visfa_gpu.device.jit import cpu_kernel
from visfa_gpu.device.threads import one_blas_thread

# Up to here the CPU keeps distances in float64, which then takes 128 MB at most.
MOST_DOUBLE_ROWS = 4000
TILE = 512
_GPU_TILE = 16
_distances = Kernel(Path(__file__).with_name("linkage.cu"), "distances")


@dataclass(frozen=True)
class Distances:
    """A symmetric matrix with an infinite diagonal, in multiples of `unit` or, if squared, of its square."""

    matrix: Array
    unit: float


def pairwise(rows: Array, squared: bool) -> Distances:
    """All distances. Two rows that share no step are as far apart as two random rows."""
    xp = namespace(rows)
    count, steps = rows.shape
    seen = rows == rows
    filled = xp.where(seen, xp.astype(rows, xp.float64), 0.0)
    # A power of two changes no digit, and this one keeps every square within float32's range.
    unit = float(np.ldexp(1.0, max(-1000, int(np.frexp(float(xp.max(xp.abs(filled))))[1]) - 30)))
    filled, mask = filled / unit, xp.astype(seen, xp.float64)
    present = xp.sum(mask, axis=0)
    means = xp.sum(filled, axis=0) / xp.clip(present, 1.0, None)
    centred = (filled - means) * mask

    variance = float(xp.sum(centred**2)) / max(1.0, float(xp.sum(xp.clip(present - 1, 0.0, None))))
    if variance == 0:  # No step has two different values, so take the variance over all steps.
        total = max(1.0, float(xp.sum(present)))
        variance = float(xp.sum(present * (means - xp.sum(filled) / total) ** 2)) / total or 2.0**56
    apart = 2 * variance * steps

    exact = xp.where(seen, filled, xp.nan)
    if is_host(rows):
        with one_blas_thread():
            return Distances(_on_cpu(np.ascontiguousarray(exact), centred, seen, apart, squared), unit)
    matrix = xp.empty((count, count), dtype=xp.float32, device=rows.device)
    tiles = -(-count // _GPU_TILE)
    _distances(tiles**2, _GPU_TILE**2, exact, count, steps, apart, int(squared), matrix)
    return Distances(matrix, unit)


def _on_cpu(
    exact: np.ndarray, centred: np.ndarray, seen: np.ndarray, apart: float, squared: bool
) -> np.ndarray:
    count, steps = exact.shape
    kind = np.float64 if count <= MOST_DOUBLE_ROWS else np.float32
    values, mask = centred.astype(kind), seen.astype(kind)
    squares = values**2
    # Over shared steps, the sum of (a - b)² is one matrix product.
    left, right = np.hstack([squares, mask, -2 * values]), np.hstack([mask, squares, values])
    if seen.all():
        norms, ones = squares.sum(axis=1, keepdims=True), mask[:, :1]
        left, right = np.hstack([norms, ones, -2 * values]), np.hstack([ones, norms, values])
    packed = np.zeros((count, -(-steps // 64) * 8), np.uint8)
    packed[:, : -(-steps // 8)] = np.packbits(seen, axis=1)
    bits = np.ascontiguousarray(packed.view(np.int64).T)
    # A product below this has lost too many digits to cancellation.
    doubtful = squares.sum(axis=1) * kind(1e-5 if kind is np.float64 else 5e-3)
    matrix = np.empty((count, count), kind)
    tiles = [(top, side) for top in range(0, count, TILE) for side in range(top, count, TILE)]

    def fill(start: int, stop: int) -> None:
        for top, side in tiles[start:stop]:
            tile = left[top : top + TILE] @ right[side : side + TILE].T
            _finish(tile, top, side, exact, bits, doubtful, kind(steps), kind(apart))
            if not squared:
                np.sqrt(tile, out=tile)
            if top == side:
                tile = np.triu(tile) + np.triu(tile, 1).T
            matrix[top : top + TILE, side : side + TILE] = tile
            matrix[side : side + TILE, top : top + TILE] = tile.T

    in_parallel(fill, len(tiles))
    np.fill_diagonal(matrix, np.inf)
    return matrix


@intrinsic
def _bits_set(context: object, word: object) -> object:
    return types.int64(types.int64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@cpu_kernel
def _finish(
    tile: np.ndarray,
    top: int,
    side: int,
    exact: np.ndarray,
    bits: np.ndarray,
    doubtful: np.ndarray,
    steps: np.floating,
    apart: np.floating,
) -> None:
    """Turn sums over shared steps into squared distances, in place."""
    width = tile.shape[1]
    shared = np.empty(width, np.int32)
    others = doubtful[side : side + width]
    for i in range(len(tile)):
        sums, own = tile[i], doubtful[top + i]
        for j in range(width):
            shared[j] = 0
        for word in range(len(bits)):
            mine, theirs = bits[word, top + i], bits[word][side : side + width]
            for j in range(width):
                shared[j] += _bits_set(mine & theirs[j])
        doubts = 0
        for j in range(width):
            doubts += (sums[j] < own + others[j]) & (shared[j] > 0)
        for j in range(width if doubts else 0):
            if sums[j] < own + others[j] and shared[j] > 0:
                first, second, total = exact[top + i], exact[side + j], 0.0
                for step in range(len(first)):
                    gap = first[step] - second[step]
                    total += gap * gap if gap == gap else 0.0
                sums[j] = total
        for j in range(width):
            sums[j] = sums[j] * steps / np.float32(shared[j]) if shared[j] > 0 else apart
