"""The state behind the explorer: one table, one growing network, its clusters and the selection.

It knows nothing of pages or threads. The explorer holds a lock around every call.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from visfa_gpu.errors import VisfaError, unknown
from visfa_gpu.gng import GNG, clusters
from visfa_gpu.gng.clusters import Clustering
from visfa_gpu.gng.nearest import tally
from visfa_gpu.gng.network import components
from visfa_gpu.widgets.gng.table import Prepared

# While the network grows, sizes and classes are estimated from this many rows a unit.
SAMPLED_PER_UNIT, LEAST_SAMPLED = 10, 2_000
MOST_TRIED = 5
BY_HAND = "By hand"


@dataclass(frozen=True)
class Counted:
    """The units' rows at one moment. `units` is the unit of each row, and None for an estimate."""

    counts: np.ndarray
    classes: np.ndarray | None
    purity: np.ndarray | None
    units: np.ndarray | None
    outlying: np.ndarray


class Exploration:
    def __init__(self, table: Prepared, model: GNG) -> None:
        self.table, self.model = table, clone(model)
        self.growth = self.model.start(table.matrix)
        self.done = False
        self.selected_ids = np.empty(0, np.intp)
        self.tried: list[Clustering] = []
        self._order = np.random.default_rng(0).permutation(len(table.matrix))
        self._counted: Counted | None = None
        # How to cluster whenever the network is at rest; None is by connected pieces.
        self._recipe: Callable[[], Clustering] | None = None
        self._clustering: Clustering | None = None
        # The last clustering and its prototypes, from which units take their cluster as the network moves.
        self._anchors: tuple[Clustering, np.ndarray] | None = None

    @property
    def started(self) -> bool:
        return self.growth.network.signals > 0

    @property
    def prototypes(self) -> np.ndarray:
        return self.growth.network.prototypes

    def sample(self, size: int) -> np.ndarray:
        return self._order[:size]

    def _moved(self) -> None:
        self._counted, self._clustering, self.tried = None, None, []

    def advance(self, most_new: int | None = None) -> None:
        """One round, and the closing pass once the error has levelled off."""
        if self.done:
            return
        self.growth.advance(most_new)
        self._moved()
        if self.growth.levelled:
            self._count(self.growth.settle())
            self.done = True

    def steer(self, **arguments: Any) -> None:
        for name in arguments.keys() - vars(self.growth.settings).keys():
            raise unknown("parameter", name, vars(self.growth.settings))
        settings = replace(self.growth.settings, **arguments)
        if settings != self.growth.settings:
            self.model.set_params(**arguments)
            if self.started:
                self.growth.steer(settings)
            else:
                self.growth = self.model.start(self.table.matrix)
            self.done = False
            self._moved()

    def relabel(self, table: Prepared) -> None:
        """Take a table with the same numbers, and keep the network."""
        table.matrix, self.table, self._counted = self.table.matrix, table, None

    def _summary(self, units: np.ndarray, rows: np.ndarray | None) -> Counted:
        size, classes = len(self.prototypes), self.table.classes
        counts = np.bincount(units, minlength=size)
        major, purity = (
            classes.majority(units, size, slice(None) if rows is None else rows) if classes else (None, None)
        )
        if rows is None:
            return Counted(counts, major, purity, units, clusters.outlying(self.prototypes, counts))
        return Counted(counts * (len(self._order) / len(rows)), major, purity, None, np.zeros(size, bool))

    def _count(self, census: Any) -> None:
        self.model.adopt(self.growth, census)
        self._counted = self._summary(census.units, None)

    def counted(self, exact: bool = True) -> Counted:
        if exact and (self._counted is None or self._counted.units is None):
            self._count(self.growth.census())
        elif self._counted is None:
            rows = self.sample(max(LEAST_SAMPLED, SAMPLED_PER_UNIT * len(self.prototypes)))
            found = tally(self.table.matrix, self.prototypes, self.growth.network.frame, rows)
            self._counted = self._summary(found.winners[0], rows)
        assert self._counted is not None
        return self._counted

    def require_started(self) -> None:
        if not self.started:
            raise VisfaError("The network has not grown yet. Press Run, or call fit().")

    def units(self) -> np.ndarray:
        """The unit of every row."""
        units = self.counted().units
        assert units is not None
        return units

    def _cluster(self, method: str, k: int, eps: float | None) -> Clustering:
        prototypes, counts, device = self.prototypes, self.counted().counts, self.model.device
        k = min(k, len(prototypes))
        if method == "kmeans":
            seed = self.model.random_state
            return clusters.kmeans(prototypes, counts, k, seed if isinstance(seed, int) else 0, device)
        if method in clusters.MERGINGS:
            return clusters.merged(prototypes, counts, k, method, device)
        if method == "dbscan":
            return clusters.dbscan(prototypes, counts, eps)
        return clusters.connected(prototypes, counts, self.growth.network.edges)

    def _record(self, clustering: Clustering) -> Clustering:
        self._clustering, self._anchors = clustering, (clustering, self.prototypes.copy())
        others = [
            c for c in self.tried if (c.method, c.n_clusters) != (clustering.method, clustering.n_clusters)
        ]
        self.tried = [clustering, *others][:MOST_TRIED]
        return clustering

    def cluster(self, method: str, k: Any = 1, eps: float | None = None) -> Clustering:
        """Cluster now, and in the same way whenever the network next comes to rest."""
        self.require_started()
        recipe = partial(self._cluster, method, clusters.checked_count(k, len(self.prototypes)), eps)
        clustering = self._record(recipe())
        self._recipe = None if method == "components" else recipe
        return clustering

    def group_selection(self) -> Clustering:
        """Make the selected units a cluster. Clusters made this way before stay; other units have none."""
        self.require_started()
        if not self.selected().any():
            raise VisfaError("No unit is selected. Click some, or drag around them with Shift held.")
        earlier = self.clustering()
        labels = earlier.labels.copy() if earlier.method == BY_HAND else np.full(len(self.prototypes), -1)
        labels[self.selected()] = labels.max() + 1
        labels[labels >= 0] = np.unique(labels[labels >= 0], return_inverse=True)[1]
        self._recipe = lambda: clusters.scored(BY_HAND, self.passing_clusters(), self.prototypes)
        return self._record(clusters.scored(BY_HAND, labels, self.prototypes))

    def clustering(self) -> Clustering:
        return self._clustering or self._record(
            (self._recipe or partial(self._cluster, "components", 1, None))()
        )

    def passing_clusters(self) -> np.ndarray:
        """Each unit's cluster, cheaply, for while the network moves."""
        network = self.growth.network
        if self._recipe is None or self._anchors is None:
            return components(network.edges, self.counted(exact=False).counts)
        clustering, prototypes = self._anchors
        return clustering.labels[tally(network.prototypes, prototypes, network.frame).winners[0]]

    def selected(self) -> np.ndarray:
        """Whether each unit is selected."""
        return np.isin(self.growth.network.ids, self.selected_ids)
