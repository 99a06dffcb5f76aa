"""The projection: a point for each instance, coloured by its class."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.errors import VisfaError
from visfa_gpu.plot.axes import Axis, wrapped
from visfa_gpu.plot.inputs import classes_of, heading
from visfa_gpu.plot.palette import class_colours
from visfa_gpu.plot.panel import Panel
from visfa_gpu.study import Focus, Run

SIDE = 420
# More instances than this are drawn as one image, whose size does not grow with them.
MOST_POINTS = 10_000
MOST_LABELS = 100
FILTERED_OUT = "#d5d8dc"


def _axis(label: str, values: np.ndarray) -> Axis:
    low, high = float(values.min()), float(values.max())
    pad = 0.03 * (high - low) or 1.0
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
        label = label.reindex(points.indexes["instance"]) if label.index.name == "instance" else label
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

    It also takes the plain `run.projection()`. `label` gives each instance another value to colour by,
    and `method` ("tsne" or "pca") chooses a Run's or a Focus's projection.
    """
    selected = projection.selected if isinstance(projection, Focus) else None
    run = projection.run if isinstance(projection, Focus) else projection
    points = run.projection(method) if isinstance(run, Run) else run
    xy, title, prefix = _points(points), "Similar instances lie close together", "Axis"
    codes, names = np.zeros(len(xy), dtype=int), ["Instances"]
    if isinstance(run, Run):
        codes, names = run.study.cohort.label, classes_of(run.study.cohort.data)[0]
        title = heading(title, xr.Dataset(attrs={"no_better_than_chance": run.no_better_than_chance}))
        prefix = {"tsne": "t-SNE", "pca": "Principal component"}[method]
    if label is not None:
        codes, names = _coded(label, points)
    colours = class_colours(len(names))
    selected = np.ones(len(xy), dtype=bool) if selected is None else selected

    panel = Panel(_axis(f"{prefix} 1", xy[:, 0]), _axis(f"{prefix} 2", xy[:, 1]), (SIDE, SIDE), title)
    if len(xy) > MOST_POINTS:
        from visfa_gpu.plot.shade import shade

        panel.picture(shade(xy, codes, selected, colours, panel.x.limits, panel.y.limits, 2 * SIDE, 2 * SIDE))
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
