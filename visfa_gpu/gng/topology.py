"""The edges of a finished network.

With many rows to a unit they are the rows' pairs of winners. With few, those would leave the graph in pieces,
so they come from the rows' nearest neighbours.
"""

from typing import Any

import numpy as np

from visfa_gpu.device import in_parallel
from visfa_gpu.device.jit import cpu_kernel
from visfa_gpu.gng.nearest import Frame, distinct_edges, pair_keys, squared_distances
from visfa_gpu.gng.network import components

# Two rows that are each among the other's this many nearest join their units.
CLOSE = 7
# Chance gaps in a thin shape are crossed with more neighbours, the more so in a longer table,
NEIGHBOURS, MOST_NEIGHBOURS, ROWS_PER_NEIGHBOUR = 10, 20, 12
# but only by this many rows from each side, so that a stray row does not tie two groups together.
WITNESSES = 3
# A row's neighbours are looked for in this many units around its own, so the cost is linear in the rows.
UNITS_SEARCHED = 24
# Pairs of winners join two pieces if they are this share of a typical unit's rows, or of a piece's own.
SHARE_OF_UNIT, SHARE_OF_PIECE = 0.1, 0.02


def supported_edges(pairs: np.ndarray, support: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The pairs of winners, but for those by which a few stray rows would tie two groups together."""
    enough = max(WITNESSES, SHARE_OF_UNIT * counts.mean())
    joined = support >= enough
    while True:
        piece = components(pairs[joined], counts)
        joined = piece[pairs[:, 0]] == piece[pairs[:, 1]]
        ends = piece[pairs[~joined]]
        places = np.unique(pair_keys(ends.T, len(counts)), return_inverse=True)[1]
        across = np.bincount(places, support[~joined])[places]
        joining = across >= enough
        if not joining.any():  # A small piece goes with the one that most of its rows reach.
            best = SHARE_OF_PIECE * np.bincount(piece, counts)
            np.maximum.at(best, ends, across[:, None])
            joining = (across[:, None] == best[ends]).any(axis=1)
        if not joining.any():
            return pairs[joined]
        joined[~joined] = joining


@cpu_kernel
def _nearest_rows(
    rows: np.ndarray,  # In order of their units
    bounds: np.ndarray,  # (units + 1,): where each unit's rows start
    searched: np.ndarray,  # (units, some): the units to look in, the nearest first
    neighbours: np.ndarray,
    start: int,
    stop: int,
) -> None:
    last = neighbours.shape[1] - 1
    squares = np.empty(last + 1, np.float32)
    for unit in range(start, stop):
        for row in range(bounds[unit], bounds[unit + 1]):
            for place in range(last + 1):
                squares[place], neighbours[row, place] = np.inf, row
            for near in searched[unit]:
                for other in range(bounds[near], bounds[near + 1]):
                    square = np.float32(0)
                    for f in range(rows.shape[1]):
                        square += (rows[row, f] - rows[other, f]) ** 2
                    if other == row or square >= squares[last]:
                        continue
                    place = last
                    while place > 0 and squares[place - 1] > square:
                        squares[place], neighbours[row, place] = (
                            squares[place - 1],
                            neighbours[row, place - 1],
                        )
                        place -= 1
                    squares[place], neighbours[row, place] = square, other


def _nearest_units(prototypes: np.ndarray) -> np.ndarray:
    most = min(UNITS_SEARCHED, len(prototypes))
    parts = []
    for start in range(0, len(prototypes), 512):
        squares = squared_distances(prototypes[start : start + 512], prototypes)
        near = np.argpartition(squares, most - 1, axis=1)[:, :most]
        parts.append(np.take_along_axis(near, np.argsort(np.take_along_axis(squares, near, 1), axis=1), 1))
    return np.concatenate(parts)


def neighbour_edges(rows: np.ndarray, units: np.ndarray, prototypes: np.ndarray, frame: Frame) -> np.ndarray:
    """Join units that hold mutual near neighbours; then attach what is too small to be a group."""
    size = len(prototypes)
    framed = np.ascontiguousarray((rows - frame.origin) / frame.length, np.float32)
    centres = (prototypes - frame.origin) / frame.length
    # Copies of a row would fill each other's lists of neighbours.
    distinct = np.unique(framed.view(f"V{4 * framed.shape[1]}"), return_index=True)[1]
    distinct = distinct[np.argsort(units[distinct], kind="stable")]
    framed, units = framed[distinct], units[distinct]
    bounds, searched = np.searchsorted(units, np.arange(size + 1)), _nearest_units(centres)
    wanted = np.clip(len(framed) // ROWS_PER_NEIGHBOUR, NEIGHBOURS, MOST_NEIGHBOURS)
    neighbours = np.empty((len(framed), wanted), np.intp)
    least = size if framed.size < 20_000 else 1
    in_parallel(lambda *share: _nearest_rows(framed, bounds, searched, neighbours, *share), size, least)

    counts = np.diff(bounds)
    edges = distinct_edges(units[_mutual(neighbours[:, :CLOSE])], size)
    bridges = _bridges(components(edges, counts), units, _mutual(neighbours))
    edges = distinct_edges(np.vstack([edges, bridges]).T, size)
    while True:
        group = components(edges, counts)
        small = np.flatnonzero(np.bincount(group, counts) <= NEIGHBOURS)
        if group.max() == 0 or len(small) == 0:
            return edges
        joins = [_way_out(group == piece, framed, units, neighbours, centres) for piece in small]
        edges = distinct_edges(np.vstack([edges, joins]).T, size)


def _mutual(neighbours: np.ndarray) -> np.ndarray:
    """(2, pairs): rows that list each other, both ways round, the closer neighbours first."""
    rows = np.arange(len(neighbours))
    listed = np.stack([(neighbours[other] == rows[:, None]).any(axis=1) for other in neighbours.T])
    return np.stack([np.nonzero(listed)[1], neighbours.T[listed]])


def _bridges(group: np.ndarray, units: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """One edge between any two pieces that enough rows of each reach across to."""
    pieces, rows = len(group), len(units)
    pairs = pairs[:, group[units[pairs[0]]] != group[units[pairs[1]]]]
    a, b = group[units[pairs]]
    keys, first = np.unique(a * pieces + b, return_index=True)
    witnesses = np.unique(np.unique((a * pieces + b) * rows + pairs[0]) // rows, return_counts=True)[1]
    vouched = witnesses >= WITNESSES
    return units[pairs[:, first[vouched & np.isin((b * pieces + a)[first], keys[vouched])]]].T


def _way_out(
    inside: np.ndarray, rows: np.ndarray, units: np.ndarray, neighbours: np.ndarray, centres: np.ndarray
) -> tuple[Any, Any]:
    """The units of the nearest two rows of which one is inside a piece and one outside."""
    own = np.flatnonzero(inside[units])
    outer = np.unique(neighbours[own])
    outer = outer[~inside[units[outer]]]
    if len(outer):
        squares = squared_distances(rows[own].astype(np.float64), rows[outer].astype(np.float64))
        a, b = np.unravel_index(squares.argmin(), squares.shape)
        return units[own[a]], units[outer[b]]
    # The piece's rows were not among those drawn from a large table.
    unit = np.flatnonzero(inside)[0]
    return unit, np.where(inside, np.inf, squared_distances(centres[[unit]], centres)[0]).argmin()
