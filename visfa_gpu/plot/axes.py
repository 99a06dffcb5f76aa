"""Axes and their wording."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from textwrap import fill

import numpy as np
import pandas as pd
import xarray as xr

Ticks = Sequence[tuple[float, str]]


@dataclass(frozen=True)
class Axis:
    """Without `ticks` the back end chooses them. Panels with the same `link` pan and zoom together."""

    label: str
    limits: tuple[float, float]
    ticks: Ticks | None = None
    link: str = ""

    def unlabelled(self) -> "Axis":
        """For a panel that reads its scale from the one beside it."""
        blank = [(place, " ") for place, _ in self.ticks or []]
        return replace(self, label="", ticks=blank, link=self.link or self.label)


def printable(text: object) -> str:
    """A control character would break an SVG file."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in str(text))


def wrapped(text: object, width: int, lines: int = 2) -> str:
    """Folded to fit. What is still too long loses its middle, since names often differ only at the end."""
    text = " ".join(printable(text).split())
    short, keep = text, min(len(text), width * lines)
    while (folded := fill(short, width)).count("\n") >= lines:
        keep -= 1
        short = f"{text[: keep - keep // 3]}…{text[len(text) - keep // 3 :]}"
    return folded


def with_units(name: object, units: object) -> str:
    return f"{name} ({units})" if units else str(name)


def rounded(number: float) -> str:
    """Two digits, and never an exponent."""
    return np.format_float_positional(number, 2, fractional=False, trim="-")


def round_ticks(low: float, high: float, most: int = 5, whole: bool = False, suffix: str = "") -> Ticks:
    # Not at the top: the dashboard uses this module, and has no need of Matplotlib.
    from matplotlib.ticker import MaxNLocator

    locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole)
    places = [place for place in map(float, locator.tick_values(low, high)) if low <= place <= high]
    return [(place, f"{round(place, 30) + 0.0:,.9g}{suffix}".replace("-", "−")) for place in places]


def from_zero(label: str, values: np.ndarray, suffix: str = "", most: int = 5) -> Axis:
    top = 1.05 * float(np.nan_to_num(values).max(initial=0.0)) or 1.0
    return Axis(label, (0.0, top), round_ticks(0.0, top, most, suffix=suffix))


@dataclass(frozen=True)
class Steps:
    """A time coordinate on the page: each step's place, its name, and the edges between steps."""

    places: np.ndarray
    edges: np.ndarray
    names: np.ndarray
    axis: Axis


def steps_of(time: xr.DataArray) -> Steps:
    index, units = time.to_index(), time.attrs.get("units") or "steps"
    if index.dtype.kind == "m":
        units = next((u for u in ("days", "hours", "minutes") if index[-1] >= pd.Timedelta(3, u)), "seconds")
        index = index / pd.Timedelta(1, units)
    dated = index.dtype.kind == "M"
    places = np.asarray((index - index[0]) / pd.Timedelta(days=1) if dated else index, dtype=float)
    half = np.diff(places) / 2 if len(places) > 1 else np.array([0.5])
    edges = np.concatenate([places[:1] - half[0], places[:-1] + half, places[-1:] + half[-1]])
    limits = (float(edges[0]), float(edges[-1]))
    if not dated:
        names = np.array([f"{place:,.9g}" for place in places], dtype=object)
        return Steps(places, edges, names, Axis(with_units("Time", units), limits))
    names = index.astype(str).to_numpy(object)
    marked = np.unique(np.searchsorted(places, np.array([0.12, 0.5, 0.88]) * places[-1]))
    ticks = [(float(places[step]), names[step].replace(" ", "\n")) for step in marked]
    return Steps(places, edges, names, Axis("Date", limits, ticks))
