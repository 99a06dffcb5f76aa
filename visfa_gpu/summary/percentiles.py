"""Exact percentiles of the event weights, without holding or sorting them all.

A random sample brackets each percentile; one pass then counts what lies below the bracket and sorts only
what lies inside.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from visfa_gpu.blocks import Block, Source, map_blocks
from visfa_gpu.device import like, namespace, to_host
from visfa_gpu.summary.mask import HIGHEST, LOWEST, Cut

SAMPLE_EVENTS = 2**19


@dataclass(frozen=True)
class Spread:
    """The number of events, their least and greatest weight, and a sorted sample of the weights."""

    events: int
    least: float
    greatest: float
    sample: np.ndarray


def _draw(share: float, block: Block) -> Spread:
    xp = namespace(block["weight"])
    weight = xp.reshape(block["weight"], (-1,))
    used = ~xp.isnan(weight)
    drawn = weight
    if share < 1:
        positions = np.random.default_rng(block.start).integers(
            weight.size, size=int(share * weight.size) + 1
        )
        drawn = xp.take(weight, like(positions, weight))
    least, greatest = xp.min(xp.where(used, weight, xp.inf)), xp.max(xp.where(used, weight, 0.0))
    return Spread(
        int(xp.count_nonzero(used)), float(least), float(greatest), to_host(drawn[~xp.isnan(drawn)])
    )


def weight_spread(source: Source) -> Spread:
    share = SAMPLE_EVENTS / np.prod(source.arrays["weight"].shape, dtype=float)
    parts = list(map_blocks(partial(_draw, share), source, concurrent=True))
    least, greatest = min(part.least for part in parts), max(part.greatest for part in parts)
    sample = np.sort(
        np.concatenate([*(part.sample for part in parts), np.array([least, greatest], np.float32)])
    )
    return Spread(sum(part.events for part in parts), least, greatest, sample)


def _bracketed(
    brackets: Sequence[tuple[float, float]], block: Block
) -> list[tuple[int, np.ndarray, np.ndarray]]:
    weight = block["weight"]
    xp = namespace(weight)
    found = []
    for low, high in brackets:
        # Counted by value, so that a million ties take no more room than one.
        values, counts = xp.unique_counts(weight[(weight >= low) & (weight <= high)])
        found.append((int(xp.count_nonzero(weight < low)), to_host(values), to_host(counts)))
    return found


def percentile_cuts(source: Source, spread: Spread, shares: Sequence[float]) -> dict[float, Cut]:
    """For each share from 0 to 1, the cut that has that share of the source's events below it."""
    ranks = {share: round(share * spread.events) for share in shares}
    # However small a top share is, it keeps one event.
    ranks = {share: rank if share == 1 else min(rank, spread.events - 1) for share, rank in ranks.items()}
    cuts = {share: HIGHEST if rank else LOWEST for share, rank in ranks.items() if rank in (0, spread.events)}
    size = len(spread.sample)
    margin = 2.5 * np.sqrt(size)  # Five standard errors of the median's rank in the sample.
    while open_shares := [share for share in ranks if share not in cuts]:
        ends = np.clip(np.multiply(open_shares, size)[:, None] + [-margin, margin], 0, size - 1).astype(int)
        brackets = [(float(low), float(high)) for low, high in spread.sample[ends]]
        blocks = list(map_blocks(partial(_bracketed, brackets), source, concurrent=True))
        for share, parts in zip(open_shares, zip(*blocks, strict=True), strict=True):
            below, values, counts = zip(*parts, strict=True)
            cut = _cut_at(ranks[share] - sum(below), np.concatenate(values), np.concatenate(counts))
            if cut is not None:
                cuts[share] = cut
        margin *= 8
    return cuts


def _cut_at(rank: int, values: np.ndarray, counts: np.ndarray) -> Cut | None:
    if not 0 <= rank < counts.sum():
        return None
    order = np.argsort(values)
    weight = values[order[np.searchsorted(np.cumsum(counts[order]), rank, side="right")]]
    return Cut(float(weight), float((rank - counts[values < weight].sum()) / counts[values == weight].sum()))
