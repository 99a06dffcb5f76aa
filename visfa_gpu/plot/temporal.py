"""Values over time, class beside class: the quantile bands of the patterns, and the flows between bins."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from visfa_gpu.errors import VisfaError
from visfa_gpu.plot.axes import Axis, Steps, round_ticks, rounded, steps_of, with_units, wrapped
from visfa_gpu.plot.inputs import classes_of, heading, result_of
from visfa_gpu.plot.panel import FAINT, INK, NOTHING, Panel, message, side_by_side, tint
from visfa_gpu.summary.contrast import ratio

MOST_COLUMNS = 3
# A step with this many values has quantiles that one wild value cannot throw far.
STEADY = 10
STAGES = {"denoised": "patterns in focus", "focus": "values in focus", "raw": "all measured values"}
# Positions among the quantiles, and the strength of the colour between them.
BANDS = {"Middle 80%": (0, 4, 0.22), "Middle 40%": (1, 3, 0.5)}
COUNT_STRENGTH = THIN_STRENGTH = 0.38


@dataclass(frozen=True)
class Scale:
    """One feature's vertical axis: its values, and above them a strip for the counts, on a log scale."""

    low: float
    high: float
    most: int

    @classmethod
    def of(cls, parts: Sequence[xr.Dataset]) -> "Scale":
        """From the feature's part of every result, so that all panels share it."""
        band = np.concatenate([part["band"].values.ravel() for part in parts])
        counts = np.concatenate(
            [part["contributing"].broadcast_like(part["band"]).values.ravel() for part in parts]
        )
        values = band[np.isfinite(band)]
        steady = band[np.isfinite(band) & (counts >= STEADY)]
        if len(steady) and (reach := np.ptp(steady)):
            values = values[(values >= steady.min() - reach) & (values <= steady.max() + reach)]
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
        high = high if high > low else low + max(1.0, abs(low) / 10)
        return cls(low - 0.05 * (high - low), high + 0.05 * (high - low), int(counts.max(initial=1)))

    @property
    def floor(self) -> float:
        return self.high + 0.06 * (self.high - self.low)

    def count(self, counts: Any) -> Any:
        return self.floor + 0.24 * (self.high - self.low) * np.log1p(counts) / np.log1p(self.most)

    def axis(self, label: str) -> Axis:
        top = int(str(self.most)[0].ljust(len(str(self.most)), "0"))
        marks = [count for count in (1, 10, 100, 1000) if count**2 <= 1.5 * top and count < top][-1:]
        counts = [(float(self.count(count)), f"n = {count:,}") for count in (*marks, top)]
        limits = (self.low, float(self.count(self.most * 1.3)))
        return Axis(label, limits, [*round_ticks(self.low, self.high), *counts])


def _with_gaps(steps: Steps, band: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places and values for lines that stop at gaps, yet span each step that they have, even a lone one."""
    known = np.pad(~np.isnan(band[0]), 1)
    inside = known[1:-1]
    kept = np.stack([inside & ~known[:-2], inside | known[:-2], inside & ~known[2:]], axis=1).ravel()
    places = np.stack([steps.edges[:-1], steps.places, steps.edges[1:]], axis=1).ravel()
    return places[kept], np.repeat(band, 3, axis=1)[:, kept]


def _has_thin_steps(patterns: xr.Dataset) -> bool:
    counts = patterns["contributing"].values
    return bool(((counts > 0) & (counts < STEADY)).any())


def _draw_pattern(panel: Panel, pattern: xr.Dataset, steps: Steps, scale: Scale, colour: str) -> None:
    band, counts = pattern["band"].values, pattern["contributing"].values
    panel.segments("Rule", (steps.edges[0], scale.floor, steps.edges[-1], scale.floor), FAINT)
    if not counts.any():
        panel.say("Too few values to show")
        return
    places, values = _with_gaps(steps, np.clip(band, scale.low, scale.high))
    for low, high, strength in BANDS.values():
        panel.band(places, values[low], values[high], tint(colour, strength))
    if _has_thin_steps(pattern):
        panel.line("Thin", places, values[2], tint(colour, THIN_STRENGTH))
        places, values = _with_gaps(
            steps, np.where(counts >= STEADY, np.clip(band, scale.low, scale.high), np.nan)
        )
    if len(places):
        panel.line("Median", places, values[2], colour)
    used = counts > 0
    hover = {"Time": steps.names[used], "Values": counts[used]}
    hover |= {
        f"Percentile {100 * level:.0f}": row[used]
        for level, row in zip(pattern["quantile"].values, band, strict=True)
    }
    ends = (steps.edges[:-1][used], scale.floor, steps.edges[1:][used], scale.count(counts[used]))
    panel.boxes("Counts", ends, tint(colour, COUNT_STRENGTH), hover, joined=True)


def _rows(by_class: Sequence[Sequence[int]]) -> list[Sequence[int | None]]:
    """A column for each class or, where they would not fit, one class after another."""
    if len(by_class) <= MOST_COLUMNS:
        return list(zip_longest(*by_class))
    items = iter([item for items in by_class for item in items])
    return list(zip_longest(*[items] * MOST_COLUMNS))


def _size(columns: int, height: int) -> tuple[int, int]:
    return {1: 560, 2: 350, 3: 225}[columns], height


def _pattern_title(pattern: xr.Dataset, name: str, number: int | None, width: int) -> str:
    title = wrapped(name, width - 11 * bool(number), 1) + (f", pattern {number}" if number else "")
    share = float(pattern["share"])
    percent = "under 1%" if share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"
    return f"{title}\nn = {int(pattern['members']):,} ({percent} of the class)"


def _pattern_panels(
    result: xr.Dataset, caption: str, shown: np.ndarray, scales: Sequence[Scale], columns: int
) -> list[Panel | None]:
    """Row by row, for the classes `shown`. The first one carries the caption."""
    names, colours = classes_of(result)
    codes = result.indexes["class"].get_indexer(result["label"].values)
    by_class = {code: np.flatnonzero(codes == code).tolist() for code in shown}
    steps, size = steps_of(result["time"]), _size(columns, 170)

    def panel(cluster: int, index: int, first: bool) -> Panel:
        pattern, code = result.isel(feature=index, cluster=cluster), codes[cluster]
        number = by_class[code].index(cluster) + 1 if len(by_class[code]) > 1 else None
        y = scales[index].axis(wrapped(with_units(pattern["feature"].item(), pattern["units"].item()), 28))
        title = "" if index else _pattern_title(pattern, names[code], number, size[0] // 7)
        made = Panel(steps.axis, y if first else y.unlabelled(), size, title)
        _draw_pattern(made, pattern, steps, scales[index], colours[code])
        return made

    panels = [
        None if cluster is None else panel(cluster, index, all(earlier is None for earlier in row[:column]))
        for row in _rows(list(by_class.values()))
        for index in range(len(scales))
        for column, cluster in enumerate(row)
    ] or [Panel(steps.axis, Axis("", (0.0, 1.0), []), size).say(NOTHING), *[None] * (columns - 1)]
    first = next(filter(None, panels))
    first.title = f"{wrapped(caption, size[0] // 7, 1)}\n{first.title}".strip()
    return panels


def patterns(
    patterns: Any, feature: Any = None, other: str | None = None, **options: Any
) -> hv.Layout | hv.Overlay:
    """The quantile bands of `focus.patterns(...)`, or of a Focus or a Run with that method's arguments.

    Each cluster has a panel for each feature, largest cluster first, and all share their axes. The bars
    above a band count the values that it rests on, on a log scale. Steps with no value are gaps.
    A dict from captions to any of these draws them one under another, to compare stages, epochs or runs.
    """
    named = patterns.items() if isinstance(patterns, dict) else [("", patterns)]
    results = {str(name): result_of(given, "patterns", feature, other, **options) for name, given in named}
    parts = list(results.values())
    if len({(tuple(part["feature"].values), tuple(part["class"].values)) for part in parts}) != 1:
        raise VisfaError("To compare patterns, give one or more that have the same features and classes.")
    labels = np.concatenate([part["label"].values for part in parts])
    if not len(shown := np.flatnonzero(parts[0].indexes["class"].isin(labels))):
        return message(NOTHING)
    features, columns = parts[0]["feature"].values, min(len(shown), MOST_COLUMNS)
    scales = [Scale.of([part.isel(feature=index) for part in parts]) for index in range(len(features))]
    panels = [
        panel
        for caption, result in results.items()
        for panel in _pattern_panels(result, caption, shown, scales, columns)
    ]
    corner = next(filter(None, [*reversed(panels[:columns]), *panels]))
    thin = [(f"Median of under {STEADY}", tint(INK, THIN_STRENGTH))] * any(map(_has_thin_steps, parts))
    corner.key([("Median", INK), *thin], line=True)
    key = [(name, tint(INK, band[2])) for name, band in reversed(BANDS.items())]
    corner.key([*key, ("Top bars: values a step (log scale)", "#ffffff")])
    title = " and ".join(wrapped(name, 40, 1) for name in features)
    if len(stages := {part.attrs.get("stage", "denoised") for part in parts}) == 1:
        title += f": {STAGES[stages.pop()]}"
    # One result that is a sample, or no better than chance, is reason enough to say so.
    attrs = {name: value for part in parts for name, value in part.attrs.items() if value}
    return side_by_side(panels, columns, heading(title, attrs))


def flows(flows: Any, feature: str | None = None, **options: Any) -> hv.Layout | hv.Overlay:
    """`focus.flows(feature)`, or that of a Focus or a Run: how each class moves between value bins.

    A line's width grows with the square root of the share of the class that makes that move, on one
    scale for all classes. The pale bars do the same for the share that is in each bin.
    """
    result = result_of(flows, "flows", feature, **options)
    names, colours = classes_of(result)
    instances, bins = result["instances"].values, int(result["n_bins"])
    if not instances.any():
        return message(NOTHING)
    rows, steps = _rows([[code] for code in np.flatnonzero(instances).tolist()]), steps_of(result["time"])
    moves = np.nan_to_num(ratio(result["count"].values[:, :-1], instances[:, None, None, None]))
    events = np.nan_to_num(ratio(result["events"].values, instances[:, None, None]))
    label = wrapped(with_units(result["feature"].item(), result["units"].item()), 32)
    y = Axis(label, (-0.5, bins - 0.5), list(enumerate(result["bin_label"].values[:bins])))
    size = _size(len(rows[0]), 210)

    def panel(code: int, first: bool) -> Panel:
        title = f"{wrapped(names[code], size[0] // 7, 1)}\nn = {instances[code]:,}"
        made = Panel(steps.axis, y if first else y.unlabelled(), size, title)
        step, level = np.nonzero(events[code])
        half = 0.46 * np.sqrt(events[code, step, level] / events.max())
        hover = {"Time": steps.names[step], "Value": result["bin_label"].values[level]}
        hover["Instances"] = result["events"].values[code, step, level]
        ends = (steps.edges[step], level - half, steps.edges[step + 1], level + half)
        made.boxes("Events", ends, tint(colours[code], 0.25), hover, joined=True)
        step, level, reached = np.nonzero(moves[code])
        widths = 3 * np.sqrt(moves[code, step, level, reached] / (moves.max(initial=0) or 1))
        made.segments(
            "Moves", (steps.places[step], level, steps.places[step + 1], reached), colours[code], widths, 0.85
        )
        return made

    panels = [
        None if code is None else panel(code, not column) for row in rows for column, code in enumerate(row)
    ]
    title = (
        f"Moves between steps in focus; the widest line is {rounded(100 * moves.max(initial=0))}% of a class"
    )
    return side_by_side(panels, len(rows[0]), heading(title, result.attrs))
