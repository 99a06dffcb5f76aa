"""The state of a growing neural gas, and the settings that steer it."""

from copy import deepcopy
from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from visfa_gpu.cluster.flat import by_falling_size
from visfa_gpu.errors import VisfaError, unknown, whole_number
from visfa_gpu.gng.nearest import Frame

ALGORITHMS = ("auto", "online", "batch")
# The online algorithm keeps an age for every pair of units.
MOST_UNITS = 10_000
PER_UNIT = ("prototypes", "error", "utility", "wins", "ids")


@dataclass(frozen=True)
class Settings:
    """The arguments of `GNG` that may change while it grows, checked."""

    max_units: int
    algorithm: str
    insert_every: int
    winner_step: float
    neighbour_step: float
    max_edge_age: int
    split_decay: float
    error_decay: float
    utility_ratio: float
    tol: float

    def __post_init__(self) -> None:
        if self.algorithm not in ALGORITHMS:
            raise unknown("algorithm", self.algorithm, ALGORITHMS)
        for name, least, most in (
            ("max_units", 2, MOST_UNITS),
            ("insert_every", 1, 100_000),
            ("max_edge_age", 1, 1_000_000),
        ):
            if whole_number(name, getattr(self, name), least) > most:
                raise VisfaError(f"{name} must be {most:,} or less; got {getattr(self, name)!r}.")
        for name, allowed, holds in (
            ("winner_step", "above 0, up to 1", lambda value: 0 < value <= 1),
            ("neighbour_step", "from 0 to 1", lambda value: 0 <= value <= 1),
            ("split_decay", "above 0, up to 1", lambda value: 0 < value <= 1),
            ("error_decay", "above 0, up to 1", lambda value: 0 < value <= 1),
            ("utility_ratio", "above 0", lambda value: value > 0),
            ("tol", "above 0 and below 1", lambda value: 0 < value < 1),
        ):
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, Real) or not holds(value):
                raise VisfaError(f"{name} must be a number {allowed}; got {value!r}.")


@dataclass
class Network:
    """Units and edges, on the host. Error and utility are in the frame's unit of length, squared."""

    frame: Frame
    prototypes: np.ndarray  # (units, features), float64, in the data's units
    error: np.ndarray
    utility: np.ndarray
    wins: np.ndarray  # Recent signals won: an estimate of each unit's share of the rows
    ids: np.ndarray  # Rising, and never reused, so that a view can follow a unit as others come and go
    edges: np.ndarray  # (edges, 2), the lower unit first
    ages: np.ndarray
    next_id: int = 2
    signals: int = 0

    @classmethod
    def seeded(cls, sample: np.ndarray) -> "Network":
        """Two joined units, at the first and last of some rows."""
        prototypes = sample[[0, -1]].astype(np.float64)
        error, utility, wins = np.zeros((3, 2))
        edges, ages = np.array([[0, 1]]), np.zeros(1, np.intp)
        return cls(Frame.around(sample), prototypes, error, utility, wins, np.arange(2), edges, ages)

    def __len__(self) -> int:
        return len(self.prototypes)

    def copy(self, forget: bool = False) -> "Network":
        """`forget` clears error and utility, which the two algorithms keep on different scales."""
        twin = deepcopy(self)
        if forget:
            twin.error[:] = twin.utility[:] = 0
        return twin

    def keep(self, kept: np.ndarray) -> None:
        """Remove the units where `kept` is false, with their edges."""
        for name in PER_UNIT:
            setattr(self, name, getattr(self, name)[kept])
        whole = kept[self.edges].all(axis=1)
        self.edges, self.ages = (np.cumsum(kept) - 1)[self.edges[whole]], self.ages[whole]

    def shrink(self, most: int) -> None:
        """Remove the units of least utility, down to `most`."""
        if len(self) > most:
            self.keep(np.argsort(np.argsort(-self.utility, kind="stable")) < most)

    def branch(self, parents: np.ndarray, prototypes: np.ndarray) -> None:
        """Add a unit at each prototype, joined to its parent and with a copy of its parent's record."""
        born = np.arange(len(parents))
        self.edges = np.concatenate([self.edges, np.stack([parents, len(self) + born], axis=1)])
        self.ages = np.concatenate([self.ages, np.zeros_like(born)])
        self.prototypes = np.concatenate([self.prototypes, prototypes])
        self.ids = np.concatenate([self.ids, self.next_id + born])
        self.next_id += len(born)
        for name in ("error", "utility", "wins"):
            setattr(self, name, np.concatenate([getattr(self, name), getattr(self, name)[parents]]))


def components(edges: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The connected component of each unit; 0 is the one with the most rows."""
    graph = coo_array((np.ones(len(edges)), (edges[:, 0], edges[:, 1])), shape=(len(counts),) * 2)
    return by_falling_size(connected_components(graph, directed=False)[1], counts)
