"""Visual GNG: a growing neural gas to watch, steer and cluster."""

from visfa_gpu.widgets.gng.explorer import VisualGNG

__all__ = ["VisualGNG"]
