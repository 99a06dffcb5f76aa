"""The growing neural gas as a scikit-learn estimator."""

from dataclasses import fields
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from visfa_gpu.cluster.checks import with_nan
from visfa_gpu.device import Array, Device, choose, device_of, is_host, like, namespace, to_device, to_host
from visfa_gpu.errors import VisfaError, whole_number
from visfa_gpu.gng import batch, online, storage
from visfa_gpu.gng.growth import LEAST_SIGNALS, SEED_ROWS, SIGNALS_PER_UNIT, Growth, pick_algorithm
from visfa_gpu.gng.nearest import require_finite, squared_distances, tally
from visfa_gpu.gng.network import Network, Settings, components
from visfa_gpu.gng.rows import Census, is_lazy, over_blocks, source_of

if TYPE_CHECKING:
    import networkx


class GNG(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A growing neural gas: a graph of prototypes that takes the shape of the data.

    `X` is a NumPy or CuPy array, a DataFrame, or lazy (Dask or Zarr), and then read a block at a time.
    Distances are Euclidean, so put the columns on comparable scales first.

    Parameters
    ----------
    max_units : The most units. `fit` also keeps to a third of the rows.
    algorithm : "online" learns from one row at a time; "batch" from many, on the GPU if there is one.
        "auto" takes "online" for small tables.
    insert_every : Signals (rows shown to the network) between new units: λ.
    winner_step, neighbour_step : How far the nearest unit, and its neighbours, move towards a signal.
        Online only.
    max_edge_age : An edge goes when its ends have won this many signals without winning together.
    split_decay : What is left of two units' error when a unit is put between them. Online only.
    error_decay : What is left of every error and utility after a signal. Online only.
    utility_ratio : In a full network, a unit is moved when the largest error is this many times its utility.
    tol : The error has levelled off when it no longer falls by this share.
    device : "auto", "cpu" or "cuda", for the batch algorithm and for predictions.
    random_state : A seed, which reproduces the result.

    Attributes
    ----------
    prototypes_ : (units, features)
    edges_ : (edges, 2), pairs of units.
    counts_ : The rows that each unit stands for; after `partial_fit`, its recent signals.
    labels_ : The nearest unit of each row given to `fit`.
    quantization_error_ : The mean squared distance from those rows to their units.
    error_curve_ : (rounds, 2): signals so far, and their mean squared distance in that round.
    algorithm_, device_ : What ran, and where.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> GNG(random_state=0).fit(load_iris().data).n_components_
    2
    """

    def __init__(
        self,
        max_units: int = 100,
        *,
        algorithm: str = "auto",
        insert_every: int = 100,
        winner_step: float = 0.2,
        neighbour_step: float = 0.006,
        max_edge_age: int = 50,
        split_decay: float = 0.5,
        error_decay: float = 0.995,
        utility_ratio: float = 3.0,
        tol: float = 0.01,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.max_units = max_units
        self.algorithm = algorithm
        self.insert_every = insert_every
        self.winner_step = winner_step
        self.neighbour_step = neighbour_step
        self.max_edge_age = max_edge_age
        self.split_decay = split_decay
        self.error_decay = error_decay
        self.utility_ratio = utility_ratio
        self.tol = tol
        self.device = device
        self.random_state = random_state

    def settings(self) -> Settings:
        """The arguments that steer growth, checked."""
        return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})

    def _table(self, X: Any, reset: bool, least: int = 1) -> Any:
        """Check the input. Its values are checked as they are read."""
        if hasattr(type(X), "to_dask_array"):  # A Dask DataFrame, whose first rows stand for its columns
            self._table(X.head(least, npartitions=-1), reset, least)
            return X.astype(np.float64).to_dask_array(lengths=True)
        in_place = is_lazy(X) or not is_host(X)
        if in_place and (len(X.shape) != 2 or not all(size >= 1 for size in X.shape) or X.shape[0] < least):
            raise VisfaError(
                f"X must be a table with known numbers of rows ({least} or more) and columns; "
                f"its shape is {X.shape}."
            )
        if is_lazy(X) and np.dtype(X.dtype).kind not in "biuf":
            raise VisfaError(f"X must hold real numbers, not {X.dtype}.")
        checks = {"dtype": [np.float64, np.float32], "ensure_all_finite": False, "ensure_min_samples": least}
        try:
            return validate_data(self, with_nan(X), reset=reset, skip_check_array=in_place, **checks)
        except ValueError as error:
            raise VisfaError(str(error)) from error

    def _device(self, algorithm: str) -> Device:
        device = choose("cupy", self.device)
        return "cpu" if algorithm == "online" else device

    def _seed(self) -> int:
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            return int(check_random_state(self.random_state).randint(2**31 - 1))
        return whole_number("random_state", self.random_state, 0)

    def start(self, X: Any) -> Growth:
        """Begin a fit that the caller advances round by round, and then hands to `adopt`."""
        settings = self.settings()
        table = self._table(X, reset=True, least=2)
        return Growth(table, settings, self._device(pick_algorithm(settings, *table.shape)), self._seed())

    def adopt(self, growth: Growth, census: Census) -> Self:
        """Take the present state of a growth as the result."""
        self._publish(growth.network, census.counts)
        self.algorithm_, self.device_ = growth.algorithm, growth.rows.device
        self.labels_ = census.units
        self.quantization_error_ = census.errors.sum() / growth.rows.count * growth.network.frame.length**2
        self.error_curve_ = np.array(growth.curve).reshape(-1, 2)
        return self

    def _publish(self, network: Network, counts: np.ndarray) -> None:
        self._network = network
        self.prototypes_, self.edges_, self.counts_ = network.prototypes.copy(), network.edges.copy(), counts
        self._n_features_out = len(network)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Grow until the error levels off. Every unit that is left stands for at least one row."""
        before = dict(vars(self))
        try:
            growth = self.start(X)
            while not growth.levelled:
                growth.advance()
            return self.adopt(growth, growth.settle())
        except BaseException:
            self.__dict__ = before  # An earlier fit stays whole.
            raise

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Show the network each row once, going on from any earlier fit.

        The online algorithm takes the rows in the order given. "auto" keeps its first choice.
        """
        settings, fresh = self.settings(), not self.__sklearn_is_fitted__()
        table = self._table(X, reset=fresh, least=2 if fresh else 1)
        algorithm = pick_algorithm(settings, *table.shape)
        algorithm = self.algorithm_ if not fresh and settings.algorithm == "auto" else algorithm
        device, random = self._device(algorithm), np.random.default_rng(self._seed())
        # A copy, so that a bad row leaves the model as it was.
        network = None if fresh else self._network.copy(forget=algorithm != self.algorithm_)
        curve = [] if fresh else self.error_curve_.tolist()
        for rows in over_blocks(lambda rows: rows, source_of(table, device)):
            order = random.permutation(rows.shape[0])
            if network is None:
                network = Network.seeded(batch.rows_on_host(rows, order[:SEED_ROWS]))
            network.shrink(settings.max_units)
            while len(order):
                if algorithm == "online":
                    error, order = online.learn(network, rows, settings, settings.max_units), order[:0]
                else:
                    picks, order = np.split(order, [max(LEAST_SIGNALS, SIGNALS_PER_UNIT * len(network))])
                    error = batch.learn(network, rows, picks, settings, settings.max_units)
                curve.append([network.signals, error * network.frame.length**2])
        assert network is not None
        self._publish(network, np.ceil(network.wins).astype(np.intp))
        self.algorithm_, self.device_, self.error_curve_ = algorithm, device, np.array(curve)
        for stale in ("labels_", "quantization_error_"):
            self.__dict__.pop(stale, None)
        return self

    def _by_blocks(self, function: Any, X: Any) -> Array:
        """Join a function's results over the blocks of X: on the GPU if X is there."""
        check_is_fitted(self)
        table = self._table(X, reset=False)
        home = device_of(table)
        parts = over_blocks(function, source_of(table, self._device(self.algorithm_)))
        results = [to_device(part, home) for part in parts]
        return results[0] if len(results) == 1 else namespace(results[0]).concat(results)

    def _nearest(self, rows: Array, what: str) -> np.ndarray:
        return getattr(tally(rows, self.prototypes_, self._network.frame), what)[0].copy()

    def predict(self, X: Any) -> Array:
        """The nearest unit of each row. `components_[predict(X)]` is its connected component."""
        return self._by_blocks(partial(self._nearest, what="winners"), X)

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit, and return the nearest unit of each row."""
        return to_device(self.fit(X).labels_, device_of(X))

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean squared distance from the rows to their nearest units: larger is better."""
        squares = to_host(self._by_blocks(partial(self._nearest, what="squares"), X))
        return -float(squares.mean()) * self._network.frame.length**2

    def _distances(self, rows: Array) -> Array:
        require_finite(rows)
        xp, origin = namespace(rows), self._network.frame.origin
        squares = squared_distances(rows - like(origin, rows), like(self.prototypes_ - origin, rows))
        return xp.astype(xp.sqrt(xp.clip(squares, 0.0, None)), rows.dtype)

    def transform(self, X: Any) -> Array:
        """The distance from each row to each prototype: (rows, units)."""
        return self._by_blocks(self._distances, X)

    @property
    def components_(self) -> np.ndarray:
        """The connected component of each unit; 0 is the one with the most rows."""
        return components(self.edges_, self.counts_)

    @property
    def n_components_(self) -> int:
        """How many separate pieces the graph has."""
        return int(self.components_.max()) + 1

    def to_networkx(self) -> "networkx.Graph":
        """The graph. A node has `prototype`, `count` and `component`; an edge has `length`."""
        import networkx

        check_is_fitted(self)
        graph = networkx.Graph()
        for unit, component in enumerate(self.components_.tolist()):
            prototype = self.prototypes_[unit].copy()
            graph.add_node(unit, prototype=prototype, count=int(self.counts_[unit]), component=component)
        for a, b in self.edges_.tolist():
            graph.add_edge(a, b, length=float(np.linalg.norm(self.prototypes_[a] - self.prototypes_[b])))
        return graph

    def to_graphml(self, path: str | PathLike[str]) -> None:
        """Write the graph for Gephi or Cytoscape, with an attribute `prototype.NAME` for each feature."""
        import networkx

        graph = self.to_networkx()
        names = getattr(self, "feature_names_in_", range(self.n_features_in_))
        for _, node in graph.nodes(data=True):
            node.update(zip((f"prototype.{n}" for n in names), node.pop("prototype").tolist(), strict=True))
        with storage.replacing(path) as file:
            networkx.write_graphml(graph, file)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file, with no pickle in it. `partial_fit` can go on after `load`."""
        check_is_fitted(self)
        arguments = self.get_params()
        if isinstance(self.random_state, np.random.RandomState):
            arguments["random_state"] = None
        storage.write(path, self._network, arguments, vars(self))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a model that `save` wrote. It runs on whichever device this machine has."""
        network, arguments, learned = storage.read(path)
        model = cls(**{**arguments, "device": "auto"})
        model.__dict__.update(learned)
        model._publish(network, learned["counts_"])
        return model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_network")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
