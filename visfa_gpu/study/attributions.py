"""How a run stores one method's attributions, with the weights and totals that follow from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from visfa_gpu.data.tensor import DIMS
from visfa_gpu.device import Array, like, namespace, to_host
from visfa_gpu.study.group import GroupWriter
from visfa_gpu.summary.weights import event_weights, in_use


@dataclass(frozen=True)
class AttributionSink:
    """The arrays `<method>`, `<method>_weight` and, for attributions by value, `<method>_total`."""

    attribution: Any
    weight: Any
    total: Any | None

    @classmethod
    def create(cls, writer: GroupWriter, method: str, shape: tuple[int, ...]) -> "AttributionSink":
        """`shape` is (instance, time) or (instance, time, feature)."""
        writer.record.setdefault("methods", {})[method] = {"per_value": len(shape) == 3}
        return cls(
            writer.rows(method, DIMS[: len(shape)], shape),
            writer.rows(f"{method}_weight", DIMS[:2], shape[:2]),
            writer.rows(f"{method}_total", DIMS[::2], shape[::2]) if len(shape) == 3 else None,
        )

    def write(self, start: int, attribution: Array, length: Array) -> None:
        """Store a block of finite float32 attributions, from either device. Padding becomes 0."""
        xp = namespace(attribution)
        rows = slice(start, start + attribution.shape[0])
        length = like(length, attribution)
        used = in_use(length, attribution.shape[1])
        if not bool(xp.all(used)):
            attribution = xp.where(used if self.total is None else used[..., None], attribution, 0.0)
        magnitude = xp.abs(attribution)
        if self.total is not None:
            # Products with ones: far quicker than sums over such short axes.
            steps, features = (like(np.ones(size, np.float32), length) for size in magnitude.shape[1:])
            self.total[rows] = to_host(steps @ magnitude)
            magnitude = magnitude @ features
        self.attribution[rows] = to_host(attribution)
        self.weight[rows] = to_host(event_weights(magnitude, length))
