"""Instances themselves: all of them as points, or one with its values and their attribution."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.errors import VisfaError, unknown, whole_number
from visfa_gpu.plot.axes import Axis, from_zero, round_ticks, steps_of, with_units, wrapped
from visfa_gpu.plot.inputs import classes_of, run_heading, run_of
from visfa_gpu.plot.palette import class_colours
from visfa_gpu.plot.panel import INK, SLATE, Panel, side_by_side, tint
from visfa_gpu.study import Focus, Run

SIDE = 420
# More instances than this are drawn as one image, whose size does not grow with them.
MOST_POINTS = 10_000
MOST_LABELS = 100
FILTERED_OUT = "#d5d8dc"
STRIP = (600, 70)
AGAINST, TOWARDS = "#56b4e9", "#e69f00"


def _axis(label: str, values: np.ndarray, margin: float = 0.03) -> Axis:
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    pad = margin * (high - low) or 1.0
    return Axis(label, (low - pad, high + pad))


def _points(given: Any) -> np.ndarray:
    xy = np.asarray(given)
    if (
        xy.dtype.kind not in "iuf"
        or xy.ndim != 2
        or xy.shape[1] != 2
        or not xy.size
        or not np.isfinite(xy).all()
    ):
        raise VisfaError(
            "This figure takes run.projection(), a Run, a Focus, or two finite numbers an instance."
        )
    return xy


def _coded(label: Any, points: Any) -> tuple[np.ndarray, list[str]]:
    if isinstance(label, xr.DataArray) and "instance" in label.indexes:
        label = label.to_series()
    if isinstance(label, pd.Series) and isinstance(points, xr.DataArray) and "instance" in points.indexes:
        ids = points.indexes["instance"]
        if label.index.is_unique and (label.index.name == "instance" or ids.isin(label.index).all()):
            label = label.reindex(ids)
    if np.shape(label) != (len(points),):
        raise VisfaError(f"label must have one value for each of the {len(points):,} instances.")
    groups = pd.Categorical(label)
    if len(groups.categories) > MOST_LABELS:
        raise VisfaError(
            f"label has {len(groups.categories):,} values; at most {MOST_LABELS} can be coloured."
        )
    names = [str(name) for name in groups.categories]
    return np.where(groups.codes < 0, len(names), groups.codes), [*names, "Missing"]


def projection(projection: Any, label: Any = None, method: str = "tsne") -> hv.Overlay:
    """The instances of a Run, coloured by class; for a Focus, those that it filters out are grey.

    It also takes the plain `run.projection()`. `label` colours by something else: a value for each
    instance, or the name of an attribute or of a column of `run.instances`.
    `method` ("tsne" or "pca") chooses a Run's or a Focus's projection.
    """
    selected = projection.selected if isinstance(projection, Focus) else None
    run = projection.run if isinstance(projection, Focus) else projection
    points = run.projection(method) if isinstance(run, Run) else run
    xy, title, prefix = _points(points), "Similar instances lie close together", "Axis"
    codes, names = np.zeros(len(xy), dtype=int), ["Instances"]
    if isinstance(run, Run):
        codes, names = run.study.cohort.label, classes_of(run.study.cohort.data)[0]
        title = run_heading(title, run)
        prefix = {"tsne": "t-SNE", "pca": "Principal component"}[method]
        if isinstance(label, str):
            if label not in run.columns:
                raise unknown("label", label, run.columns)
            label = run.columns[label].values
    if label is not None:
        codes, names = _coded(label, points)
    colours = class_colours(len(names))
    selected = np.ones(len(xy), dtype=bool) if selected is None else selected

    panel = Panel(_axis(f"{prefix} 1", xy[:, 0]), _axis(f"{prefix} 2", xy[:, 1]), (SIDE, SIDE), title)
    if len(xy) > MOST_POINTS:
        from visfa_gpu.plot.shade import shade

        view = (panel.x.limits, panel.y.limits, 2 * SIDE, 2 * SIDE)
        panel.picture(
            shade(xy, codes, selected, colours, *view, run.study.device if isinstance(run, Run) else "auto")
        )
    else:
        # In a random order, so that no class hides another for coming last.
        order = np.random.default_rng(0).permutation(len(xy))
        order = order[np.argsort(selected[order], kind="stable")]
        fill = np.where(selected, np.array(colours, dtype=object)[codes], FILTERED_OUT)
        panel.dots("Instances", xy[order], fill[order], float(np.clip(180 / np.sqrt(len(xy)), 3, 8)), 0.8)
    counts = np.bincount(codes[selected], minlength=len(names))
    key = [
        (f"{wrapped(names[code], 40, 1)} ({counts[code]:,})", colours[code])
        for code in np.flatnonzero(counts)
    ]
    panel.key(
        key + [(f"Filtered out ({np.count_nonzero(~selected):,})", FILTERED_OUT)] * (not selected.all())
    )
    return panel.figure()


def _signs(run: Run, label: Any) -> list[tuple[str, str]]:
    """What a negative and a positive attribution mean, and their colours."""
    names, colours = classes_of(run.study.cohort.data)
    if not run.model:
        return [("Negative attribution", AGAINST), ("Positive attribution", TOWARDS)]
    if len(names) == 2:
        return [
            (f"Towards {wrapped(name, 30, 1)}", colour) for name, colour in zip(names, colours, strict=True)
        ]
    own = wrapped(names[run.study.cohort.data.indexes["class"].get_loc(label)], 30, 1)
    return [(f"Against {own}", AGAINST), (f"Towards {own}", TOWARDS)]


def instance(run: Any, id: Any, features: int | Sequence[str] = 4, method: str | None = None) -> hv.Layout:
    """One instance of a Run or a Focus: its events' weights, and its values over their attribution.

    `features` names those to draw, or says how many of the instance's most attributed ones. Where the
    attribution is only by event, a number takes the top of the run's ranking.
    """
    method = run.method if isinstance(run, Focus) and method is None else method
    run = run_of(run)
    one, cohort = run.instance(id, method), run.study.cohort
    attribution = one["attribution"].values if "feature" in one["attribution"].dims else None
    if pd.api.types.is_list_like(features) or isinstance(features, str):
        chosen = [cohort.feature_index(name) for name in np.atleast_1d(features).tolist()]
    elif attribution is None:
        chosen = run.focus(method=method).query().order()[: whole_number("features", features)].tolist()
    else:
        order = np.argsort(-np.nansum(np.abs(attribution), axis=0), kind="stable")
        chosen = order[: whole_number("features", features)].tolist()
    steps, weight, signs = steps_of(one["time"]), one["weight"].values, _signs(run, one.attrs["label"])
    quiet = replace(steps.axis, label="", link=steps.axis.label)

    panels = [Panel(quiet, from_zero("Weight\n(1 is even)", weight, most=3), STRIP)]
    ends = (steps.edges[:-1], 0, steps.edges[1:], weight)
    panels[0].boxes("Weight", ends, tint(SLATE, 0.6), {"Time": steps.names, "Weight": weight}, joined=True)
    for index in chosen:
        value = one["value"].isel(feature=index)
        known = ~np.isnan(value.values)
        label = with_units(cohort.features[index], value["units"].item() if "units" in value.coords else "")
        y = _axis(wrapped(label, 16, 3), value.values[known], margin=0.15)
        panel = Panel(quiet, replace(y, ticks=round_ticks(*y.limits, most=3)), STRIP)
        if attribution is not None:
            sizes = np.nan_to_num(attribution[:, index])
            strengths = 0.75 * np.sqrt(np.abs(sizes) / (np.nanmax(np.abs(attribution[:, chosen])) or 1))
            fill = [
                tint(signs[int(size > 0)][1], strength)
                for size, strength in zip(sizes, strengths, strict=True)
            ]
            hover = {"Time": steps.names, "Value": value.values, "Attribution": sizes}
            strips = (steps.edges[:-1], y.limits[0], steps.edges[1:], y.limits[1])
            panel.boxes("Attribution", strips, np.array(fill, dtype=object), hover)
        points = np.column_stack([steps.places, value.values])[known]
        if len(points):
            panel.line("Course", points[:, 0], points[:, 1], tint(INK, 0.45))
        panel.dots("Values", points, np.full(len(points), INK, dtype=object), 4, 1.0)
        panels.append(panel if len(points) else panel.say("Never measured"))
    panels[-1].x = steps.axis
    panels[0].key([] if attribution is None else [(name, tint(colour, 0.75)) for name, colour in signs])
    title = f"Instance {wrapped(one['instance'].item(), 40, 1)}: {wrapped(one.attrs['label'], 30, 1)}"
    if run.model:
        title += f", predicted {wrapped(one.attrs['prediction'], 30, 1)} ({one.attrs['probability']:.0%})"
    return side_by_side(panels, 1, run_heading(title, run))
