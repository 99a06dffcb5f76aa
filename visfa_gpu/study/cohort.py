"""A study's tensor as the computations need it, shared by all its runs."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.blocks import Block, Derived, Kept, Source
from visfa_gpu.data import class_codes
from visfa_gpu.device import Array, Device, choose
from visfa_gpu.errors import unknown
from visfa_gpu.study.group import Group
from visfa_gpu.study.memory import Memory
from visfa_gpu.study.store import read_bins, read_tensor
from visfa_gpu.study.texts import read_codes
from visfa_gpu.summary.bins import Bins
from visfa_gpu.summary.codes import bin_codes

# A GPU needs larger blocks than the store's to be kept busy.
GPU_BLOCK_FACTOR = 32


@dataclass(frozen=True)
class FeatureRows:
    """One feature (instance, time) of a stored array, read without the others."""

    rows: Any
    feature: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.rows.shape[:2]

    def read(self, start: int, stop: int) -> Array:
        if isinstance(self.rows, Kept):
            return self.rows.read(start, stop)[:, :, self.feature]
        return self.rows[start:stop, :, self.feature]


def _codes(cuts: np.ndarray, block: Block) -> Array:
    return bin_codes(block["value"], cuts)


class Cohort:
    def __init__(self, root: Group, device: str) -> None:
        self.root = root
        self._wanted_device = device

    @cached_property
    def data(self) -> xr.Dataset:
        return read_tensor(self.root, self.coded)

    @cached_property
    def coded(self) -> dict[str, pd.Categorical]:
        """The label and the attributes, where they are text of few distinct values."""
        return read_codes(self.root)

    @cached_property
    def value(self) -> Any:
        return self.root.rows("value")

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.value.shape

    @cached_property
    def label(self) -> np.ndarray:
        if (coded := self.coded.get("label")) is None:
            return class_codes(self.data)
        return pd.Index(self.classes).get_indexer(coded.categories).astype(np.int32)[coded.codes]

    @cached_property
    def length(self) -> np.ndarray:
        return self.root.array("length")

    @cached_property
    def bins(self) -> Bins:
        return read_bins(self.root)

    @cached_property
    def features(self) -> pd.Index:
        return pd.Index(self.data["feature"].values, name="feature", dtype="str")

    @property
    def classes(self) -> np.ndarray:
        return self.data["class"].values

    @property
    def source(self) -> Source:
        arrays = {"value": self.value, "length": self.length, "label": self.label}
        return Source(arrays, self.root.rows_per_block)

    def feature_index(self, name: object) -> int:
        if not isinstance(name, str) or name not in self.features:
            raise unknown("feature", name, self.features)
        return int(self.features.get_loc(name))

    @cached_property
    def device(self) -> Device:
        """Where the summaries run."""
        return choose("cupy", self._wanted_device)

    @cached_property
    def memory(self) -> Memory:
        return Memory(self.device)

    def blocks(self, **arrays: Any) -> Source:
        """A source of `arrays` for the summaries' device."""
        factor = GPU_BLOCK_FACTOR if self.device == "cuda" else 1
        return Source(arrays, self.root.rows_per_block * factor, self.device)

    def kept_value(self) -> Kept | None:
        """The values, on a GPU with room. The CPU keeps only the far smaller arrays made from them."""
        return self.memory.expect("value", self.value)

    def codes(self, keep: bool) -> Any:
        """Every value's bin."""
        derived = Derived(
            partial(_codes, self.bins.cuts), self.blocks(value=self.kept_value() or self.value), self.shape
        )
        return self.memory.keep("codes", derived, itemsize=1) if keep else derived

    def feature(self, index: int) -> Any:
        return self.memory.keep(("feature", index), FeatureRows(self.kept_value() or self.value, index))
