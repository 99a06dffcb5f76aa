"""The CPU's search for the two nearest units: a tile of signals at a time, past units that cannot win.

With many units, signals are first sorted by the nearest of a few landmark units. The triangle inequality then
rules out the units far from that landmark. The answer is the same as that of a full search.
"""

from functools import reduce
from math import isqrt
from typing import Any

import numpy as np

from visfa_gpu.device import in_parallel
from visfa_gpu.device.jit import cpu_kernel, prefetch
from visfa_gpu.device.lanes import WIDTH, load, spread, store, where_less

UNITS_AT_ONCE = 4
# Differences that repay handing work to another core.
WORK_PER_SHARE = 6_000_000
# Sorting the signals costs about as much as searching this many units.
LANDMARK_COST = 160
_NO_LANDMARKS = np.empty(0, np.intp), np.empty(0), np.empty((0, 0), np.float32)


def read_only(rows: np.ndarray) -> np.ndarray:
    """Numba compiles afresh for each layout, and for arrays that are read-only: give it only one kind."""
    view = np.ascontiguousarray(rows).view()
    view.flags.writeable = False
    return view


@cpu_kernel
def _plus_square(total: Any, gap: Any) -> Any:
    return total + gap * gap


@cpu_kernel
def _ranked(state: Any, square: Any, unit: int) -> Any:
    best, following, first, second = state
    name = spread(unit)
    second = where_less(square, best, first, where_less(square, following, name, second))
    following = where_less(square, following, where_less(square, best, best, square), following)
    return where_less(square, best, square, best), following, where_less(square, best, name, first), second


@cpu_kernel
def _shortlist(slots: np.ndarray, landmarks: Any, wanted: np.ndarray, listed: np.ndarray) -> int:
    """List the units that these signals can reach, then the padding unit. Returns how many there are."""
    nearest, reaches, gaps = landmarks
    reach = 0.0
    for place in range(len(slots)):
        landmark, reach = nearest[slots[place]], max(reach, reaches[slots[place]])
        if place == len(slots) - 1 or nearest[slots[place + 1]] != landmark:
            for unit in range(len(wanted)):
                wanted[unit] |= gaps[landmark, unit] <= reach
            reach = 0.0
    count = 0
    for unit in range(len(wanted)):
        listed[count] = unit
        count += wanted[unit]
        wanted[unit] = False
    for place in range(UNITS_AT_ONCE):
        listed[count + place] = len(wanted)
    return count


@cpu_kernel
def _search(
    rows: np.ndarray,
    picks: np.ndarray,
    order: np.ndarray,  # Places in `picks`, in the order to take them in
    origin: np.ndarray,
    scale: float,
    prototypes: np.ndarray,  # With a last one at infinity, for padding
    landmarks: Any,  # Each signal's landmark and reach, and the distances from landmarks to units
    winners: np.ndarray,
    squares: np.ndarray,
    sums: np.ndarray,
) -> None:
    count, features = sums.shape
    # A lane for each signal. Loads that straddle two cache lines are slower, so the tile starts on one.
    room = np.zeros((features + 1) * WIDTH, np.float32)
    tile = room[(64 - np.intp(room.ctypes.data) % 64) // 4 :]
    framed = np.empty((WIDTH, features), np.float32)
    found = np.empty(4 * WIDTH, np.float32)
    wanted, listed = np.zeros(count, np.bool_), np.empty(count + UNITS_AT_ONCE, np.uint32)
    for unit in range(len(listed)):
        listed[unit] = min(unit, count)
    for at in range(0, len(order), WIDTH):
        slots = order[at : at + WIDTH]
        for lane in range(len(slots)):
            row, coming = picks[slots[lane]], picks[order[min(at + WIDTH + lane, len(order) - 1)]]
            for f in range(0, min(features, 256), 16):
                prefetch(rows, coming * features + f)
            for f in range(features):
                framed[lane, f] = (rows[row, f] - origin[f]) * scale
        for f in range(features):
            for lane in range(WIDTH):
                tile[f * WIDTH + lane] = framed[lane, f]
        if len(landmarks[0]):
            count = _shortlist(slots, landmarks, wanted, listed)
        state = spread(np.inf), spread(np.inf), spread(0), spread(0)
        for place in range(0, count, UNITS_AT_ONCE):
            i, j, k, m = listed[place], listed[place + 1], listed[place + 2], listed[place + 3]
            a = b = c = d = spread(0)
            for f in range(features):
                values = load(tile, f * WIDTH)
                a = _plus_square(a, values - prototypes[i, f])
                b = _plus_square(b, values - prototypes[j, f])
                c = _plus_square(c, values - prototypes[k, f])
                d = _plus_square(d, values - prototypes[m, f])
            state = _ranked(_ranked(_ranked(_ranked(state, a, i), b, j), c, k), d, m)
        for part in range(4):
            store(found, part * WIDTH, state[part])
        for lane in range(len(slots)):
            slot, winner = slots[lane], int(found[2 * WIDTH + lane])
            winners[0, slot], winners[1, slot] = winner, int(found[3 * WIDTH + lane])
            squares[0, slot], squares[1, slot] = found[lane], found[WIDTH + lane]
            for f in range(features):
                sums[winner, f] += framed[lane, f]


@cpu_kernel
def _spread_out(prototypes: np.ndarray, chosen: np.ndarray, gaps: np.ndarray) -> None:
    """Choose landmarks, each the unit farthest from those before it, and measure from them to every unit."""
    closest = np.empty(len(prototypes), np.float32)
    farthest = 0
    for place in range(len(chosen)):
        landmark = chosen[place] = farthest
        largest = -1.0
        for unit in range(len(prototypes)):
            square = np.float32(0)
            for f in range(prototypes.shape[1]):
                square += (prototypes[unit, f] - prototypes[landmark, f]) ** 2
            gaps[place, unit] = square
            closest[unit] = min(closest[unit], square) if place else square
            if closest[unit] > largest:
                farthest, largest = unit, closest[unit]


def _landmarks(prototypes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The landmarks, their distances to every unit and to their next unit; None if they would save little."""
    chosen = np.empty(3 * isqrt(len(prototypes)) // 2, np.intp)
    gaps = np.empty((len(chosen), len(prototypes)), np.float32)
    _spread_out(prototypes, chosen, gaps)
    np.sqrt(gaps, out=gaps)
    to_next = np.partition(gaps, 1, axis=1)[:, 1]
    # Some of the units stand in for the signals.
    trial = gaps[:, :: len(prototypes) // 32]
    nearest = trial.argmin(axis=0)
    spared = gaps[nearest] > (2 * trial.min(axis=0) + to_next[nearest])[:, None]
    worthwhile = spared.mean() * len(prototypes) > LANDMARK_COST and np.isfinite(gaps.max())
    return (chosen, gaps, to_next) if worthwhile else None


def nearest_two(
    rows: np.ndarray, picks: np.ndarray, origin: np.ndarray, scale: float, prototypes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Winners, squares and sums, as in a `Tally`, for the signals `(rows[picks] - origin) * scale`."""
    units, features = prototypes.shape
    padded = np.full((units + 1, features), np.inf, np.float32)
    padded[:units] = prototypes
    rows, order, landmarks = read_only(rows), np.arange(len(picks)), _NO_LANDMARKS
    if units > LANDMARK_COST and len(picks) >= 4 * units and (found := _landmarks(padded[:units])):
        chosen, gaps, to_next = found
        (nearest, _), (squares, _), _ = nearest_two(rows, picks, origin, scale, padded[chosen])
        # A signal at r from its landmark has two units within r + to_next. The margin covers rounding.
        landmarks = nearest, 1.001 * (2 * np.sqrt(squares) + to_next[nearest]), gaps
        order = np.argsort(nearest.astype(np.uint8), kind="stable")
    winners, squares = np.empty((2, len(picks)), np.intp), np.empty((2, len(picks)))

    def share(start: int, stop: int) -> np.ndarray:
        sums = np.zeros(prototypes.shape)
        _search(rows, picks, order[start:stop], origin, scale, padded, landmarks, winners, squares, sums)
        return sums

    least = max(WIDTH, WORK_PER_SHARE // ((units + 32) * features))
    return winners, squares, reduce(np.add, in_parallel(share, len(picks), least))
