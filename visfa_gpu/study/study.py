"""A study: one tensor in one Zarr store, with the runs that explain it."""

from functools import cached_property
from pathlib import Path

import xarray as xr

from visfa_gpu.blocks import Source
from visfa_gpu.device import choose
from visfa_gpu.errors import VisfaError, unknown
from visfa_gpu.study import store
from visfa_gpu.study.cohort import Cohort
from visfa_gpu.study.group import Group
from visfa_gpu.study.run import Run
from visfa_gpu.study.runs import run_groups


class UnknownRun(VisfaError, KeyError):
    """A KeyError too, as a mapping's users expect."""

    __str__ = VisfaError.__str__


class Runs(dict[str, Run]):
    def __missing__(self, name: str) -> Run:
        raise UnknownRun(str(unknown("run", name, self)))


class Study:
    """A tensor on disk and its runs. Make one with `Study.create`, and come back to it with `Study.open`."""

    def __init__(self, root: Group, device: str = "auto") -> None:
        if device != "auto":
            choose("cupy", device)
        self.root = root
        self.device = device
        self._runs: dict[str, Run] = {}

    @classmethod
    def create(
        cls, path: store.PathLike, data: xr.Dataset, overwrite: bool = False, device: str = "auto"
    ) -> "Study":
        """Write the tensor `data` to a new study at `path`, block by block.

        An existing path is refused, unless it is a study and `overwrite` is true. The study appears whole
        or not at all.
        """
        if device != "auto":
            choose("cupy", device)
        return cls.open(store.create(path, data, overwrite), device)

    @classmethod
    def open(cls, path: store.PathLike, device: str = "auto") -> "Study":
        """Open the study at a path, or read-only at an fsspec URL. `device` is "auto", "cpu" or "cuda"."""
        return cls(store.open_root(path), device)

    @property
    def path(self) -> Path | str:
        return self.root.store.location

    @cached_property
    def cohort(self) -> Cohort:
        return Cohort(self.root, self.device)

    @property
    def data(self) -> xr.Dataset:
        """The lazy tensor."""
        return self.cohort.data.copy()

    @property
    def source(self) -> Source:
        """Blocks of `value`, `length` and `label` (positions in the `class` coordinate), on the CPU."""
        return self.cohort.source

    @property
    def runs(self) -> Runs:
        """The runs by name, oldest first, with any that another process has added since."""
        runs = Runs()
        for name, group in run_groups(self.root).items():
            known = self._runs.get(name)
            runs[name] = known if known and known.group.record == group.record else Run(self, group)
        self._runs = dict(runs)
        return runs

    def __repr__(self) -> str:
        shape = " x ".join(f"{size:,}" for size in self.cohort.shape)
        return f"<Study {self.path}: {shape} (instance x time x feature), runs {list(self.runs)}>"
