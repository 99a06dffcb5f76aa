"""The part that each instance plays in a run: its split, its fold and its group."""

from dataclasses import dataclass, fields

import numpy as np

from visfa_gpu.blocks import Source
from visfa_gpu.models.splits import PARTS, TEST
from visfa_gpu.study.group import Group, GroupWriter
from visfa_gpu.study.texts import spread


@dataclass(frozen=True)
class Design:
    # Positions in PARTS.
    split: np.ndarray
    fold: np.ndarray | None = None
    group: np.ndarray | None = None

    @classmethod
    def read(cls, run: Group) -> "Design":
        return cls(**{name: run.array(name) for name in run.record["design"]})

    def write(self, writer: GroupWriter) -> None:
        writer.record["design"] = [each.name for each in fields(self) if getattr(self, each.name) is not None]
        for name in writer.record["design"]:
            writer.array(name, ["instance"], getattr(self, name))

    @property
    def scored(self) -> np.ndarray:
        """The held-out instances or, where none are known, all."""
        tested = self.split == TEST
        return tested if tested.any() else ~tested

    def added_to(self, source: Source) -> Source:
        return source if self.fold is None else source.plus(fold=self.fold)

    def columns(self) -> dict[str, np.ndarray]:
        """For `Run.instances`."""
        split = {"split": spread(np.array(PARTS, object), self.split)}
        return split if self.fold is None else {**split, "fold": self.fold + 1}
