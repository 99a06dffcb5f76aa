"""Figures of a focus's results, as HoloViews objects for the Bokeh and Matplotlib back ends.

Names load on first use, so that the palette can be had without HoloViews.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from visfa_gpu.plot.export import save as save
    from visfa_gpu.plot.instances import instance as instance
    from visfa_gpu.plot.instances import projection as projection
    from visfa_gpu.plot.learning import history as history
    from visfa_gpu.plot.matrix import grid as grid
    from visfa_gpu.plot.temporal import flows as flows
    from visfa_gpu.plot.temporal import patterns as patterns
    from visfa_gpu.plot.weights import histogram as histogram
    from visfa_gpu.plot.weights import ranking as ranking
    from visfa_gpu.plot.weights import timing as timing

_HOMES = {
    "ranking": "weights",
    "histogram": "weights",
    "timing": "weights",
    "grid": "matrix",
    "patterns": "temporal",
    "flows": "temporal",
    "projection": "instances",
    "instance": "instances",
    "history": "learning",
    "save": "export",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
