"""Tallies stored for each tenth of a run's events, so that a choice of percentile bars is a sum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from visfa_gpu.blocks import Block, map_blocks
from visfa_gpu.device import namespace, to_host
from visfa_gpu.study.evidence import TENTHS, Evidence
from visfa_gpu.summary import tally
from visfa_gpu.summary.contrast import feature_pairs
from visfa_gpu.summary.mask import Cut, Scope, in_focus
from visfa_gpu.summary.percentiles import Spread

GRID_FEATURES = 16


def _each_tenth(
    scopes: Sequence[Scope], classes: int, pairs: np.ndarray, block: Block
) -> tuple[tally.Tally, np.ndarray]:
    xp = namespace(block["weight"])
    parts, touched = [], np.zeros(len(block), dtype=np.uint16)
    for tenth, scope in enumerate(scopes):
        parts.append(
            tally.by_feature(scope, classes, block)
            | {"cells": tally.by_pair(scope, classes, pairs, block)["cells"]}
            | {"steps": tally.by_step(scope, classes, block)["in_focus"]}
        )
        touched |= to_host(xp.any(in_focus(scope, block), axis=1)).astype(np.uint16) << tenth
    return {name: np.stack([part[name] for part in parts]) for name in parts[0]}, touched


def count_deciles(evidence: Evidence, order: np.ndarray, whole: tally.Tally) -> dict[str, np.ndarray]:
    """The arrays of `Deciles`. `order` ranks the features; `whole` has tallies that no range changes."""
    cuts = evidence.cuts_at(TENTHS, "percentile")
    classes, features = len(evidence.cohort.classes), order[:GRID_FEATURES]
    scopes = [Scope((span,), 0, evidence.cohort.shape[1]) for span in pairwise(cuts)]
    source = evidence.source("weight", "codes", *(["attribution"] if evidence.per_value else []))
    count = partial(_each_tenth, scopes, classes, feature_pairs(features))
    total: tally.Tally = {}
    touched = []
    for part, tenths in map_blocks(count, source, label="Counting events", concurrent=True):
        total = tally.add(total, part) if total else part
        touched.append(tenths)
    sets = evidence.cohort.label.astype(np.int64) * 1024 + np.concatenate(touched)
    spread = evidence.spread
    return {
        **total,
        **{f"whole_{name}": array for name, array in whole.items()},
        "features": features,
        # (class, set of tenths as bits): the instances that have events in just those tenths.
        "instances": np.bincount(sets, minlength=classes * 1024).reshape(classes, 1024),
        "cuts": np.array([[cut.weight, cut.tied_below] for cut in cuts]),
        "spread": np.array([spread.events, spread.least, spread.greatest]),
        "weight_sample": spread.sample,
    }


@dataclass(frozen=True)
class Deciles:
    """Gives what the functions of `summary.tally` would, for all instances and steps."""

    arrays: Mapping[str, np.ndarray]

    def prime(self, evidence: Evidence) -> None:
        """Spare the evidence its passes over the weights."""
        events, least, greatest = self.arrays["spread"].tolist()
        evidence.spread = Spread(int(events), least, greatest, self.arrays["weight_sample"])
        evidence.cuts.update(zip(TENTHS, (Cut(*cut) for cut in self.arrays["cuts"].tolist()), strict=True))

    def whole(self, *names: str) -> tally.Tally:
        return {name: self.arrays[f"whole_{name}"] for name in names}

    def by_feature(self, tenths: list[int]) -> tally.Tally:
        names = [name for name in ("count", "in_focus") if name in self.arrays]
        return {name: self.arrays[name][tenths].sum(axis=0) for name in names}

    def by_step(self, tenths: list[int]) -> tally.Tally:
        return {"in_focus": self.arrays["steps"][tenths].sum(axis=0)}

    def by_pair(self, tenths: list[int], features: np.ndarray) -> tally.Tally | None:
        """None unless all the features are among those whose pairs were counted."""
        counted = self.arrays["features"].tolist()
        if not set(features.tolist()) <= set(counted):
            return None
        first, second = feature_pairs(np.array([counted.index(feature) for feature in features])).T
        row, column = np.maximum(first, second), np.minimum(first, second)
        cells = self.arrays["cells"][np.ix_(np.array(tenths, int), row * (row + 1) // 2 + column)].sum(axis=0)
        cells[first < second] = cells[first < second].swapaxes(3, 4)
        touching = np.arange(1024) & sum(1 << tenth for tenth in tenths) > 0
        return {"cells": cells, "instances": self.arrays["instances"][:, touching].sum(axis=1)}
