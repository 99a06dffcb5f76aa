"""The ViSFA dashboard: a scene that the user changes, and an answer for each view of it."""

from visfa_gpu.widgets.dashboard.explorer import Explorer, explore

__all__ = ["Explorer", "explore"]
