"""Sizes past which input is refused, since it is far more often a mistake than a need."""

from visfa_gpu.errors import VisfaError

MOST_CLASSES = 100
MOST_CATEGORIES = 1_000
MOST_FEATURES = 20_000
MOST_STEPS = 100_000
MOST_INSTANCE_CELLS = 2**26
MOST_CELLS = 50 * 10**9


def check_size(instances: int, steps: int, features: int, advice: str) -> None:
    """Refuse a dense tensor that is too large, before any of it is made."""
    for size, limit, what in (
        (features, MOST_FEATURES, "features"),
        (steps, MOST_STEPS, "steps"),
        (steps * features, MOST_INSTANCE_CELLS, "cells for each instance"),
        (instances * steps * features, MOST_CELLS, "cells"),
    ):
        if size > limit:
            raise VisfaError(
                f"The tensor would be {instances:,} instances x {steps:,} steps x {features:,} features; "
                f"the limit is {limit:,} {what}. {advice}"
            )
