"""Giving every row its cluster, a block at a time, on the device where the rows are."""

from dataclasses import dataclass

import numpy as np

from visfa_gpu.cluster.scaling import Scaling
from visfa_gpu.device import Array, in_parallel, is_host, like, namespace, to_host

# Cells in a block: on the CPU it should stay in cache, and on the GPU keep every core busy.
CPU_CELLS, GPU_CELLS = 2**17, 2**24


@dataclass(frozen=True)
class Clusters:
    """Gaussians over the scaled values. They share the covariance loadings @ loadings.T + diag(noise)."""

    means: np.ndarray  # (cluster, step)
    loadings: np.ndarray  # (step, rank)
    noise: np.ndarray  # (step,)
    log_shares: np.ndarray  # (cluster,)
    timing: np.ndarray  # (cluster, step): the log-odds that a value at this step adds

    def place(self, values: Array, mask: Array) -> tuple[Array, Array]:
        """Each row's likeliest cluster, and its misfit there in standard errors."""
        xp, steps, rank = namespace(values), self.means.shape[1], self.loadings.shape[1]
        weighted = self.loadings.T / self.noise

        def summed(weights: np.ndarray, cells: Array) -> Array:
            """Weighted sums over each row's steps, with the rows last."""
            flat = like(weights.reshape(-1, steps).astype(np.float32), cells) @ cells.T
            return xp.reshape(flat, (*weights.shape[:-1], cells.shape[0]))

        squares = summed(1 / self.noise[None], values * values) + summed(self.means**2 / self.noise, mask)
        squares -= summed(2 * self.means / self.noise, values)
        pull = summed(weighted[:, None], values) - summed(weighted[:, None] * self.means, mask)
        precision = summed(weighted[:, None] * self.loadings.T, mask)
        # Take out what each factor explains, by elimination in every row at once.
        for left in range(rank - 1, -1, -1):
            pivot = 1 + xp.abs(precision[left, left, :])
            squares -= pull[left, ...] ** 2 / pivot
            column = precision[:left, left : left + 1, :] / pivot
            pull = pull[:left, ...] - column * pull[left, ...]
            precision = precision[:left, :left, :] - column * precision[left, :left, :]
        odds = summed(self.timing, mask) + like(self.log_shares[:, None].astype(np.float32), mask)
        labels = xp.argmax(odds - squares / 2, axis=0)
        own = xp.take_along_axis(squares, labels[None, :], axis=0)[0, :]
        # Wilson and Hilferty's cube root makes rows with few values and with many comparable.
        present = xp.clip(summed(np.ones((1, steps)), mask)[0, :], 1.0, None)
        variance = 2 / (9 * present)
        return labels, ((xp.clip(own / present, 0.0, None)) ** (1 / 3) - 1 + variance) / xp.sqrt(variance)


def assign(rows: Array, scaling: Scaling, clusters: Clusters) -> tuple[np.ndarray, np.ndarray]:
    count, steps = rows.shape
    labels, misfit = np.empty(count, np.int64), np.empty(count, np.float32)
    size = max(256, (CPU_CELLS if is_host(rows) else GPU_CELLS) // max(steps, 48))

    def share(start: int, stop: int) -> None:
        for first in range(start, stop, size):
            part = slice(first, min(stop, first + size))
            labels[part], misfit[part] = map(to_host, clusters.place(*scaling(rows[part, :])))

    in_parallel(share, count, least=4 * size if is_host(rows) else count)
    return labels, misfit
