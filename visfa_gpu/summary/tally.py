"""Counts and sums over the events in focus. Each function takes one block; blocks' tallies add up.

Blocks hold `weight`, `label` (class positions), optionally `selected`, and what each function names.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from visfa_gpu.blocks import Block, Source, reduce_blocks
from visfa_gpu.device import Array, bincount, like, namespace, to_host
from visfa_gpu.summary.bins import BINS, NULL
from visfa_gpu.summary.cells import absolute_sums, count_cells
from visfa_gpu.summary.codes import bin_codes
from visfa_gpu.summary.mask import HIGHEST, LOWEST, Cut, Scope, in_focus, reaching

Tally = dict[str, np.ndarray]
# The grid looks for change over time between this many stretches of the window.
STRETCHES = 8


def add(total: Tally, part: Tally) -> Tally:
    return {name: total[name] + part[name] for name in total}


def tally(function: Callable[[Block], Tally], source: Source, label: str | None = None) -> Tally:
    return reduce_blocks(function, add, source, label=label)


def _events(mask: Array, block: Block) -> tuple[Array, Array, Array]:
    """The events in the mask: their positions in the flattened block, steps and classes."""
    xp = namespace(mask)
    (events,) = xp.nonzero(xp.reshape(mask, (-1,)))
    rows = events // mask.shape[1]
    return events, events - rows * mask.shape[1], xp.take(block["label"], rows)


def _instances(events: Array, steps: int, label: Array, classes: int) -> np.ndarray:
    """How many instances of each class the rising `events`, of class `label`, belong to."""
    rows = events // steps
    if rows.shape[0] > 1:
        label = namespace(label).concat([label[:1], label[1:][rows[1:] != rows[:-1]]])
    return to_host(bincount(label, classes))


def _by_event(array: Array) -> Array:
    return namespace(array).reshape(array, (-1, array.shape[2]))


def by_feature(scope: Scope, classes: int, block: Block) -> Tally:
    """From `codes`: `count` (class, feature, bin or NULL). From `attribution`, if there: `in_focus`."""
    events, _, label = _events(in_focus(scope, block), block)
    features = np.arange(block["codes"].shape[2])
    # Two features a table halves the counting; each one's counts are then a margin of it.
    pairs = np.resize(features, (-(-len(features) // 2), 2))
    cells = to_host(count_cells(_by_event(block["codes"]), events, label, classes, pairs))
    margins = np.stack([cells.sum(axis=3), cells.sum(axis=2)], axis=1).reshape(-1, classes, BINS + 1)
    result = {"count": margins[: len(features)].swapaxes(0, 1).astype(np.int64)}
    if "attribution" in block:
        result["in_focus"] = to_host(absolute_sums(_by_event(block["attribution"]), events))
    return result


def magnitude(scope: Scope, block: Block) -> Tally:
    """`total` (feature) over all the window's steps: from the block's `total`, or else its `attribution`."""
    xp = namespace(block["label"])
    if "total" in block:
        totals = block["total"]
    else:
        window = xp.abs(block["attribution"][:, scope.first : scope.stop, :])
        totals = like(np.ones(window.shape[1], np.float32), window) @ window
    (rows,) = xp.nonzero(block["selected"] if "selected" in block else block["label"] >= 0)
    return {"total": to_host(absolute_sums(totals, rows))}


def _pair_cells(codes: Array, events: Array, group: Array, groups: int, pairs: np.ndarray) -> np.ndarray:
    """For `feature_pairs`. A feature against itself is a margin of the pair before, so it is not counted."""
    derived = pairs[:, 0] == pairs[:, 1]
    derived[0] = False
    cells = np.zeros((len(pairs), groups, BINS + 1, BINS + 1), np.int64)
    cells[~derived] = to_host(count_cells(codes, events, group, groups, pairs[~derived]))
    (own,) = np.nonzero(derived)
    np.einsum("pgbb->pgb", cells)[own] = cells[own - 1].sum(axis=3)
    return cells


def by_pair(scope: Scope, classes: int, pairs: np.ndarray, block: Block) -> Tally:
    """From `codes`: `cells` (pair, class, stretch, bin or NULL, bin or NULL), and `instances` (class)."""
    xp = namespace(block["codes"])
    mask = in_focus(scope, block)
    events, steps, label = _events(mask, block)
    stretches = (np.arange(block["codes"].shape[1]) - scope.first) * STRETCHES // (scope.stop - scope.first)
    group = label * STRETCHES + xp.take(like(stretches.astype(np.int32), steps), steps)
    cells = _pair_cells(_by_event(block["codes"]), events, group, classes * STRETCHES, pairs)
    return {
        "cells": cells.reshape(len(pairs), classes, STRETCHES, *cells.shape[2:]),
        "instances": _instances(events, mask.shape[1], label, classes),
    }


def by_step(scope: Scope, classes: int, block: Block) -> Tally:
    """`in_focus` (class, time): the number of events."""
    mask = in_focus(scope, block)
    _, steps, label = _events(mask, block)
    counts = bincount(label * mask.shape[1] + steps, classes * mask.shape[1])
    return {"in_focus": to_host(counts).reshape(classes, -1)}


def by_weight(scope: Scope, classes: int, scales: Sequence[Sequence[Cut]], block: Block) -> Tally:
    """Whatever the scope's spans: `bars` (scale, class, bar), the events between each scale's cuts; and
    `weight` and `events` (class, time), the weights' sum and number."""
    weight = block["weight"]
    xp = namespace(weight)
    mask = in_focus(Scope(((LOWEST, HIGHEST),), scope.first, scope.stop), block)
    members = xp.astype(
        block["label"] == like(np.arange(classes, dtype=np.int32), weight)[:, None], xp.float32
    )

    def class_sums(values: Array) -> np.ndarray:
        # Exact for counts: a block has fewer rows than float32 has whole numbers.
        return to_host(members @ xp.astype(values, xp.float32, copy=False)).astype(np.float64)

    bars = []
    for cuts in scales:
        reached = [class_sums(mask & reaching(cut, weight, block.start)).sum(axis=1) for cut in cuts]
        bars.append(np.stack([low - high for low, high in pairwise(reached)], axis=1))
    return {
        "bars": np.array(bars, dtype=np.int64),
        "weight": class_sums(xp.where(mask, weight, 0.0)),
        "events": class_sums(mask).astype(np.int64),
    }


def by_move(scope: Scope, classes: int, cuts: np.ndarray, block: Block) -> Tally:
    """From one `feature`: `events` (class, time, bin), and `count` (class, time, bin, next bin) of moves
    between neighbouring steps that are both in focus and measured; and `instances` (class)."""
    xp = namespace(block["feature"])
    codes = bin_codes(block["feature"][..., None], cuts[None])[..., 0]
    mask = in_focus(scope, block) & (codes != NULL)
    events, steps, label = _events(mask, block)
    flat_codes, flat_mask, width = xp.reshape(codes, (-1,)), xp.reshape(mask, (-1,)), mask.shape[1]
    node = (label * width + steps) * BINS + xp.take(flat_codes, events)
    following = xp.where(steps + 1 < width, events + 1, events)
    moves = (following > events) & xp.take(flat_mask, following)
    edge = (node * BINS + xp.take(flat_codes, following))[moves]
    nodes = classes * width * BINS
    return {
        "events": to_host(bincount(node, nodes)).reshape(classes, width, BINS),
        "count": to_host(bincount(edge, nodes * BINS)).reshape(classes, width, BINS, BINS),
        "instances": _instances(events, mask.shape[1], label, classes),
    }
