"""The exact nearest neighbours of any number of rows among a sample."""

import numpy as np

from visfa_gpu.device import Array, in_parallel, is_host, like, namespace, smallest_k
from visfa_gpu.device.jit import cpu_kernel
from visfa_gpu.device.threads import one_blas_thread

# Distances worked on at once: on the CPU they should stay in cache, and on the GPU keep every core busy.
CPU_ROWS, CPU_COLUMNS = 256, 512
GPU_CELLS = 2**26
_RUN = 32


def nearest(rows: Array, sample: np.ndarray, count: int) -> tuple[Array, Array]:
    """For each centred float32 row, the `count` least squared distances, rising, and whose they are."""
    xp, size = namespace(rows), rows.shape[0]
    # Apart from the row's own length, the squared distance is one matrix product.
    left = xp.concat([rows, xp.ones_like(rows[:, :1])], axis=1)
    right = np.vstack([-2 * sample.T, np.sum(sample**2, axis=1)])
    if is_host(rows):
        squares, positions = _on_cpu(left, right, count)
    else:
        right, step = like(right, rows), max(1, GPU_CELLS // len(sample))
        parts = [
            smallest_k(left[top : min(size, top + step), :] @ right, count) for top in range(0, size, step)
        ]
        squares, positions = (xp.concat(part) for part in zip(*parts, strict=True))
    return xp.clip(squares + xp.sum(rows * rows, axis=1, keepdims=True), 0.0, None), positions


def _on_cpu(left: np.ndarray, right: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    least, positions = np.full((len(left), count), np.inf, np.float32), np.zeros((len(left), count), np.int64)
    sides = range(0, right.shape[1], CPU_COLUMNS)
    panels = [np.ascontiguousarray(right[:, side : side + CPU_COLUMNS]) for side in sides]

    def share(start: int, stop: int) -> None:
        for top in range(start, stop, CPU_ROWS):
            part = slice(top, min(stop, top + CPU_ROWS))
            for side, panel in zip(sides, panels, strict=True):
                _keep_least(left[part] @ panel, side, least[part], positions[part])

    with one_blas_thread():
        in_parallel(share, len(left), CPU_ROWS)
    return least, positions


@cpu_kernel
def _keep_least(tile: np.ndarray, side: int, least: np.ndarray, positions: np.ndarray) -> None:
    """Merge a tile's columns, numbered from `side`, into each row's rising list."""
    last, width = least.shape[1] - 1, tile.shape[1]
    for i in range(len(tile)):
        bar = least[i, last]
        for start in range(0, width, _RUN):
            # Few runs hold anything below the bar, and a run of fixed length is checked in vectors.
            if start + _RUN <= width:
                hit = False
                for j in range(_RUN):
                    hit |= tile[i, np.uint64(start + j)] < bar
                if not hit:
                    continue
            for j in range(start, min(width, start + _RUN)):
                value = tile[i, np.uint64(j)]
                if value < bar:
                    slot = last
                    while slot > 0 and least[i, slot - 1] > value:
                        least[i, slot], positions[i, slot] = least[i, slot - 1], positions[i, slot - 1]
                        slot -= 1
                    least[i, slot], positions[i, slot] = value, side + j
                    bar = least[i, last]
