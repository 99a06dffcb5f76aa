"""Where the attribution lies: by feature, by weight and by time."""

from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from visfa_gpu.errors import whole_number
from visfa_gpu.plot.axes import Axis, from_zero, steps_of, wrapped
from visfa_gpu.plot.inputs import classes_of, heading, result_of
from visfa_gpu.plot.panel import MUTED, SLATE, Panel, message, side_by_side, tint
from visfa_gpu.summary.contrast import ratio

PANEL = (220, 180)
WHEN = "When the events in focus fall"


def ranking(ranking: Any, n_features: int = 20) -> hv.Overlay:
    """Bars for the top features of `focus.rank()`, or of a Focus or a Run."""
    whole = result_of(ranking, "rank")
    table = whole.head(whole_number("n_features", n_features))
    if "contribution" in table:
        label = "Absolute contribution per instance"
        series = {"contribution": ("All events", tint(SLATE, 0.4)), "in_focus": ("Events in focus", SLATE)}
    else:
        label, series = "Difference between the classes in focus (score)", {"score": ("", SLATE)}
    longest = table[next(iter(series))].to_numpy(float)
    if np.isnan(longest).all():
        return message(
            "Nothing to rank: "
            + (
                "no instance is selected."
                if "contribution" in table
                else "the score compares two or more classes."
            ),
        )

    rows = -np.arange(len(table), dtype=float)
    names = Axis(
        "",
        (rows[-1] - 0.7, 0.7),
        [(row, wrapped(name, 36, 1)) for row, name in zip(rows, table.index, strict=True)],
    )
    title = "Features by importance" + (
        f": top {len(table)} of {len(whole):,}" if len(table) < len(whole) else ""
    )
    panel = Panel(from_zero(label, longest), names, (480, 24 + 18 * len(table)), heading(title, whole.attrs))
    hover = {"Feature": table.index.to_numpy(object)}
    hover |= {name.replace("_", " ").capitalize(): table[name].to_numpy() for name in table}
    for column, (_, colour) in series.items():
        ends = (0, rows - 0.36, table[column].fillna(0), rows + 0.36)
        panel.boxes(column.title(), ends, colour, None if column == "in_focus" else hover)
    panel.key([entry for entry in series.values() if entry[0]])
    return panel.figure()


def time_shares(histogram: xr.Dataset) -> xr.DataArray:
    """(class, time): the share of a class's events in focus that falls on each step."""
    counts = histogram["in_focus"]
    return counts.copy(data=ratio(counts.values, counts.values.sum(axis=1, keepdims=True)))


def timing_panel(shares: xr.DataArray, size: tuple[int, int], title: str = "") -> Panel:
    """NaN leaves a gap."""
    names, colours = classes_of(shares)
    steps, percent = steps_of(shares["time"]), 100 * shares.values
    present = np.flatnonzero(~np.isnan(percent).all(axis=1))
    panel = Panel(steps.axis, from_zero("Share of a class's events in focus", percent, "%"), size, title)
    for code in present:
        panel.line("Timing", np.repeat(steps.edges, 2)[1:-1], np.repeat(percent[code], 2), colours[code])
    panel.key([(wrapped(names[code], 40, 1), colours[code]) for code in present])
    return panel if len(present) else panel.say("Too little is in focus.")


def timing(histogram: Any) -> hv.Overlay:
    """When each class's events are in focus, from `focus.histogram()`, a Focus or a Run."""
    result = result_of(histogram, "histogram")
    return timing_panel(time_shares(result), (480, 200), heading(WHEN, result.attrs)).figure()


def histogram(histogram: Any) -> hv.Layout:
    """`focus.histogram()`, or that of a Focus or a Run: events by weight, the weights that each tenth of
    the events spans, and when each class's events are in focus."""
    result = result_of(histogram, "histogram")
    names, colours = classes_of(result)
    events = result["events"].values
    present = np.flatnonzero(events.sum(axis=1))

    edges, shares = result["weight_edge"].values, 100 * ratio(events, events.sum(axis=1, keepdims=True))
    by_weight = Panel(
        Axis("Weight", (0.0, 1.0)), from_zero("Share of the class's events", shares, "%"), PANEL
    )
    room = 0.09 / max(len(present), 1)
    for place, code in enumerate(present):
        left = edges[:-1] + 0.005 + place * room
        hover = {"Class": names[code], "Events": events[code]}
        by_weight.boxes("Events", (left, 0, left + room, shares[code]), colours[code], hover)

    weights, tenths = result["percentile_edge"].values, np.arange(0, 100, 10)
    by_tenth = Panel(Axis("Percentile of events", (0.0, 100.0)), Axis("Weight", (0.0, 1.02)), PANEL)
    # A tenth whose events all weigh the same would have no height.
    ends = (tenths + 0.5, weights[:-1], tenths + 9.5, np.maximum(weights[1:], weights[:-1] + 0.006))
    by_tenth.boxes("Tenths", ends, MUTED, {"From weight": weights[:-1], "To weight": weights[1:]})

    if not len(present):
        by_weight.say("No instance is selected.")
    panels = [by_weight, by_tenth, timing_panel(time_shares(result), PANEL)]
    return side_by_side(panels, 3, heading("The events' weights", result.attrs))
