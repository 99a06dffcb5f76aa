"""The page's words for times, attributes' values and filters."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.plot.axes import steps_of, with_units
from visfa_gpu.study import Focus
from visfa_gpu.widgets.dashboard.scene import Scene

TITLES = {
    "prediction": "Predicted as",
    "correct": "Prediction is right",
    "split": "Data split",
    "fold": "Fold",
}
_DAY_IN_MS = 86_400_000


def time_axis(time: xr.DataArray) -> dict[str, Any]:
    """Each step's place and name, and the edges between steps. Dates are in milliseconds, as in browsers."""
    steps = steps_of(time)
    if time.dtype.kind == "M":
        start = pd.Timestamp(time.values[0]).timestamp() * 1000
        places, edges = (start + _DAY_IN_MS * days for days in (steps.places, steps.edges))
        return {"values": places, "edges": edges, "texts": steps.names, "label": "date", "dates": True}
    units = steps.axis.label.removeprefix("Time (").removesuffix(")")
    # "hours" reads as "hour 3"; a longer phrase follows its number.
    wording = f"{units.removesuffix('s')} {{}}" if units.isalpha() and len(units) > 3 else None
    texts = [wording.format(name) if wording else f"{name} {units}" for name in steps.names]
    return {"values": steps.places, "edges": steps.edges, "texts": texts, "label": units, "dates": False}


def value_text(value: Any) -> str:
    """A bar's label, or what a filter asks for."""
    if isinstance(value, slice):
        value = value.start, value.stop
    if isinstance(value, pd.Interval):
        return f"{value_text(value.left)} to {'<' * (not value.closed_right)}{value_text(value.right)}"
    if isinstance(value, tuple) and len(value) == 2 and not any(isinstance(end, str) for end in value):
        return " to ".join("any" if end is None else value_text(end) for end in value)
    if pd.api.types.is_list_like(value):
        return ", ".join(map(value_text, value)) or "none"
    if pd.isna(value) or value == "":
        return "(missing)"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float | np.floating):
        # A float32's 0.1 arrives as 0.10000000149.
        narrow = np.float32(value)
        return np.format_float_positional(narrow if float(narrow) == value else value, trim="-")
    return str(value)


def attribute_title(scene: Scene, name: str) -> str:
    if name not in scene.data or name in scene.focus.run.instances:
        return TITLES.get(name, name)
    attrs = scene.data[name].attrs
    return with_units(attrs.get("long_name") or name, attrs.get("units"))


def focus_text(focus: Focus) -> str:
    if focus.ranges == ((0, 1),):
        return "All events"
    if not focus.ranges:
        return "No events"
    if focus.by == "weight":
        return "Weight " + ", ".join(f"{low:g}–{high:g}" for low, high in focus.ranges)
    if len(focus.ranges) == 1 and focus.ranges[0][1] == 1:
        return f"Top {100 * (1 - focus.ranges[0][0]):g}% of events"
    return "Percentiles " + ", ".join(f"{100 * low:g}–{100 * high:g}" for low, high in focus.ranges)


def chips(scene: Scene, first: str, last: str) -> list[dict[str, str]]:
    """A chip for each filter. Its name tells `release` which one to drop."""
    focus, texts = scene.focus, {}
    if focus.ranges != ((0, 1),):
        texts["ranges"] = focus_text(focus)
    if focus.time is not None:
        texts["time"] = f"From {first} to {last}"
    if focus.lasso is not None:
        texts["lasso"] = "Inside the lasso"
    for name, wanted in scene.where.items():
        texts[f"where/{name}"] = (
            f"{np.count_nonzero(wanted):,} chosen in Python"
            if name == "instance"
            else f"{attribute_title(scene, name)}: {value_text(wanted)}"
        )
    return [{"name": name, "text": text} for name, text in texts.items()]
