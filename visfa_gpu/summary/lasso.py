"""Which points lie inside a polygon."""

import numpy as np

from visfa_gpu.device import in_parallel
from visfa_gpu.device.jit import cpu_kernel


@cpu_kernel
def _cross_edges(x: np.ndarray, y: np.ndarray, corners: np.ndarray, odd: np.ndarray) -> None:
    # A point is inside if a ray from it crosses the outline an odd number of times.
    for start in range(0, len(x), 2048):
        xs, ys, flips = x[start : start + 2048], y[start : start + 2048], odd[start : start + 2048]
        for corner in range(len(corners)):
            x0, y0 = corners[corner - 1, 0], corners[corner - 1, 1]
            x1, y1 = corners[corner, 0], corners[corner, 1]
            slope = (x1 - x0) / (y1 - y0)
            for point in range(len(xs)):
                spans = (y0 > ys[point]) != (y1 > ys[point])
                flips[point] ^= spans & (xs[point] < x0 + (ys[point] - y0) * slope)


def inside(points: np.ndarray, polygon: np.ndarray) -> np.ndarray:
    x, y = (np.ascontiguousarray(points[:, axis], dtype=np.float64) for axis in range(2))
    odd = np.zeros(len(points), dtype=bool)
    in_parallel(lambda a, b: _cross_edges(x[a:b], y[a:b], polygon, odd[a:b]), len(odd), least=50_000)
    return odd
