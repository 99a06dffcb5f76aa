"""How a run's training went, epoch by epoch."""

from typing import Any

import holoviews as hv
import numpy as np

from visfa_gpu.errors import VisfaError
from visfa_gpu.plot.axes import Axis, from_zero, round_ticks
from visfa_gpu.plot.inputs import run_heading, run_of
from visfa_gpu.plot.panel import SLATE, Panel, side_by_side, tint

SIZE = (320, 190)
LOSSES = {"loss": ("Training loss", tint(SLATE, 0.4)), "validation_loss": ("Validation loss", SLATE)}
SCORES = {"auroc": ("AUROC", "#d55e00"), "accuracy": ("Accuracy", "#56b4e9")}


def history(run: Any) -> hv.Layout:
    """The learning curves of a Run that `study.train` made, with a line for each fold."""
    run = run_of(run)
    if (table := run.history.reset_index()).empty:
        raise VisfaError(f"The run {run.name!r} was not trained here, so it has no learning curve.")
    limits = (0.5, table["epoch"].max() + 0.5)
    x = Axis("Epoch", limits, round_ticks(*limits, most=8, whole=True))
    scores = (min(0.5, np.nanmin(table[list(SCORES)]) - 0.02), 1.01)
    axes = [from_zero("Loss", table[list(LOSSES)].to_numpy()), Axis("On the validation instances", scores)]
    panels = [Panel(x, y, SIZE) for y in axes]
    for panel, series in zip(panels, (LOSSES, SCORES), strict=True):
        for _, fold in table.groupby("fold") if "fold" in table else [(1, table)]:
            for column, (_, colour) in series.items():
                points = fold[["epoch", column]].to_numpy(float)
                panel.line(column.title(), points[:, 0], points[:, 1], colour)
                panel.dots("Epochs", points, np.full(len(points), colour, dtype=object), 4, 1.0)
        panel.key(list(series.values()), line=True)
    return side_by_side(panels, 2, run_heading(f"Training of {run.name}", run))
