"""Two coordinates for each instance: fitted on a sample, then given to every block."""

import math
from collections.abc import Callable

import numpy as np

from visfa_gpu.blocks import Block, Source, map_blocks, take_rows
from visfa_gpu.device import Array, like, namespace, to_host
from visfa_gpu.device.threads import one_blas_thread
from visfa_gpu.summary.principal import Components

SAMPLE_ROWS = 10_000
COMPONENTS = 40
# The components are fitted on fewer rows where the sample would hold more values than this.
MOST_CELLS = 2**23
FEWEST_ROWS_FOR_COMPONENTS = 200


@one_blas_thread()
def project(source: Source, name: str, method: str = "tsne", seed: int = 0) -> np.ndarray:
    """Float32 (instances, 2) coordinates, by "tsne" or "pca", of the rows of the array `name`."""
    source, rng = source.only(name), np.random.default_rng(seed)
    drawn = rng.choice(len(source), min(len(source), SAMPLE_ROWS), replace=False)
    fitting = max(FEWEST_ROWS_FOR_COMPONENTS, MOST_CELLS // math.prod(source.arrays[name].shape[1:]))
    sample = to_host(take_rows(source, np.sort(drawn[:fitting]), label="Sampling")[name])
    components = Components.fit(sample, 2 if method == "pca" else COMPONENTS, rng)

    def reduce(block: Block) -> Array:
        return components(block[name])

    if method == "pca":
        return _for_all(reduce, source)

    # The first picture must not wait for Numba.
    from visfa_gpu.summary.neighbours import Regions
    from visfa_gpu.summary.tsne import embed, place

    picked = np.sort(drawn)

    def reduce_picked(block: Block) -> Array:
        rows, inside = block[name], picked[(picked >= block.start) & (picked < block.stop)] - block.start
        return components(namespace(rows).take(rows, like(inside, rows), axis=0))

    sample = components(sample) if len(sample) == len(picked) else _for_all(reduce_picked, source)
    # Equal rows would fill each other's neighbourhoods. They share one point.
    distinct, which = np.unique(sample, axis=0, return_inverse=True)
    order = rng.permutation(len(distinct))  # The search for neighbours is slowest on sorted rows.
    distinct, which = distinct[order], np.argsort(order)[which]
    picture = embed(distinct, seed, source.device)
    if len(picked) == len(source):
        return picture[which]
    regions = Regions.of(distinct)
    points = _for_all(lambda block: place(reduce(block), regions, picture), source)
    points[picked] = picture[which]
    return points


def _for_all(function: Callable[[Block], Array], source: Source) -> np.ndarray:
    parts = map_blocks(lambda block: to_host(function(block)), source, label="Projecting", concurrent=True)
    return np.concatenate(list(parts))
