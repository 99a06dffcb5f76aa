"""One attribution method of one run, as the arrays that summaries read: for all instances, or a sample."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from visfa_gpu.blocks import Source, take_rows
from visfa_gpu.device import to_device
from visfa_gpu.study.attributions import stored_arrays
from visfa_gpu.study.cohort import Cohort
from visfa_gpu.study.group import Group
from visfa_gpu.summary.codes import bin_codes
from visfa_gpu.summary.mask import HIGHEST, LOWEST, Cut
from visfa_gpu.summary.percentiles import Spread, percentile_cuts, weight_spread

TENTHS = tuple(tenth / 10 for tenth in range(11))
SAMPLE_INSTANCES = 10_000
SAMPLE_CELLS = 2**23
LEAST_SAMPLE = 500


class Evidence:
    """`arrays` makes `weight`, `codes` and, for attributions by value, `attribution` and `total`."""

    def __init__(
        self,
        cohort: Cohort,
        arrays: Mapping[str, Callable[[], Any]],
        feature: Callable[[int], Any],
        rows: np.ndarray | None = None,
    ) -> None:
        self.cohort = cohort
        self.feature = feature
        # The instances of a sample; None for all.
        self.rows = rows
        self.cuts: dict[float, Cut] = {}
        self.latest_sequences: dict[object, Any] = {}
        self._arrays = arrays

    @property
    def per_value(self) -> bool:
        return "attribution" in self._arrays

    def own(self, by_instance: np.ndarray) -> np.ndarray:
        return by_instance if self.rows is None else by_instance[self.rows]

    def source(self, *names: str, selected: np.ndarray | None = None) -> Source:
        """Blocks of the named arrays, with `label`, and `selected` if there is a filter."""
        arrays = {name: self._arrays[name]() for name in names} | {"label": self.own(self.cohort.label)}
        if selected is not None:
            arrays["selected"] = self.own(selected)
        return self.cohort.blocks(**arrays)

    @cached_property
    def spread(self) -> Spread:
        return weight_spread(self.source("weight"))

    def cuts_at(self, levels: Iterable[float], by: str) -> list[Cut]:
        """The cuts at levels from 0 to 1, which are percentiles or shares of the run's greatest weight."""
        levels = list(levels)
        if by == "weight":
            ends = {0: LOWEST, 1: HIGHEST}
            greatest = self.spread.greatest or 1.0
            return [ends.get(level) or Cut(float(np.float32(level * greatest))) for level in levels]  # type: ignore[call-overload]
        if unknown := [level for level in levels if level not in self.cuts]:
            self.cuts.update(percentile_cuts(self.source("weight"), self.spread, unknown))
        return [self.cuts[level] for level in levels]


def sample_size(cohort: Cohort) -> int:
    """The instances behind a quick answer: all of them, unless a sample would be much quicker."""
    instances, steps, features = cohort.shape
    size = int(np.clip(SAMPLE_CELLS // (steps * features), LEAST_SAMPLE, SAMPLE_INSTANCES))
    return size if instances > 2 * size else instances


def whole_evidence(cohort: Cohort, group: Group, method: str, keep: bool = True) -> Evidence:
    """With `keep`, what is read stays in the cohort's memory for the next summary."""
    key = group.record["methods"][method]["id"]

    def kept(role: str, rows: Any) -> Callable[[], Any]:
        return lambda: cohort.memory.keep((key, role), rows) if keep else rows

    arrays = {role: kept(role, rows) for role, rows in stored_arrays(group, method).items()}
    return Evidence(cohort, {**arrays, "codes": partial(cohort.codes, keep)}, cohort.feature)


def sampled_evidence(whole: Evidence, group: Group, method: str) -> Evidence:
    """A uniform sample of the instances, drawn once and stored with the run."""
    cohort = whole.cohort

    def draw() -> dict[str, np.ndarray]:
        rows = np.sort(np.random.default_rng(0).choice(cohort.shape[0], sample_size(cohort), replace=False))
        source = Source({"value": cohort.value, **stored_arrays(group, method)}, group.rows_per_block)
        return {"rows": rows, **take_rows(source, rows, label="Drawing a sample").arrays}

    drawn = dict(group.cached(f"sample-{method}", draw))
    rows = drawn.pop("rows")
    arrays = {role: to_device(array, cohort.device) for role, array in drawn.items()}
    arrays["codes"] = bin_codes(arrays["value"], cohort.bins.cuts)
    makers = {role: lambda array=array: array for role, array in arrays.items()}
    sample = Evidence(cohort, makers, lambda index: arrays["value"][:, :, index], rows)
    # Weights keep the whole run's scale, whose greatest the sample is unlikely to hold.
    own = sample.spread
    sample.spread = Spread(own.events, own.least, whole.spread.greatest, own.sample)
    return sample
