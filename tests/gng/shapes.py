"""Point clouds whose pieces are known."""

import numpy as np


def _circle(random, rows):
    angle = random.uniform(0, 2 * np.pi, rows)
    return np.cos(angle), np.sin(angle)


def concentric_rings(seed, rows):
    random = np.random.default_rng(seed)
    ring = np.arange(rows) % 2
    points = np.column_stack(_circle(random, rows)) * np.where(ring, 0.5, 1.0)[:, None]
    return points + random.normal(0, 0.04, points.shape), ring


def interlocked_rings(seed, rows):
    random = np.random.default_rng(seed)
    ring = np.arange(rows) % 2
    x, y = _circle(random, rows)
    points = np.column_stack([x + ring, y * (1 - ring), y * ring])
    return points + random.normal(0, 0.05, points.shape), ring


def blob(seed, rows, features=3):
    return np.random.default_rng(seed).normal(size=(rows, features)), np.zeros(rows, int)
