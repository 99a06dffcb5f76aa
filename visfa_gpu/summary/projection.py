"""Two coordinates for each instance."""

import numpy as np

from visfa_gpu.blocks import Source, map_blocks, take_rows
from visfa_gpu.device import to_host


def project(source: Source, name: str, method: str = "tsne", seed: int = 0) -> np.ndarray:
    """Float32 (instances, 2) coordinates of the rows of the array `name`."""
    source = source.only(name)
    picked = np.sort(np.random.default_rng(seed).permutation(len(source))[:2000])
    sample = to_host(take_rows(source, picked)[name]).reshape(len(picked), -1)
    centre = np.ma.masked_invalid(sample).mean(0).filled(0)
    sample = np.nan_to_num(sample - centre)
    axes = np.zeros((sample.shape[1], 2))
    found = np.linalg.svd(sample, full_matrices=False)[2][:2].T
    axes[:, : found.shape[1]] = found
    parts = map_blocks(lambda b: np.nan_to_num(to_host(b[name]).reshape(len(b), -1) - centre) @ axes, source)
    return np.concatenate(list(parts)).astype(np.float32)
