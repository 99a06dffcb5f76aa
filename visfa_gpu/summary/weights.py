"""Event weights: how much of its instance's attribution an event holds, against an even share."""

from visfa_gpu.device import Array, namespace


def in_use(length: Array, steps: int) -> Array:
    """(instance, time): true for the steps that are not padding."""
    xp = namespace(length)
    return xp.arange(steps, dtype=length.dtype, device=length.device) < length[:, None]


def event_weights(magnitude: Array, length: Array, seen: range | None = None) -> Array:
    """float32 weights from absolute attributions (instance, time). 1 is an even share.

    Padding is NaN, as are the steps outside `seen`. An instance with no attribution at all has weight 0
    throughout: nothing in it was looked at.
    """
    xp = namespace(magnitude, length)
    used = in_use(length, magnitude.shape[1])
    if seen is not None and len(seen) < magnitude.shape[1]:
        steps = xp.arange(magnitude.shape[1], device=length.device)
        used &= (steps >= seen.start) & (steps < seen.stop)
        length = xp.count_nonzero(used, axis=1)
    magnitude = xp.where(used, xp.astype(magnitude, xp.float64), 0.0)
    total = xp.sum(magnitude, axis=1)
    scale = xp.astype(length, xp.float64) / xp.where(total > 0, total, 1.0)
    return xp.where(used, xp.astype(magnitude * scale[:, None], xp.float32), xp.nan)
