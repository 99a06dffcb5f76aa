"""Fritzke's growing neural gas, one signal at a time, with removal of units of low utility."""

import numpy as np

from visfa_gpu.device.jit import cpu_kernel
from visfa_gpu.gng.nearest import require_finite
from visfa_gpu.gng.network import Network, Settings
from visfa_gpu.gng.search import read_only

# The rows of `record`. Ids are whole numbers, which float64 holds exactly.
ERROR, UTILITY, WINS, ID = range(4)
# A share of the rows is estimated from about this many signals a unit.
SIGNALS_REMEMBERED = 30


@cpu_kernel
def _before(a: float, b: float, record: np.ndarray, unit_a: int, unit_b: int) -> bool:
    """a < b, and in a tie the older unit first: where units sit in memory then changes nothing."""
    return a < b or (a == b and record[ID, unit_a] < record[ID, unit_b])


@cpu_kernel
def _remove(unit: int, units: int, columns: np.ndarray, record: np.ndarray, links: np.ndarray) -> None:
    """The last unit takes the place of the one removed."""
    last = units - 1
    for f in range(len(columns)):
        columns[f, unit] = columns[f, last]
    for row in range(len(record)):
        record[row, unit] = record[row, last]
    for other in range(units):
        links[unit, other] = links[other, unit] = 0
    for other in range(last):
        link = links[last, other]
        links[last, other] = links[other, last] = 0
        links[unit, other] = links[other, unit] = link


@cpu_kernel
def _remove_lone(units: int, columns: np.ndarray, record: np.ndarray, links: np.ndarray) -> int:
    for unit in range(units - 1, -1, -1):
        degree = 0
        for other in range(units):
            degree += links[unit, other] > 0
        if degree == 0 and units > 2:
            _remove(unit, units, columns, record, links)
            units -= 1
    return units


@cpu_kernel
def _learn(
    signals: np.ndarray,
    columns: np.ndarray,  # (features, room): the prototypes
    record: np.ndarray,  # (4, room)
    links: np.ndarray,  # (room, room): 0 for no edge, else 1 + its age
    state: tuple[int, int, int],
    limits: tuple[int, int, int],
    rates: tuple[float, float, float, float, float, float],
) -> tuple[int, int, float]:
    units, next_id, seen = state
    most, insert_every, max_age = limits
    winner_step, neighbour_step, split_decay, error_decay, utility_ratio, scale = rates
    features = len(columns)
    squares = np.empty(columns.shape[1])
    total = 0.0
    for s in range(len(signals)):
        for u in range(units):
            squares[u] = 0.0
        for f in range(features):
            value = signals[s, f]
            for u in range(units):
                squares[u] += (value - columns[f, u]) ** 2
        first, second, best, following = 0, 1, np.inf, np.inf
        for u in range(units):
            if squares[u] > following:
                continue
            if _before(squares[u], best, record, u, first):
                first, second, best, following = u, first, squares[u], best
            elif _before(squares[u], following, record, u, second):
                second, following = u, squares[u]
        total += best * scale
        record[ERROR, first] += best * scale
        record[UTILITY, first] += (following - best) * scale
        record[WINS, first] += 1

        for f in range(features):
            columns[f, first] += winner_step * (signals[s, f] - columns[f, first])
        lost = False
        for u in range(units):
            if links[first, u] > 0:
                for f in range(features):
                    columns[f, u] += neighbour_step * (signals[s, f] - columns[f, u])
                expired = links[first, u] > max_age and u != second
                links[first, u] = links[u, first] = 0 if expired else links[first, u] + 1
                lost |= expired
        links[first, second] = links[second, first] = 1
        if lost:
            units = _remove_lone(units, columns, record, links)

        seen += 1
        if seen % insert_every == 0:
            if units >= most and units > 2:
                idle, largest = 0, 0.0
                for u in range(units):
                    largest = max(largest, record[ERROR, u])
                    idle = u if _before(record[UTILITY, u], record[UTILITY, idle], record, u, idle) else idle
                if largest > utility_ratio * record[UTILITY, idle]:
                    _remove(idle, units, columns, record, links)
                    units = _remove_lone(units - 1, columns, record, links)
            worst, partner = 0, -1
            for u in range(units):
                worst = u if _before(record[ERROR, worst], record[ERROR, u], record, u, worst) else worst
            for u in range(units):
                if links[worst, u] > 0 and (
                    partner < 0 or _before(record[ERROR, partner], record[ERROR, u], record, u, partner)
                ):
                    partner = u
            if units < most and partner >= 0:
                for f in range(features):
                    columns[f, units] = (columns[f, worst] + columns[f, partner]) / 2
                links[worst, partner] = links[partner, worst] = 0
                for u in (worst, partner):
                    links[u, units] = links[units, u] = 1
                    record[ERROR, u] *= split_decay
                record[ERROR, units] = record[ERROR, worst]
                record[UTILITY, units] = (record[UTILITY, worst] + record[UTILITY, partner]) / 2
                record[WINS, units] = (record[WINS, worst] + record[WINS, partner]) / 3
                record[ID, units] = next_id
                units, next_id = units + 1, next_id + 1
        forgetting = 1 - 1 / (SIGNALS_REMEMBERED * units)
        for u in range(units):
            record[ERROR, u] *= error_decay
            record[UTILITY, u] *= error_decay
            record[WINS, u] *= forgetting
    return units, next_id, total


def learn(network: Network, signals: np.ndarray, settings: Settings, most: int) -> float:
    """Feed the signals in order, up to `most` units. Returns their mean squared distance, in the frame."""
    require_finite(signals)
    if len(network) == 1:
        network.branch(np.array([0]), signals[:1])
    units = len(network)
    room = max(units, min(most, units + 1 + len(signals) // settings.insert_every))
    columns, record = np.zeros((signals.shape[1], room)), np.zeros((4, room))
    columns[:, :units] = network.prototypes.T
    record[:, :units] = network.error, network.utility, network.wins, network.ids
    links = np.zeros((room, room), np.int32)
    a, b = network.edges.T
    links[a, b] = links[b, a] = network.ages + 1
    steps = settings.winner_step, settings.neighbour_step, settings.split_decay, settings.error_decay

    units, network.next_id, total = _learn(
        read_only(signals.astype(np.float64, copy=False)),
        columns,
        record,
        links,
        (units, network.next_id, network.signals),
        (int(most), int(settings.insert_every), int(settings.max_edge_age)),
        tuple(map(float, (*steps, settings.utility_ratio, network.frame.length**-2))),  # type: ignore[arg-type]
    )

    order = np.argsort(record[ID, :units])
    network.prototypes = np.ascontiguousarray(columns.T[order])
    network.error, network.utility, network.wins = record[:ID, order]
    network.ids = record[ID, order].astype(np.intp)
    links = links[order][:, order]
    a, b = np.nonzero(links)
    a, b = a[a < b], b[a < b]
    network.edges, network.ages = np.stack([a, b], axis=1), links[a, b].astype(np.intp) - 1
    network.signals += len(signals)
    return total / len(signals)
