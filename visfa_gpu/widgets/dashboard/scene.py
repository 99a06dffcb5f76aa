"""Everything that the user has chosen on the page."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
import xarray as xr

from visfa_gpu.study import Focus, Run
from visfa_gpu.study.settings import as_ranges, as_steps, literal

GRID_SIZE, MOST_IN_GRID = 8, 16
OPENING_RANGES = as_ranges(None, None)


def _patterns(
    focus: Focus, features: tuple[str, ...], stage: str | None, noise: Any, n_clusters: Any, exact: bool
) -> xr.Dataset:
    found = focus.patterns(
        features, noise=noise, n_clusters=n_clusters, stage=stage or "denoised", exact=exact
    )
    if stage is None and noise == n_clusters == "auto" and found.attrs["sparse"]:
        return focus.patterns(features, stage="raw", exact=exact).assign_attrs(too_sparse=True)
    return found


@dataclass(frozen=True)
class Scene:
    focus: Focus
    mode: str
    # Shared by an explorer's scenes, and first called on the worker thread.
    top_feature: Callable[[], str]
    find_patterns: Callable[..., xr.Dataset]
    grid_size: int = GRID_SIZE
    tab: str = "flows"
    compare: Run | None = None
    opened: tuple[str, ...] = ()
    # None is "denoised", unless too little is in focus for that.
    stage: str | None = None
    noise: float | str = "auto"
    n_clusters: int | str = "auto"
    cluster: int = 0
    page: int = 0

    @classmethod
    def opening(cls, focus: Focus) -> "Scene":
        top_feature = cache(lambda: focus.rank(exact=False).index[0])
        return cls(focus, focus.by, top_feature, lru_cache(maxsize=2)(_patterns))

    def but(self, **changes: Any) -> "Scene":
        """A changed scene. New clusters start again at the first one's most typical members."""
        changed = replace(self, **changes)
        return changed if changed.patterns_key == self.patterns_key else replace(changed, cluster=0, page=0)

    def refocused(self, **changes: Any) -> "Scene":
        return self.but(focus=self.focus.replace(**changes))

    @cached_property
    def data(self) -> xr.Dataset:
        return self.focus.run.study.cohort.data

    @property
    def noun(self) -> str:
        return str(self.data.attrs.get("instance_noun", "instances"))

    @property
    def features(self) -> tuple[str, ...]:
        return self.opened or (self.top_feature(),)

    @cached_property
    def steps(self) -> range:
        return as_steps(self.focus.time, self.data.indexes["time"])

    @cached_property
    def filters_key(self) -> tuple[Any, ...]:
        """Equal for scenes whose instances are filtered alike."""
        wanted = {
            name: values.tobytes() if name == "instance" else literal(values)
            for name, values in self.where.items()
        }
        return self.focus.run, tuple(wanted.items()), self.focus.lasso

    @property
    def patterns_key(self) -> tuple[Any, ...]:
        return self.focus, self.opened, self.stage, self.noise, self.n_clusters

    @property
    def where(self) -> dict[str, Any]:
        """The focus's filters by name. Instances chosen one by one are under "instance"."""
        where = self.focus.where
        return {"instance": where} if isinstance(where, np.ndarray) else dict(where or {})

    def patterns(self, exact: bool = True) -> xr.Dataset:
        return self.find_patterns(self.focus, self.features, self.stage, self.noise, self.n_clusters, exact)

    def pattern_options(self) -> dict[str, Any]:
        """The arguments with which `focus.patterns` gives the patterns on the page."""
        stage = self.stage or self.patterns(exact=not self.focus.is_large).attrs["stage"]
        settings = {"noise": self.noise, "n_clusters": self.n_clusters} if stage == "denoised" else {}
        return {"stage": stage} | {name: value for name, value in settings.items() if value != "auto"}

    def code(self) -> str:
        """Python lines that reproduce this scene."""
        run = self.focus.run
        parent, epoch = lineage(run)
        options = [f"{name}={value!r}" for name, value in self.pattern_options().items()]
        arguments = [*map(repr, self.features), *options]
        focus = self.focus.code()
        lines = [
            *(["import pandas as pd"] if "pd." in focus else []),
            "import visfa_gpu as vf",
            "",
            f"study = vf.Study.open({str(run.study.path)!r})",
            f"run = study.runs[{parent.name!r}]" + ("" if epoch is None else f".snapshots[{epoch - 1}]"),
            f"focus = {focus}",
            "ranking = focus.rank()",
            f"grid = focus.grid(n_features={self.grid_size})",
            f"patterns = focus.patterns({', '.join(arguments)})",
            f"flows = focus.flows({self.features[0]!r})",
        ]
        return "\n".join(lines)


def lineage(run: Run) -> tuple[Run, int | None]:
    """The trained run that `run` is or is a snapshot of, and the snapshot's epoch."""
    epoch = getattr(run, "epoch", None)
    if epoch is None:
        return run, None
    runs = run.study.runs.values()
    return next(each for each in runs if any(past.name == run.name for past in each.snapshots)), epoch
