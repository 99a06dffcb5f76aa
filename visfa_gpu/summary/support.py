"""How many instances each cell of the grid rests on. One instance can give a cell many events."""

import numpy as np

from visfa_gpu.blocks import Block
from visfa_gpu.device import bincount, namespace, to_host
from visfa_gpu.summary.bins import BINS
from visfa_gpu.summary.cells import SIDE
from visfa_gpu.summary.mask import Scope, in_focus
from visfa_gpu.summary.tally import Tally

CELLS = SIDE * SIDE


def instances_by_cell(scope: Scope, classes: int, features: np.ndarray, block: Block) -> Tally:
    """From `codes`: `instances` (class, feature, other, bin, other bin) with an event in focus there."""
    xp = namespace(block["codes"])
    mask = in_focus(scope, block)
    rows = xp.astype(xp.nonzero(mask)[0], xp.int32)
    codes = [xp.astype(block["codes"][:, :, int(feature)][mask], xp.int32) for feature in features]
    counts = np.zeros((classes, len(features), len(features), BINS, BINS), dtype=np.int64)
    for first, second in zip(*np.tril_indices(len(features) if rows.size else 0), strict=True):
        visits = xp.sort(rows * CELLS + codes[first] * SIDE + codes[second], stable=False)
        distinct = xp.concat([visits[:1], visits[1:][visits[1:] != visits[:-1]]])
        cells = xp.take(block["label"], distinct // CELLS) * CELLS + distinct % CELLS
        table = to_host(bincount(cells, classes * CELLS)).reshape(classes, SIDE, SIDE)[:, :BINS, :BINS]
        counts[:, first, second], counts[:, second, first] = table, table.swapaxes(1, 2)
    return {"instances": counts}
