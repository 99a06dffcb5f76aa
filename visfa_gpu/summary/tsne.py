"""t-SNE (van der Maaten and Hinton, 2008) of a sample, and the placing of other rows in its picture.

The repulsion is Barnes and Hut's with a single level: points are packed into tiles, and a far tile pushes
as one mass. Every loop then runs in vector instructions, which is several times as quick as a tree.
"""

import math
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from visfa_gpu.blocks import progress_bar
from visfa_gpu.device import Array, Device, choose, cuml, in_parallel, like, namespace
from visfa_gpu.device.jit import cpu_kernel
from visfa_gpu.summary.neighbours import Regions, nearest

PERPLEXITY = 30
# Steps, and the factor on the attraction. A strong attraction first lets clusters pass through each other.
PHASES = ((125, 12.0), (375, 1.0))
MOMENTUM = 0.8
LONGEST_MOVE = 5.0
TILE = 32
STEPS_BETWEEN_PACKINGS = 5
# Two tiles are far apart when their centres are this many times the sum of their radii apart.
FAR = 1.5
PLACING_NEIGHBOURS = 6
PLACING_STEPS = 3
# With fewer rows there is no neighbourhood to keep, and the principal components are the picture.
FEWEST_ROWS = 10


def embed(sample: np.ndarray, seed: int, device: Device) -> np.ndarray:
    """Float32 (row, 2) for distinct rows of principal components, the strongest first."""
    count = len(sample)
    if count < FEWEST_ROWS:
        return sample[:, :2]
    perplexity = min(PERPLEXITY, (count - 1) / 3)
    if choose("cuml", device) == "cuda":
        return cuml.tsne(sample, perplexity, seed)
    affinity = _affinities(sample, perplexity)
    links = affinity.indptr.astype(np.uint32), affinity.indices.astype(np.uint32), affinity.data
    start = sample[:, :2].T / sample[:, 0].std() + np.random.default_rng(seed).normal(0, 0.01, (2, count))
    points = np.ascontiguousarray(1e-4 * start, np.float32)
    pull, push, closeness = np.empty_like(points), np.empty_like(points), np.empty(count)
    with progress_bar("Laying out", sum(steps for steps, _ in PHASES), "steps") as advance:
        for steps, exaggeration in PHASES:
            move, gain = np.zeros_like(points), np.ones_like(points)
            for step in range(steps):
                if step % STEPS_BETWEEN_PACKINGS == 0:
                    order = _packing(points)
                forces = partial(_forces, points, order, *links, pull, push, closeness)
                in_parallel(forces, -(-count // TILE), least=64)
                gradient = exaggeration * pull - push / float(closeness.sum() - count)
                gain = np.where(gradient * move < 0, gain + 0.2, np.maximum(0.8 * gain, 0.01))
                move = MOMENTUM * move - count / exaggeration * gain * gradient
                move /= np.maximum(1, np.hypot(*move) / LONGEST_MOVE)
                points += move
                advance(1)
    return (points - points.mean(axis=1, keepdims=True)).T.copy()


def place(rows: Array, regions: Regions, picture: np.ndarray) -> Array:
    """Put each row among the points of its nearest sampled rows.

    Their mean may fall in the gap between two clusters. So a row starts at its nearest one, and is drawn
    by the others as t-SNE would draw it, hardly at all by those that lie far off.
    """
    xp = namespace(rows)
    squares, positions = regions.nearest(rows, min(PLACING_NEIGHBOURS, len(picture)))
    squares, flat = squares.T, xp.reshape(positions.T, (-1,))
    around = xp.reshape(xp.take(like(picture.T.copy(), rows), flat, axis=1), (2, *squares.shape))
    weight = ((squares[:1, :] + 1e-12) / (squares + 1e-12)) ** 2
    point = around[:, :1, :]
    for _ in range(PLACING_STEPS):
        drawn = weight / (1 + xp.sum((around - point) ** 2, axis=0))
        point = xp.sum(around * drawn, axis=1, keepdims=True) / xp.sum(drawn, axis=0)
    return point[:, 0, :].T


def _affinities(sample: np.ndarray, perplexity: float) -> csr_array:
    """Symmetric, summing to 1: each row's Gaussian over its neighbours, as wide as the perplexity says."""
    count = len(sample)
    squares, positions = (part[:, 1:] for part in nearest(sample, sample, int(3 * perplexity) + 1))
    squares = squares - squares[:, :1]
    squares /= squares[:, int(perplexity), None] + np.float32(1e-12)
    log_sharpness = np.zeros((count, 1), np.float32)
    for halving in range(14):
        exponent = np.minimum(squares * np.exp(log_sharpness), 50)
        weight = np.exp(-exponent)
        total = weight.sum(axis=1, keepdims=True)
        entropy = np.log(total) + np.sum(weight * exponent, axis=1, keepdims=True) / total
        log_sharpness += np.where(entropy > np.log(perplexity), 4, -4) / 2**halving
    starts = np.arange(count + 1) * positions.shape[1]
    one_way = csr_array(((weight / (2 * count * total)).ravel(), positions.ravel(), starts), (count, count))
    return one_way + one_way.T


def _packing(points: np.ndarray) -> np.ndarray:
    """An order in which each run of `TILE` points lies close together: strips across, then up each strip."""
    order = np.argsort(points[0])
    strip = TILE * math.ceil(math.sqrt(len(order) / TILE))
    strips = np.split(order, range(strip, len(order), strip))
    return np.concatenate([part[np.argsort(points[1, part])] for part in strips]).astype(np.uint32)


@cpu_kernel
def _forces(
    points: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    linked: np.ndarray,
    affinity: np.ndarray,
    pull: np.ndarray,
    push: np.ndarray,
    closeness: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """For some tiles' points: their neighbours' pull, all points' push, and the sum that normalises it."""
    x, y, zero, one = points[0], points[1], np.float32(0), np.float32(1)
    tiles = np.empty((-(-len(x) // TILE), 4), np.float32)
    for tile in range(len(tiles)):
        members = order[tile * TILE : (tile + 1) * TILE]
        mean_x = mean_y = widest = zero
        for i in members:
            mean_x, mean_y = mean_x + x[i], mean_y + y[i]
        size = np.float32(len(members))
        mean_x, mean_y = mean_x / size, mean_y / size
        for i in members:
            widest = max(widest, (x[i] - mean_x) ** 2 + (y[i] - mean_y) ** 2)
        tiles[tile, 0], tiles[tile, 1], tiles[tile, 2], tiles[tile, 3] = mean_x, mean_y, np.sqrt(widest), size

    masses = np.empty((3, len(x)), np.float32)
    at_x, at_y, mass = masses[0], masses[1], masses[2]
    for tile in range(start, stop):
        used = 0
        for other in range(len(tiles)):
            # The force is smooth within a distance of 1, so tiles much smaller than that are always far.
            apart = 0.1 + (tiles[tile, 0] - tiles[other, 0]) ** 2 + (tiles[tile, 1] - tiles[other, 1]) ** 2
            if apart > (FAR * (tiles[tile, 2] + tiles[other, 2])) ** 2:
                at_x[used], at_y[used], mass[used] = tiles[other, 0], tiles[other, 1], tiles[other, 3]
                used += 1
                continue
            for i in order[other * TILE : (other + 1) * TILE]:
                at_x[used], at_y[used], mass[used] = x[i], y[i], one
                used += 1
        for i in order[tile * TILE : (tile + 1) * TILE]:
            own_x, own_y = x[i], y[i]
            sum_x = sum_y = total = zero
            for j in range(used):
                dx, dy = own_x - at_x[j], own_y - at_y[j]
                near = one / (one + dx * dx + dy * dy)
                total += mass[j] * near
                sum_x += mass[j] * near * near * dx
                sum_y += mass[j] * near * near * dy
            push[0, i], push[1, i], closeness[i] = sum_x, sum_y, total
            others, strengths = linked[starts[i] : starts[i + 1]], affinity[starts[i] : starts[i + 1]]
            sum_x = sum_y = zero
            for j in range(len(others)):
                dx, dy = own_x - x[others[j]], own_y - y[others[j]]
                near = strengths[j] / (one + dx * dx + dy * dy)
                sum_x += near * dx
                sum_y += near * dy
            pull[0, i], pull[1, i] = sum_x, sum_y
