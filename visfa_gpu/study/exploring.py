"""The side of a run that leads to its summaries: the focus, the projection, and the work they share."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
import xarray as xr

from visfa_gpu.data import attribute_names
from visfa_gpu.errors import unknown
from visfa_gpu.study.deciles import Deciles, count_deciles
from visfa_gpu.study.evidence import Evidence, sampled_evidence, whole_evidence
from visfa_gpu.study.focus import Focus
from visfa_gpu.study.group import Group
from visfa_gpu.study.selection import Column

if TYPE_CHECKING:
    from visfa_gpu.study.run import Run
    from visfa_gpu.study.study import Study

T = TypeVar("T")


class Explorable:
    study: "Study"
    group: Group

    def focus(
        self,
        top: float | None = None,
        ranges: Sequence[tuple[float, float]] | None = None,
        *,
        by: str = "percentile",
        method: str | None = None,
        time: tuple[Any, Any] | None = None,
        where: Any = None,
        lasso: Any = None,
    ) -> Focus:
        """Choose the events to summarise. Filters never move the threshold, which serves all classes.

        Parameters
        ----------
        top : the share of the run's events with the greatest weight; 0.1 unless `ranges` is given
        ranges : (low, high) spans of percentiles from 0 to 1 or, with `by="weight"`, of weights
        method : the attribution that the weights come from; None is the run's default
        time : (first, last), inclusive, in the time coordinate's values
        where : a boolean for each instance; a DataFrame indexed by the instances to keep; or a dict from an
            attribute or a column of `instances` to a value, a list of values or `pandas.Interval`s, or an
            inclusive (low, high). Its key "instance" takes either of the first two
        lasso : the corners of a polygon in the coordinates of `projection()`
        """
        return Focus.of(cast("Run", self), top, ranges, by, method, time, where, lasso)

    def projection(self, method: str = "tsne") -> xr.DataArray:
        """Two coordinates for each instance, from the model's representation or else from the values.

        "tsne" or the quicker "pca". Each is computed once and stored in the study.
        """
        if method not in ("tsne", "pca"):
            raise unknown("projection method", method, ["tsne", "pca"])
        cohort = self.study.cohort

        def compute() -> dict[str, np.ndarray]:
            from visfa_gpu.summary.projection import project

            rows = self.group.rows("representation") if "representation" in self.group else cohort.value
            return {"points": project(cohort.blocks(rows=rows), "rows", method)}

        points = self._once(("projection", method), lambda: self.group.cached(method, compute)["points"])
        points.flags.writeable = False
        projection = xr.DataArray(points, {"axis": ["x", "y"]}, ("instance", "axis"), name="projection")
        return projection.assign_coords(cohort.data["instance"].coords)

    @property
    def has_projection(self) -> bool:
        """Whether `projection()` is ready."""
        return ("projection", "tsne") in self._shared or self.group.has_cached("tsne")

    def prepare(self, method: str | None = None) -> None:
        """Compute and store, once, what lets a dashboard answer at once.

        That is the projection and, for a large study, a sample and the tallies of each percentile bar.
        """
        self.projection()
        everything = self.focus(top=1, method=method)
        if everything.is_large:
            method, cohort = everything.method, self.study.cohort
            # These passes are made once, so only a GPU's memory is worth filling for them.
            once = whole_evidence(cohort, self.group, method, keep=cohort.device == "cuda")

            def count() -> dict[str, np.ndarray]:
                query = replace(self.focus(method=method).query(), evidence=once)
                whole = query.by_weight | (query.magnitude if once.per_value else {})
                return count_deciles(once, query.order(), whole)

            self._once(("deciles", method), lambda: self._read_deciles(method, count))
            self.evidence(method, exact=False)

    def bar_cells(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Each instance's position in a column's table of (bar, class), and the table of all instances."""

        def count() -> tuple[np.ndarray, np.ndarray]:
            (bar, values), cohort = self.columns[name].bars, self.study.cohort
            cell = bar * len(cohort.classes) + cohort.label
            return cell, np.bincount(cell, minlength=len(values) * len(cohort.classes))

        return self._once(("bars", name), count)

    def attribute_columns(self) -> dict[str, str]:
        """Each attribute under the name that filters and tables use. The run's own `split` and the like
        keep their names, so that `where={"split": "test"}` always means the held-out instances."""
        names, taken = attribute_names(self.study.cohort.data), cast("Run", self).instances.columns
        return {f"{name} (data)" if name in taken else name: name for name in names}

    @cached_property
    def columns(self) -> Mapping[str, Column]:
        """What `where` can filter by."""
        cohort, instances = self.study.cohort, cast("Run", self).instances
        values = {
            shown: cohort.coded.get(name, cohort.data[name].values)
            for shown, name in self.attribute_columns().items()
        }
        values |= {name: instances[name].values for name in instances}
        # pandas has no index of float16.
        values |= {name: v.astype(np.float32) for name, v in values.items() if v.dtype == np.float16}
        return {name: Column(name, column) for name, column in values.items()}

    def evidence(self, method: str, exact: bool = True) -> Evidence:
        whole = self._once(("whole", method), lambda: whole_evidence(self.study.cohort, self.group, method))
        return (
            whole
            if exact
            else self._once(("sample", method), lambda: sampled_evidence(whole, self.group, method))
        )

    def deciles(self, method: str) -> Deciles | None:
        """The stored tallies, if `prepare` has made them."""
        if ("deciles", method) in self._shared or self.group.has_cached(f"deciles-{method}"):
            return self._once(("deciles", method), lambda: self._read_deciles(method, dict))
        return None

    def _read_deciles(self, method: str, count: Callable[[], Mapping[str, np.ndarray]]) -> Deciles:
        deciles = Deciles(self.group.cached(f"deciles-{method}", count))
        deciles.prime(self.evidence(method))
        return deciles

    @cached_property
    def _shared(self) -> dict[Hashable, Any]:
        return {}

    def _once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Make it the first time. A second thread that asks meanwhile waits for the first."""
        with self._shared.setdefault((key, "lock"), threading.Lock()):
            if key not in self._shared:
                self._shared[key] = make()
        return self._shared[key]
