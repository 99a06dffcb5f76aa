"""Two coordinates for each instance: fitted on a sample, then given to every block."""

import math
from functools import partial

import numpy as np

from visfa_gpu.blocks import Block, Derived, Source, map_blocks, take_rows
from visfa_gpu.device import Array, to_host
from visfa_gpu.summary.principal import Components

SAMPLE_ROWS = 10_000
COMPONENTS = 40
# The components are fitted on fewer rows where the sample would hold more values than this.
MOST_CELLS = 2**23
FEWEST_ROWS_FOR_COMPONENTS = 200


def project(source: Source, name: str, method: str = "tsne", seed: int = 0) -> np.ndarray:
    """Float32 (instances, 2) coordinates, by "tsne" or "pca", of the rows of the array `name`."""
    source, rng = source.only(name), np.random.default_rng(seed)
    drawn = rng.choice(len(source), min(len(source), SAMPLE_ROWS), replace=False)
    fitting = max(FEWEST_ROWS_FOR_COMPONENTS, MOST_CELLS // math.prod(source.arrays[name].shape[1:]))
    sample = to_host(take_rows(source, np.sort(drawn[:fitting]), label="Sampling")[name])
    components = Components.fit(sample, 2 if method == "pca" else COMPONENTS, rng)
    shape = (len(source), components.axes.shape[1])
    reduced = source.plus(reduced=Derived(partial(_reduce, components, name), source, shape)).only("reduced")
    if method == "pca":
        return np.concatenate(list(map_blocks(_as_they_are, reduced, label="Projecting", concurrent=True)))

    from visfa_gpu.summary.tsne import embed  # The first picture must not wait for Numba.

    picked = np.sort(drawn)
    if len(sample) == len(picked):
        sample = components(sample)
    else:
        sample = to_host(take_rows(reduced, picked, label="Sampling")["reduced"])
    # Equal rows would fill each other's neighbourhoods. They share one point.
    distinct, which = np.unique(sample, axis=0, return_inverse=True)
    order = rng.permutation(len(distinct))  # The search for neighbours is slowest on sorted rows.
    distinct, which = distinct[order], np.argsort(order)[which]
    picture = embed(distinct, seed)
    if len(picked) == len(source):
        return picture[which]
    placed = map_blocks(partial(_place, distinct, picture), reduced, label="Projecting", concurrent=True)
    points = np.concatenate(list(placed))
    points[picked] = picture[which]
    return points


def _reduce(components: Components, name: str, block: Block) -> Array:
    return components(block[name])


def _as_they_are(block: Block) -> np.ndarray:
    return to_host(block["reduced"])


def _place(sample: np.ndarray, picture: np.ndarray, block: Block) -> np.ndarray:
    from visfa_gpu.summary.tsne import place

    return to_host(place(block["reduced"], sample, picture))
