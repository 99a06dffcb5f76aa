"""See what a sequence classifier learned, for whole classes.

Names load on first use, so that importing the package stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from visfa_gpu.errors import VisfaError as VisfaError

if TYPE_CHECKING:
    from visfa_gpu import datasets as datasets
    from visfa_gpu import plot as plot
    from visfa_gpu.cluster import NoRCE as NoRCE
    from visfa_gpu.cluster import linkage as linkage
    from visfa_gpu.cluster import stratified_sample as stratified_sample
    from visfa_gpu.data import from_arrays as from_arrays
    from visfa_gpu.data import read_arrays as read_arrays
    from visfa_gpu.data import read_events as read_events
    from visfa_gpu.data import read_table as read_table
    from visfa_gpu.data import read_ts as read_ts
    from visfa_gpu.gng import GNG as GNG
    from visfa_gpu.study import Focus as Focus
    from visfa_gpu.study import Run as Run
    from visfa_gpu.study import Study as Study
    from visfa_gpu.widgets.dashboard import explore as explore
    from visfa_gpu.widgets.gng import VisualGNG as VisualGNG
    from visfa_gpu.widgets.start import start as start

__version__ = "0.1.0"

_FOLDERS = ("datasets", "plot")
_HOMES = {
    "from_arrays": "data",
    "read_events": "data",
    "read_table": "data",
    "read_ts": "data",
    "read_arrays": "data",
    "NoRCE": "cluster",
    "linkage": "cluster",
    "stratified_sample": "cluster",
    "GNG": "gng",
    "Focus": "study",
    "Run": "study",
    "Study": "study",
    "explore": "widgets.dashboard",
    "VisualGNG": "widgets.gng",
    "start": "widgets.start",
}

__all__ = ["VisfaError", *_FOLDERS, *_HOMES]  # noqa: PLE0604, RUF100


def __getattr__(name: str) -> Any:
    if name in _FOLDERS:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
