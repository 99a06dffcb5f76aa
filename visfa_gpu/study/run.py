"""A run: one model's, or one tool's, attributions for every instance of a study."""

from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from visfa_gpu.data.tensor import DIMS
from visfa_gpu.errors import unknown
from visfa_gpu.study.exploring import Explorable
from visfa_gpu.study.group import Group

if TYPE_CHECKING:
    from visfa_gpu.study.study import Study


class Run(Explorable):
    """What a model predicts and attributes. `focus` leads on to the summaries."""

    def __init__(self, study: "Study", group: Group) -> None:
        self.study = study
        self.group = group

    @property
    def name(self) -> str:
        return self.group.name

    @property
    def methods(self) -> list[str]:
        """The attribution methods that this run holds."""
        return list(self.group.record["methods"])

    @property
    def default_method(self) -> str:
        return self.group.record["default_method"]

    def resolve_method(self, method: str | None) -> str:
        if method is not None and method not in self.methods:
            raise unknown("method", method, self.methods)
        return method or self.default_method

    @cached_property
    def instances(self) -> pd.DataFrame:
        """A row for each instance."""
        data = self.study.cohort.data
        return pd.DataFrame({"label": data["label"].values}, index=data.indexes["instance"])

    def attribution(self, method: str | None = None) -> xr.DataArray:
        """Lazy attributions by event or by value; 0 in the padding. None is the run's default method."""
        method = self.resolve_method(method)
        rows = self.group.lazy(method)
        dims = DIMS[: rows.ndim]
        return xr.DataArray(rows, {dim: self.study.cohort.data[dim] for dim in dims}, dims, name=method)
