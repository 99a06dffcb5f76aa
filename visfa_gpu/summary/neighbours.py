"""The nearest neighbours of any number of rows among a sample."""

from dataclasses import dataclass

import numpy as np

from visfa_gpu.device import Array, in_parallel, is_host, like, namespace, scatter_add, smallest_k, to_host
from visfa_gpu.device.jit import cpu_kernel
from visfa_gpu.device.threads import one_blas_thread

# Distances worked on at once: on the CPU they should stay in cache, and on the GPU keep every core busy.
CPU_ROWS, CPU_COLUMNS = 128, 1024
GPU_CELLS = 2**26
REGIONS, CANDIDATES = 96, 1024
_RUN = 16


@dataclass(frozen=True)
class Regions:
    """A quicker search, nearly exact: a row is compared only with the sampled rows around its region."""

    sample: np.ndarray
    centres: np.ndarray
    candidates: np.ndarray  # (region, candidate): positions in the sample

    @classmethod
    def of(cls, sample: np.ndarray) -> "Regions":
        """The sample is in random order."""
        centres = sample[: REGIONS if len(sample) > CANDIDATES else 1]
        for _ in range(3):
            region = nearest(sample, centres, 1)[1][:, 0]
            sums = scatter_add(region, sample, len(centres)) + centres
            centres = (sums / (np.bincount(region, minlength=len(centres))[:, None] + 1)).astype(np.float32)
        # Near a region is near its centre, compared with the nearest centre. Outlying rows then count too.
        squares = np.sum(centres**2, axis=1)[:, None] - 2 * centres @ sample.T
        return cls(
            sample, centres, smallest_k(squares - squares.min(axis=0), min(CANDIDATES, len(sample)))[1]
        )

    def nearest(self, rows: Array, count: int) -> tuple[Array, Array]:
        xp, region = namespace(rows), to_host(nearest(rows, self.centres, 1)[1])[:, 0]
        order, sizes = np.argsort(region.astype(np.uint8), kind="stable"), np.bincount(region)
        grouped, stops, parts = xp.take(rows, like(order, rows), axis=0), np.cumsum(sizes).tolist(), []
        for number in np.flatnonzero(sizes):
            own, candidates = (
                slice(stops[number] - int(sizes[number]), stops[number]),
                self.candidates[number],
            )
            squares, found = nearest(grouped[own, :], self.sample[candidates], count)
            parts.append((squares, xp.take(like(candidates, rows), xp.reshape(found, (-1,)))))
        back = like(np.argsort(order), rows)
        squares, positions = (xp.reshape(xp.concat(part), (-1, count)) for part in zip(*parts, strict=True))
        return xp.take(squares, back, axis=0), xp.take(positions, back, axis=0)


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
        for top in range(start * CPU_ROWS, stop * CPU_ROWS, CPU_ROWS):
            part = slice(top, top + CPU_ROWS)
            for side, panel in zip(sides, panels, strict=True):
                _keep_least(left[part] @ panel, side, least[part], positions[part])

    with one_blas_thread():
        # Whole tiles, since BLAS rounds by a tile's shape and the picture must not depend on the cores.
        in_parallel(share, -(-len(left) // CPU_ROWS), least=8)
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
