"""The matrix grid: in which values, and pairs of values, the classes differ. It is one set of axes."""

from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from visfa_gpu.plot.axes import Axis, rounded, with_units, wrapped
from visfa_gpu.plot.inputs import classes_of, heading, result_of
from visfa_gpu.plot.panel import FAINT, MUTED, NOTHING, Panel, message, tint

# Each feature has a square of side 1, and the squares start this far apart.
PITCH = 1.08
WITHHELD = "#c3c7cd"
# A withheld cell has only a dot, this share of its side: a grey cell would pass for a value.
DOT = 0.22


def leading(grid: xr.Dataset) -> np.ndarray:
    """(feature, other, bin, other_bin): the class that each cell is coloured for, where it is commonest."""
    return np.nan_to_num(grid["pair_share"].values, nan=-1.0).argmax(axis=0)


@dataclass(frozen=True)
class Cells:
    """The cells of the bins in use. `row` and `column` are features; `points` is the leading class's lead."""

    row: np.ndarray
    column: np.ndarray
    row_bin: np.ndarray
    column_bin: np.ndarray
    leader: np.ndarray
    points: np.ndarray

    def only(self, kept: np.ndarray) -> "Cells":
        return Cells(*(array[kept] for array in vars(self).values()))


def _cells(grid: xr.Dataset, compared: bool) -> Cells:
    used = np.arange(grid.sizes["bin"]) < grid["n_bins"].values[:, None]
    row, column, row_bin, column_bin = np.nonzero(used[:, None, :, None] & used[None, :, None, :])
    leader = leading(grid)[row, column, row_bin, column_bin]
    at = (leader, row, column, row_bin, column_bin)
    if compared:
        points = np.where(column > row, grid["variation"].values[at], grid["pair_difference"].values[at])
    else:
        points = np.where(column > row, 0.0, grid["pair_share"].values[at])
    cells = Cells(row, column, row_bin, column_bin, leader, 100 * points)
    return cells.only((row != column) | (row_bin == column_bin))


def _axes(grid: xr.Dataset, margin: float, caption: str) -> tuple[Axis, Axis]:
    """The first feature is at the top left. Within a square, values rise rightwards and upwards."""
    bins = [
        (feature, (place + 0.5) / size, grid["bin_label"].values[feature, place])
        for feature, size in enumerate(grid["n_bins"].values)
        for place in range(size)
    ]
    far = (grid.sizes["feature"] - 1) * PITCH
    return (
        Axis(caption, (-0.03, far + 1 + margin), [(PITCH * square + at, text) for square, at, text in bins]),
        Axis("", (-far - 0.03, 1 + margin), [(at - PITCH * square, text) for square, at, text in bins]),
    )


def _key(names: list[str], colours: list[str], present: np.ndarray, most: float) -> list[tuple[str, str]]:
    if len(present) > 2:
        return [(wrapped(names[code], 40, 1), colours[code]) for code in present]
    sign = "+" * (len(present) > 1)
    levels = [(code, strength) for code in present for strength in (1.0, 0.4)]
    return [
        (f"{wrapped(names[code], 30, 1)} {sign}{rounded(most * strength**2)}", tint(colours[code], strength))
        for code, strength in levels
    ]


def _caption(compared: bool, pairs: bool, tallest: float, darkest: float) -> str:
    what = "Lead of the class in which a value is commonest" if compared else "Share of the events in focus"
    lines = [f"{what}, in percentage points.", f"Diagonal: single features (tallest bar {rounded(tallest)})."]
    if pairs:
        lines[1] += f" Below: pairs (full colour {rounded(darkest)})."
    return "\n".join(
        lines + ["Above: pairs, weighted by how much they vary over time."] * (pairs and compared)
    )


def grid(grid: Any, **options: Any) -> hv.Overlay:
    """The matrix grid of `focus.grid()`, or of a Focus or a Run with that method's arguments.

    A cell has the colour of the class in which its values are commonest, and is darker the greater that
    class's lead. With one class in focus, cells show its shares.
    """
    result = result_of(grid, "grid", **options)
    # A result that was cut down or reordered by `feature` alone still has all of `other`.
    kept = result["feature"].values[result.indexes["feature"].isin(result["other"].values)]
    result = result.sel(feature=kept, other=kept)
    names, colours = classes_of(result)
    present = np.flatnonzero(result["events"].values)
    if not len(present) or not result["n_bins"].any():
        return message(NOTHING)
    count, sizes, labels = result.sizes["feature"], result["n_bins"].values, result["bin_label"].values
    cells = _cells(result, compared=len(present) > 1)
    single = cells.row == cells.column
    tallest, darkest = (float(np.nan_to_num(cells.points[part]).max(initial=0)) for part in (single, ~single))

    square = int(np.clip(680 / count, 80, 150 if count > 1 else 300))
    margin = 42 / square
    x, y = _axes(result, margin, _caption(len(present) > 1, count > 1, tallest, darkest))
    side = round(square * (x.limits[1] - x.limits[0]))
    panel = Panel(
        x, y, (max(side, 420),) * 2, heading("Where the classes' values in focus differ", result.attrs)
    )
    features = np.array(list(map(with_units, result["feature"].values, result["units"].values)), dtype=object)

    def draw(group: str, part: Cells, colour: Any, spans: tuple[Any, Any] | None = None) -> None:
        left = PITCH * part.column + part.column_bin / sizes[part.column]
        low, high = spans or (part.row_bin / sizes[part.row], (part.row_bin + 1) / sizes[part.row])
        inset = 0.08 / sizes[part.column] if spans else 0
        ends = (
            left + inset,
            low - PITCH * part.row,
            left + 1 / sizes[part.column] - inset,
            high - PITCH * part.row,
        )
        if group == "Withheld":
            centres = [(ends[side] + ends[side + 2]) / 2 for side in (0, 1)]
            half = DOT / sizes.max() / 2
            panel.boxes(group, [centre + step for step in (-half, half) for centre in centres], colour)
            return
        hover = {"Across": features[part.column] + ": " + labels[part.column, part.column_bin]}
        hover |= {} if spans else {"Up": features[part.row] + ": " + labels[part.row, part.row_bin]}
        hover |= {"Commonest in": np.array(names, dtype=object)[part.leader], "Points": part.points}
        panel.boxes(group, ends, colour, hover)

    pairs = cells.only(~single & (cells.points > 0))
    # The square root keeps one dominant cell, such as no clicks on either page, from bleaching the rest.
    strengths = np.sqrt(pairs.points / darkest)
    draw(
        "Pairs",
        pairs,
        np.array([tint(colours[c], s) for c, s in zip(pairs.leader, strengths, strict=True)], object),
    )

    bars, base = cells.only(single & (cells.points > 0)), 0.5 if len(present) == 2 else 0.0
    downwards = (bars.leader == present[0]) & (len(present) == 2)
    tips = base + np.where(downwards, -1, 1) * (0.97 - base) * bars.points / tallest
    draw(
        "Bars",
        bars,
        np.array(colours, dtype=object)[bars.leader],
        (np.minimum(base, tips), np.maximum(base, tips)),
    )

    unknown = np.isnan(cells.points)
    draw("Withheld", cells.only(unknown & ~single), WITHHELD)
    draw("Withheld", cells.only(unknown & single), WITHHELD, (base + 0.04, base + 0.06))

    starts = PITCH * np.arange(count)
    left, bottom = (corner.reshape(-1, 1) for corner in np.meshgrid(starts, -starts))
    corners = np.array([[0, 0, 1, 0], [1, 0, 1, 1], [1, 1, 0, 1], [0, 1, 0, 0]]).T
    panel.segments(
        "Frames", [(at + step).ravel() for at, step in zip((left, bottom) * 2, corners, strict=True)], FAINT
    )
    panel.segments("Zero", (starts, base - starts, starts + 1, base - starts), MUTED)
    titles = [wrapped(name, square // 6, 3) for name in features]
    panel.text(starts + 0.5, 1 + margin / 2, titles, 7.5)
    panel.text(x.limits[1] - margin / 2, 0.5 - starts, titles, 7.5, turned=True)
    key = _key(names, colours, present, darkest) if darkest else [(names[c], colours[c]) for c in present]
    panel.key(key + [("Too few to show", WITHHELD)] * bool(unknown.any()))
    return panel.figure(tick_points=min(8.0, square / 14), turn_ticks=True)
