"""Which events of a block are in focus."""

from dataclasses import dataclass

import numpy as np

from visfa_gpu.blocks import Block
from visfa_gpu.device import Array, like, namespace

# 2**32 over the golden ratio: its multiples spread evenly over 0 .. 2**32 in any run of them.
_GOLDEN = 0x9E3779B9


@dataclass(frozen=True)
class Cut:
    """A threshold on weights. Of the events with exactly this weight, the share `tied_below` is below it."""

    weight: float
    tied_below: float = 0.0


LOWEST, HIGHEST = Cut(-np.inf), Cut(np.inf)


@dataclass(frozen=True)
class Scope:
    """The weight spans, each from one cut up to another, and the steps `first` up to `stop`."""

    spans: tuple[tuple[Cut, Cut], ...]
    first: int
    stop: int


def reaching(cut: Cut, weight: Array, start: int) -> Array:
    """True for the events at or above the cut, in the block of weights that begins at row `start`."""
    xp = namespace(weight)
    if cut.tied_below == 0:
        return weight >= cut.weight
    event = xp.reshape(xp.arange(weight.size, dtype=xp.uint32, device=weight.device), weight.shape)
    lot = (event + start * weight.shape[1] % 2**32) * _GOLDEN
    return (weight > cut.weight) | ((weight == cut.weight) & (lot >= int(cut.tied_below * 2**32)))


def in_focus(scope: Scope, block: Block) -> Array:
    """(instance, time) booleans, from the block's `weight` (NaN in padding) and, if it has it, `selected`."""
    weight = block["weight"]
    xp = namespace(weight)
    mask = xp.zeros(weight.shape, dtype=xp.bool, device=weight.device)
    for low, high in scope.spans:
        above = reaching(low, weight, block.start)
        mask |= above if high == HIGHEST else above & ~reaching(high, weight, block.start)
    if "selected" in block:
        mask &= block["selected"][:, None]
    if scope.stop - scope.first < weight.shape[1]:
        steps = np.arange(weight.shape[1])
        mask &= like((steps >= scope.first) & (steps < scope.stop), weight)
    return mask
