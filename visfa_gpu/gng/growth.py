"""A fit, a round at a time, so that it can be watched and steered."""

from typing import Any

import numpy as np

from visfa_gpu.device import Device, to_host
from visfa_gpu.gng import batch, online
from visfa_gpu.gng.nearest import tally
from visfa_gpu.gng.network import Network, Settings
from visfa_gpu.gng.rows import Census, Rows
from visfa_gpu.gng.topology import neighbour_edges, supported_edges

# With more units than this allows, a network describes single rows, not the table.
LEAST_ROWS_PER_UNIT = 3
# From here on, pairs of winners are enough to hold a group together.
WELL_SAMPLED = 30
# With this many features, chance alone keeps a row far from every other.
WIDE = 100
SIGNALS_PER_UNIT = 32
LEAST_SIGNALS = 512
# The error has levelled off after this many checks without a gain.
PATIENCE = 3
MOST_CENTRINGS = 8
SEED_ROWS = 33


def pick_algorithm(settings: Settings, rows: int, features: int) -> str:
    """The online algorithm's cost grows with the square of the units, so "auto" keeps it for small work."""
    if settings.algorithm != "auto":
        return settings.algorithm
    units = unit_limit(settings, rows)
    return "online" if rows <= 2_000 and units * units * features <= 400_000 else "batch"


def unit_limit(settings: Settings, rows: int) -> int:
    return int(min(settings.max_units, max(2, rows // LEAST_ROWS_PER_UNIT)))


class Growth:
    """Call `advance` until `levelled`, then `settle`."""

    def __init__(self, table: Any, settings: Settings, device: Device, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self.rows = Rows(table, device, self._random)
        picks = self._random.choice(self.rows.pooled, min(SEED_ROWS, self.rows.pooled), replace=False)
        self.network = Network.seeded(batch.rows_on_host(self.rows.pool, picks))
        # (signals so far, mean squared distance from a signal to its unit), for each round
        self.curve: list[tuple[int, float]] = []
        self.algorithm = pick_algorithm(settings, self.rows.count, self.rows.features)
        self._order = np.empty(0, np.intp)
        self.steer(settings)

    def steer(self, settings: Settings) -> None:
        """Go on with other settings. The error has to level off anew."""
        self.settings = settings
        self.limit = unit_limit(settings, self.rows.count)
        self.network.shrink(self.limit)
        algorithm = pick_algorithm(settings, self.rows.count, self.rows.features)
        self.network = self.network.copy(forget=True) if algorithm != self.algorithm else self.network
        self.algorithm = algorithm
        self._best, self._stalled, self._largest = np.inf, 0, 0
        self._checked, self._pending = self.network.signals, 0.0

    @property
    def levelled(self) -> bool:
        return self._stalled >= PATIENCE

    def _draw(self, count: int) -> np.ndarray:
        """Every row comes once before any comes again, in an order that depends only on the seed."""
        while len(self._order) < count:
            passes = -(-count // self.rows.pooled)
            fresh = [self._random.permutation(self.rows.pooled) for _ in range(passes)]
            self._order = np.concatenate([self._order, *fresh])
        picks, self._order = self._order[:count], self._order[count:]
        return picks

    def advance(self, most_new: int | None = None) -> None:
        """One round. `most_new` holds back the online algorithm, for watching; its result is the same."""
        network, settings = self.network, self.settings
        if self.algorithm == "online":
            period = max(LEAST_SIGNALS * 2, 10 * settings.insert_every, 10 * self.limit)
            signals = self._checked + period - network.signals
            signals = min(signals, max(1, 2**22 // self.rows.features))
            signals = signals if most_new is None else min(signals, most_new * settings.insert_every)
            drawn = batch.rows_on_host(self.rows.pool, self._draw(signals))
            error = online.learn(network, drawn, settings, self.limit)
        else:
            signals = period = self._batch_size()
            picks = np.arange(signals) if signals == self.rows.pooled else np.sort(self._draw(signals))
            error = batch.learn(network, self.rows.pool, picks, settings, self.limit, self._stalled < 2)
        self.curve.append((network.signals, error * network.frame.length**2))
        self._pending += error * signals
        if network.signals - self._checked >= max(period, settings.insert_every):
            self._check(self._pending / (network.signals - self._checked))
            self._checked, self._pending = network.signals, 0.0

    def _batch_size(self) -> int:
        return min(self.rows.pooled, max(LEAST_SIGNALS, SIGNALS_PER_UNIT * len(self.network)))

    def _check(self, error: float) -> None:
        if len(self.network) > self._largest:
            self._largest, self._best, self._stalled = len(self.network), np.inf, 0
        elif error < self._best * (1 - self.settings.tol):
            self._best, self._stalled = error, 0
        else:
            self._stalled += 1

    def census(self) -> Census:
        return self.rows.census(self.network.prototypes, self.network.frame)

    def settle(self) -> Census:
        """Centre the units on their rows, drop those that have none, and draw the edges afresh."""
        network = self.network
        sparse = self.rows.count < WELL_SAMPLED * len(network)
        for _ in range(MOST_CENTRINGS if sparse and self.rows.features >= WIDE else 0):
            if not batch.release_trapped(network, self.rows.pool):
                break
        census = self.census()
        for _ in range(MOST_CENTRINGS):
            gain = census.counts @ np.square(census.offsets / network.frame.length).sum(axis=1)
            if gain <= 2 * self.settings.tol * census.errors.sum():
                break
            network.prototypes = network.prototypes + census.offsets
            network.keep(census.counts > 0)
            census = self.census()
        if not census.counts.all():
            network.keep(census.counts > 0)
            census = self.census()

        if len(network) > 1 and self.rows.count < WELL_SAMPLED * len(network):
            pool = to_host(self.rows.pool)
            units = census.units
            if self.rows.pooled < self.rows.count:
                units = tally(self.rows.pool, network.prototypes, network.frame).winners[0]
            network.edges = neighbour_edges(pool, units, network.prototypes, network.frame)
        else:
            network.edges = supported_edges(census.pairs, census.support, census.counts)
        network.ages = np.zeros(len(network.edges), np.intp)
        return census
