"""A focus: the events of a run that summaries are about."""

from collections.abc import Iterable, KeysView, Mapping, Sequence, ValuesView
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.blocks import Block
from visfa_gpu.device import Array
from visfa_gpu.errors import VisfaError, unknown, whole_number
from visfa_gpu.study import display, results, selection, settings
from visfa_gpu.study.evidence import sample_size
from visfa_gpu.study.query import Query, Ranges
from visfa_gpu.summary.lasso import inside
from visfa_gpu.summary.mask import Scope, in_focus
from visfa_gpu.summary.patterns import one_group

if TYPE_CHECKING:
    from visfa_gpu.study.run import Run

STAGES = ("denoised", "focus", "raw")
MOST_GRID_FEATURES = 32
# Text with more values than this, such as a name, makes no useful bars.
MOST_TEXT_BARS = 60


@dataclass(frozen=True, eq=False, repr=False)
class Focus:
    """Made by `run.focus`, and never changed. Each summary is exact; `exact=False` answers from a sample."""

    run: "Run"
    method: str
    ranges: Ranges
    by: str
    time: tuple[Any, Any] | None
    where: Mapping[str, Any] | np.ndarray | None
    lasso: tuple[tuple[float, float], ...] | None
    _steps: range
    _filters: Mapping[str, np.ndarray]
    _queries: dict[bool, Query] = field(default_factory=dict)

    @classmethod
    def of(
        cls, run: "Run", top: Any, ranges: Any, by: str, method: Any, time: Any, where: Any, lasso: Any
    ) -> "Focus":
        if by not in ("percentile", "weight"):
            raise unknown("by", by, ["percentile", "weight"])
        data = run.study.cohort.data
        steps = settings.as_steps(time, data.indexes["time"])
        filters = {}
        if isinstance(where, Mapping):
            where = deepcopy(
                {k: [*v] if isinstance(v, KeysView | ValuesView) else v for k, v in where.items()}
            )
            filters = selection.filters({k: v for k, v in where.items() if k != "instance"}, run.columns)
            if "instance" in where:
                chosen = selection.as_booleans(where["instance"], data.indexes["instance"])
                where["instance"] = filters["instance"] = chosen
            where = MappingProxyType(where) or None
        elif where is not None:
            where = filters["instance"] = selection.as_booleans(where, data.indexes["instance"])
        if lasso is not None:
            lasso = selection.as_polygon(lasso)
            filters["/lasso"] = inside(run.projection().values, np.array(lasso))
        spans, window = settings.as_ranges(top, ranges), None if time is None else tuple(time)
        return cls(run, run.resolve_method(method), spans, by, window, where, lasso, steps, filters)

    def replace(self, **changes: Any) -> "Focus":
        """A focus that differs in the given arguments of `run.focus`, or in its `run`."""
        kept = {name: getattr(self, name) for name in ("ranges", "by", "method", "time", "where", "lasso")}
        if "top" in changes:
            kept.update(ranges=None, by="percentile")
        run = changes.pop("run", self.run)
        if run is not self.run:
            # Each run has a projection of its own, and may lack this method.
            kept.update(lasso=None, method=self.method if self.method in run.methods else None)
        return run.focus(**(kept | changes))

    def code(self) -> str:
        """The Python expression that makes this focus from `run`."""
        arguments: dict[str, Any] = {"ranges": list(self.ranges)}
        if self.by == "weight":
            arguments["by"] = self.by
        elif len(self.ranges) == 1 and self.ranges[0][1] == 1:
            arguments = {"top": round(1 - self.ranges[0][0], 12)}
        arguments |= {"method": self.method, "time": self.time, "where": self.where, "lasso": self.lasso}
        ids = self.run.study.cohort.data.indexes["instance"]
        texts = {name: settings.literal(value, ids) for name, value in arguments.items() if value is not None}
        return f"run.focus({', '.join(f'{name}={text}' for name, text in texts.items())})"

    def __repr__(self) -> str:
        spans = ", ".join(f"{low:g} to {high:g}" for low, high in self.ranges) or "none"
        window = "" if self.time is None else f", time {self.time[0]} to {self.time[1]}"
        return (
            f"<Focus on {self.run.name!r}: {self.method} {self.by}s {spans}{window}, "
            f"{self.selected.sum():,} of {len(self.selected):,} instances>"
        )

    def _passing(self, filters: Iterable[np.ndarray]) -> np.ndarray:
        return reduce(np.logical_and, filters, np.ones(self.run.study.cohort.shape[0], dtype=bool))

    @cached_property
    def selected(self) -> np.ndarray:
        """True for each instance that passes the filters."""
        chosen = self._passing(self._filters.values())
        chosen.flags.writeable = False
        return chosen

    @property
    def is_large(self) -> bool:
        """Whether `exact=False` uses a sample at all."""
        cohort = self.run.study.cohort
        return sample_size(cohort) < cohort.shape[0]

    def query(self, exact: bool = True, tallied: bool = False) -> Query:
        """`tallied` marks a summary that stored tallies can answer, for which exact is also quickest."""
        unfiltered = not self._filters and len(self._steps) == self.run.study.cohort.shape[1]
        if True not in self._queries:
            deciles = self.run.deciles(self.method)
            self._queries[True] = self._query(True, deciles if unfiltered else None)
        whole = self._queries[True]
        if exact or not self.is_large or (tallied and whole.deciles and whole.tenths is not None):
            return whole
        if False not in self._queries:
            self._queries[False] = self._query(False, None)
        return self._queries[False]

    def _query(self, exact: bool, deciles: Any) -> Query:
        selected = self.selected if self._filters else None
        evidence, chance = self.run.evidence(self.method, exact), self.run.no_better_than_chance
        return Query(evidence, self.ranges, self.by, self._steps, selected, chance, deciles)

    @property
    def mask(self) -> xr.DataArray:
        """Lazy booleans (instance, time): the events in focus."""
        weight = self.run.group.lazy(f"{self.method}_weight")
        mask = weight.map_blocks(
            partial(_mask_block, self.query().scope, self.selected), meta=np.empty((0, 0), bool)
        )
        data = self.run.study.cohort.data
        return xr.DataArray(mask, {dim: data[dim] for dim in ("instance", "time")}, name="mask")

    def rank(self, exact: bool = True) -> pd.DataFrame:
        """The features, most important first.

        `contribution` is the feature's absolute attribution, per selected instance, over all steps of the
        time window; `in_focus` is the same over the events in focus. `score` is how much the classes'
        values in focus differ, and sets the order where the attribution is only by event.
        """
        return results.ranking(self.query(exact, tallied=True))

    def histogram(self, exact: bool = True) -> xr.Dataset:
        """The weights of the selected instances' events in the time window, whatever the ranges.

        `events` counts them in steps of 0.1 and `percentile_events` by tenth of the run's events, whose
        weights `percentile_edge` bounds. `mean_weight` and `in_focus` (the events in focus) are over time.
        """
        return results.histogram(self.query(exact, tallied=True))

    def grid(
        self, n_features: int = 8, features: Sequence[str] | None = None, exact: bool = True
    ) -> xr.Dataset:
        """How the classes' values in focus differ, for the top features, or those named, and their pairs.

        `share` is the share of a class's events in focus that falls in a bin, and `difference` that share
        minus the mean of the other classes'. `pair_share` and `pair_difference` are the same for two
        features' bins. `spread` is how much the difference varies over time, and `variation` is the
        difference scaled by its spread.
        """
        query = self.query(exact, tallied=True)
        if features is None:
            chosen = query.order()[: whole_number("n_features", n_features)]
        else:
            names = [features] if isinstance(features, str) else features
            chosen = pd.unique(np.array([self.run.study.cohort.feature_index(name) for name in names], int))
        if not 1 <= len(chosen) <= MOST_GRID_FEATURES:
            raise VisfaError(f"The grid shows 1 to {MOST_GRID_FEATURES} features, not {len(chosen)}.")
        return results.grid(query, chosen)

    def flows(self, feature: str, exact: bool = True) -> xr.Dataset:
        """`count`: the instances that move from a `bin` at a `time` to a `next_bin` one step later, with
        both events in focus. `events` counts the values in focus in each bin."""
        return results.flows(self.query(exact), self.run.study.cohort.feature_index(feature))

    def patterns(
        self,
        feature: str | Sequence[str],
        other: str | None = None,
        *,
        noise: float | str = "auto",
        n_clusters: int | str = "auto",
        stage: str = "denoised",
        linkage: str = "ward",
        method: str = "valley",
        exact: bool = True,
    ) -> xr.Dataset:
        """Each class's typical courses of one or two features, as quantile bands over time.

        `stage="denoised"` sets outliers aside and clusters the rest with `NoRCE`, which takes `noise`,
        `n_clusters`, `linkage` and `method`. "focus" keeps each class whole, and "raw" also takes in the
        values that are out of focus. `assignment` gives each instance's cluster: -1 for noise, and -2 where
        it is filtered out or has no value in focus.
        """
        names = [*(feature if isinstance(feature, list | tuple) else [feature]), *([other] if other else [])]
        features = list(dict.fromkeys(self.run.study.cohort.feature_index(name) for name in names))
        if not 1 <= len(features) <= 2:
            raise VisfaError(f"patterns takes one or two features, not {len(features)}.")
        options = {"noise": noise, "linkage": linkage, "method": method, "channels": len(features)}
        options["device"] = self.run.study.device
        clusterer = partial(_denoise, n_clusters, options) if _stage(stage) == "denoised" else one_group
        return results.patterns(self.query(exact), features, stage, clusterer)

    def describe(self, feature: str, stage: str = "focus", exact: bool = True) -> str:
        """One sentence on when, and how, the classes differ in this feature."""
        index = self.run.study.cohort.feature_index(feature)
        inputs = self.run.group.record.get("inputs")
        seen = range(inputs["start"], inputs["stop"]) if inputs else self._steps
        return results.description(self.query(exact), index, _stage(stage), seen)

    def typical(self, patterns: xr.Dataset, cluster: int, n: int = 10) -> pd.Index:
        """The ids of the `n` most typical members of a cluster of `patterns`, most typical first."""
        if not isinstance(patterns, xr.Dataset) or "assignment" not in patterns:
            raise VisfaError("typical takes the result of focus.patterns(feature), and one of its clusters.")
        if whole_number("cluster", cluster, 0) not in (known := np.atleast_1d(patterns["cluster"].values)):
            raise unknown("cluster", cluster, known)
        members = np.flatnonzero(patterns["assignment"].values == cluster)
        order = np.argsort(-patterns["typicality"].values[members], kind="stable")
        return patterns.indexes["instance"][members[order[: whole_number("n", n)]]]

    def attributes(self, exact: bool = True) -> dict[str, pd.DataFrame]:
        """For each attribute, and for prediction, correct and split: instances by value and class.

        The index holds the values to put in `where`. Each table obeys every filter but its own, and is
        always exact.
        """
        cohort = self.run.study.cohort
        tables, selected = {}, np.flatnonzero(self.selected) if self._filters else None
        for name, column in self.run.columns.items():
            if name in ("label", "probability") or len(values := column.bars[1]) > MOST_TEXT_BARS:
                continue
            cell, counts = self.run.bar_cells(name)
            if others := [passing for key, passing in self._filters.items() if key != name]:
                rows = np.flatnonzero(self._passing(others)) if name in self._filters else selected
                counts = np.bincount(cell[rows], minlength=len(counts))
            classes = pd.Index(cohort.classes, name="class")
            tables[name] = pd.DataFrame(
                counts.reshape(len(values), -1), values.rename(name), classes, copy=True
            )
            tables[name].attrs["exact"] = True
        return tables

    def table(self) -> pd.DataFrame:
        """The selected instances: their rows of `run.instances`, and their attributes."""
        data = self.run.study.cohort.data
        attributes = {
            shown: data[name].values[self.selected] for shown, name in self.run.attribute_columns().items()
        }
        return self.run.instances[self.selected].assign(**attributes)

    def report(self, path: str | Path, features: Sequence[Any] | None = None, **options: Any) -> Path:
        """Write the findings to one offline HTML file, which holds summaries only, and return its path.

        It shows the patterns of `features` (names, or pairs of names), by default the top three, with the
        `options` of `patterns`. It replaces an earlier report, and refuses any other file.
        """
        from visfa_gpu.plot.report import write_report

        return write_report(self, path, features, **options)

    def _repr_html_(self) -> str:
        return display.focus_html(self)


def _stage(stage: str) -> str:
    if stage not in STAGES:
        raise unknown("stage", stage, STAGES)
    return stage


def _denoise(n_clusters: int | str, options: dict[str, Any], values: Array) -> tuple[np.ndarray, np.ndarray]:
    from visfa_gpu.cluster import NoRCE

    if n_clusters != "auto":
        # One number serves all classes, and a filter may leave a class only a few instances.
        n_clusters = min(whole_number("n_clusters", n_clusters), values.shape[0])
    fitted = NoRCE(n_clusters=n_clusters, **options).fit(values)
    return fitted.labels_, fitted.typicality_


def _mask_block(scope: Scope, selected: np.ndarray, weight: np.ndarray, block_info: Any = None) -> np.ndarray:
    start, stop = block_info[0]["array-location"][0]
    return in_focus(scope, Block(start, stop, {"weight": weight, "selected": selected[start:stop]}))
