"""How a run stores one method's attributions, with the weights and totals that follow from them."""

import uuid
from dataclasses import dataclass
from typing import Any

import numpy as np

from visfa_gpu.blocks import Kept
from visfa_gpu.data.tensor import DIMS
from visfa_gpu.device import Array, like, namespace, to_host
from visfa_gpu.study.by_feature import write_rows
from visfa_gpu.study.group import Group, GroupWriter
from visfa_gpu.study.memory import Memory
from visfa_gpu.summary.weights import event_weights, in_use

# What each of a method's arrays is called after the method's name.
SUFFIXES = {"attribution": "", "weight": "_weight", "total": "_total"}


def stored_arrays(group: Group, method: str) -> dict[str, Any]:
    roles = SUFFIXES if group.record["methods"][method]["per_value"] else ["weight"]
    return {role: group.rows(method + SUFFIXES[role]) for role in roles}


@dataclass(frozen=True)
class AttributionSink:
    """The arrays `<method>`, `<method>_weight` and, for attributions by value, `<method>_total`."""

    arrays: dict[str, Any]
    # The copies that stay on the GPU for the summaries.
    kept: dict[str, Kept | None]

    @classmethod
    def create(
        cls, writer: GroupWriter, method: str, shape: tuple[int, ...], memory: Memory
    ) -> "AttributionSink":
        """`shape` is (instance, time) or (instance, time, feature)."""
        per_value, key = len(shape) == 3, uuid.uuid4().hex
        writer.record.setdefault("methods", {})[method] = {"per_value": per_value, "id": key}
        parts = {"attribution": slice(len(shape)), "weight": slice(2), "total": slice(0, 3, 2)}
        arrays = {
            role: writer.rows(method + SUFFIXES[role], DIMS[part], shape[part])
            for role, part in parts.items()
            if per_value or role != "total"
        }
        return cls(
            arrays,
            {
                role: memory.expect((key, role), arrays[role])
                for role in (arrays if per_value else ["weight"])
            },
        )

    def write(self, start: int, attribution: Array, length: Array, seen: range | None = None) -> None:
        """Store a block of finite float32 attributions, from either device. Padding becomes 0.

        Steps outside `seen`, the window that the model takes, are no events: they can never be in focus.
        """
        xp = namespace(attribution)
        length = like(length, attribution)
        used = in_use(length, attribution.shape[1])
        if not bool(xp.all(used)):
            attribution = xp.where(used if attribution.ndim == 2 else used[..., None], attribution, 0.0)
        parts, magnitude = {"attribution": attribution}, xp.abs(attribution)
        if attribution.ndim == 3:
            # Products with ones: far quicker than sums over such short axes.
            steps, features = (like(np.ones(size, np.float32), length) for size in magnitude.shape[1:])
            parts["total"], magnitude = steps @ magnitude, magnitude @ features
        parts["weight"] = event_weights(magnitude, length, seen)
        for role, part in parts.items():
            write_rows(self.arrays[role], start, to_host(part))
            if kept := self.kept.get(role):
                kept.put(start, part)
