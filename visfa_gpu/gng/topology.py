"""Edges for a network with few rows to a unit, where pairs of winners would leave it in pieces."""

import numpy as np

from visfa_gpu.device import in_parallel
from visfa_gpu.device.jit import cpu_kernel
from visfa_gpu.gng.nearest import Frame, distinct_edges, squared_distances
from visfa_gpu.gng.network import components

NEIGHBOURS = 10
# A longer table has more chance gaps to cross, and can afford up to twice the neighbours.
ROWS_PER_NEIGHBOUR = 22
# A row's neighbours are looked for in this many units around its own, so the cost is linear in the rows.
UNITS_SEARCHED = 24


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
    neighbours = np.empty(
        (len(framed), np.clip(len(framed) // ROWS_PER_NEIGHBOUR, NEIGHBOURS, 2 * NEIGHBOURS)), np.intp
    )
    least = size if framed.size < 20_000 else 1
    in_parallel(lambda *share: _nearest_rows(framed, bounds, searched, neighbours, *share), size, least)

    mutual = (neighbours[neighbours] == np.arange(len(framed))[:, None, None]).any(axis=2)
    edges = distinct_edges(units[np.nonzero(mutual)[0]], units[neighbours[mutual]], size)
    counts = np.diff(bounds)
    edges = distinct_edges(
        *np.vstack([edges, _bridges(components(edges, counts), units, neighbours)]).T, size
    )
    while True:
        group = components(edges, counts)
        small = np.flatnonzero(np.bincount(group, counts) <= NEIGHBOURS)
        if group.max() == 0 or len(small) == 0:
            return edges
        joins = [_way_out(group == piece, framed, units, neighbours, centres) for piece in small]
        edges = distinct_edges(*np.vstack([edges, joins]).T, size)


def _bridges(group: np.ndarray, units: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """An edge between pieces that each hold a near neighbour of the other: a chance gap in a thin shape."""
    # Column by column, so that the first link between two pieces is to a closest neighbour.
    links = np.stack([np.tile(units, neighbours.shape[1]), units[neighbours.T].ravel()], axis=1)
    links = links[group[links[:, 0]] != group[links[:, 1]]]
    a, b = group[links].T
    keys, first = np.unique(a * len(group) + b, return_index=True)
    return links[first[(a < b)[first] & np.isin((b * len(group) + a)[first], keys)]]


def _way_out(
    inside: np.ndarray, rows: np.ndarray, units: np.ndarray, neighbours: np.ndarray, centres: np.ndarray
) -> tuple[int, int]:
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
