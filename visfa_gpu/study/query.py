"""A focus made concrete for one body of evidence: its scope, and its tallies by the quickest exact route."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from visfa_gpu.blocks import Block
from visfa_gpu.device import to_host
from visfa_gpu.study.deciles import Deciles
from visfa_gpu.study.evidence import TENTHS, Evidence
from visfa_gpu.summary import patterns, tally
from visfa_gpu.summary.contrast import feature_pairs, ratio, scores
from visfa_gpu.summary.mask import HIGHEST, LOWEST, Scope
from visfa_gpu.summary.sentence import busiest_window

Ranges = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Query:
    evidence: Evidence
    ranges: Ranges
    by: str
    steps: range
    # None selects every instance.
    selected: np.ndarray | None
    no_better_than_chance: bool
    # Given only where no instance or step is filtered out.
    deciles: Deciles | None = None
    _identity: object = field(default_factory=object, init=False)
    _windows: dict[int, tuple[int, int]] = field(default_factory=dict, init=False)

    @property
    def exact(self) -> bool:
        return self.evidence.rows is None

    @property
    def classes(self) -> int:
        return len(self.evidence.cohort.classes)

    @cached_property
    def scope(self) -> Scope:
        cuts = self.evidence.cuts_at([end for span in self.ranges for end in span], self.by)
        return Scope(tuple(zip(cuts[::2], cuts[1::2], strict=True)), self.steps.start, self.steps.stop)

    @property
    def any_weight(self) -> Scope:
        return Scope(((LOWEST, HIGHEST),), self.steps.start, self.steps.stop)

    @cached_property
    def class_sizes(self) -> np.ndarray:
        label = self.evidence.own(self.evidence.cohort.label)
        chosen = label if self.selected is None else label[self.evidence.own(self.selected)]
        return np.bincount(chosen, minlength=self.classes)

    @cached_property
    def tenths(self) -> list[int] | None:
        """The percentile bars that make up the ranges, if they are whole bars."""
        if self.by != "percentile" or not all(end in TENTHS for span in self.ranges for end in span):
            return None
        return [tenth for low, high in self.ranges for tenth in range(round(low * 10), round(high * 10))]

    def _tally(self, function: Callable[[Block], tally.Tally], *names: str) -> tally.Tally:
        return tally.tally(function, self.evidence.source(*names, selected=self.selected), "Counting events")

    @cached_property
    def by_feature(self) -> tally.Tally:
        if self.deciles and self.tenths is not None:
            return self.deciles.by_feature(self.tenths)
        names = ["weight", "codes", *(["attribution"] if self.evidence.per_value else [])]
        return self._tally(partial(tally.by_feature, self.scope, self.classes), *names)

    @cached_property
    def magnitude(self) -> tally.Tally:
        if self.deciles:
            return self.deciles.whole("total")
        whole_time = len(self.steps) == self.evidence.cohort.shape[1]
        return self._tally(
            partial(tally.magnitude, self.any_weight), "total" if whole_time else "attribution"
        )

    @cached_property
    def by_weight(self) -> tally.Tally:
        if self.deciles:
            return self.deciles.whole("bars", "weight", "events")
        scales = [self.evidence.cuts_at(TENTHS, by) for by in ("weight", "percentile")]
        return self._tally(partial(tally.by_weight, self.any_weight, self.classes, scales), "weight")

    def by_step(self) -> tally.Tally:
        if self.deciles and self.tenths is not None:
            return self.deciles.by_step(self.tenths)
        return self._tally(partial(tally.by_step, self.scope, self.classes), "weight")

    def by_pair(self, features: np.ndarray) -> tally.Tally:
        stored = self.deciles and self.tenths is not None and self.deciles.by_pair(self.tenths, features)
        count = partial(tally.by_pair, self.scope, self.classes, feature_pairs(features))
        return stored or self._tally(count, "weight", "codes")

    def by_move(self, feature: int) -> tally.Tally:
        source = self.evidence.source("weight", selected=self.selected)
        count = partial(tally.by_move, self.scope, self.classes, self.evidence.cohort.bins.cuts[feature])
        return tally.tally(count, source.plus(feature=self.evidence.feature(feature)))

    def sequences(
        self, features: Sequence[int], any_weight: bool = False, keep: bool = True
    ) -> list[patterns.Sequences]:
        """The evidence keeps the latest, since a pattern and its sentence ask for the same."""
        key, latest = (self._identity, *features, any_weight), self.evidence.latest_sequences
        if (found := latest.get(key)) is None:
            if keep:
                latest.clear()
            arrays = {f"feature {index}": self.evidence.feature(index) for index in features}
            source = self.evidence.source("weight", selected=self.selected).plus(**arrays)
            scope = self.any_weight if any_weight else self.scope
            found = patterns.sequences(source, list(arrays), scope, self.classes)
            if keep:
                latest[key] = found
        return found

    def busiest_window(self, feature: int) -> tuple[int, int]:
        """Where most of the feature's values in focus lie, in steps from the time window's start."""
        if feature not in self._windows:
            by_class = self.sequences([feature], keep=False)
            self._windows[feature] = busiest_window([to_host(found.values) for found in by_class])
        return self._windows[feature]

    def measured(self, feature: int) -> list[np.ndarray]:
        """Each class's values in the time window, whatever their weight."""
        source = self.evidence.source("weight", selected=self.selected)
        source = source.plus(feature=self.evidence.feature(feature))
        return patterns.measured_values(source, self.any_weight, self.classes)

    def per_instance(self, total: np.ndarray) -> np.ndarray:
        return ratio(total, self.class_sizes.sum())

    def scores(self) -> np.ndarray:
        return scores(self.by_feature["count"], self.evidence.cohort.bins.sizes)

    def order(self) -> np.ndarray:
        """The features, most important first."""
        importance = self.magnitude["total"] if self.evidence.per_value else self.scores()
        return np.argsort(-importance, kind="stable")
