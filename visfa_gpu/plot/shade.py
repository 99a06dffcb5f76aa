"""The projection as a picture: Datashader counts the instances of each class in each pixel."""

from collections.abc import Sequence
from importlib import import_module

import datashader
import numpy as np
import pandas as pd

from visfa_gpu.device import choose, to_host

FILTERED_OUT = "#9aa0a6"
FILTERED_OUT_OPACITY = 0.22
LEAST_OPACITY = 0.6


def _counts(
    xy: np.ndarray, layer: np.ndarray, layers: int, canvas: datashader.Canvas, device: str
) -> np.ndarray:
    """(layer, height, width), top row first."""
    categories = pd.Categorical.from_codes(layer, pd.RangeIndex(layers), validate=False)
    x, y = np.asarray(xy, dtype=np.float32).T
    frame = pd.DataFrame({"x": x, "y": y, "layer": categories}, copy=False)
    if choose("cuml", device) == "cuda":
        frame = import_module("cudf").from_pandas(frame)  # It comes with cuML.
    counts = to_host(canvas.points(frame, "x", "y", datashader.by("layer")).data)
    return np.ascontiguousarray(counts[::-1].transpose(2, 0, 1), dtype=np.float32)


def _as_dots(counts: np.ndarray, radius: int) -> np.ndarray:
    """Grow each pixel to a rounded dot. Datashader's own `spread` would cost seconds to compile."""
    for step in range(radius):
        grown = counts.copy()
        grown[:, :, 1:] += counts[:, :, :-1]
        grown[:, :, :-1] += counts[:, :, 1:]
        # A square and then a cross make an octagon.
        across = counts if step % 2 else grown.copy()
        grown[:, 1:] += across[:, :-1]
        grown[:, :-1] += across[:, 1:]
        counts = grown
    return counts


def shade(
    xy: np.ndarray,
    codes: np.ndarray,
    selected: np.ndarray | None,
    colours: Sequence[str],
    x_range: tuple[float, float],
    y_range: tuple[float, float],
    width: int,
    height: int,
    device: str = "auto",
) -> np.ndarray:
    """uint8 RGBA (height, width, 4), top row first. Instances that are not `selected` are faint grey.

    `codes` are positions in `colours`. The fewer points are in view, the larger each is drawn.
    """
    layer = (codes if selected is None else np.where(selected, codes, len(colours))).astype(np.int16)
    ranges = [(float(low), float(high)) for low, high in (x_range, y_range)]
    counts = _counts(xy, layer, len(colours) + 1, datashader.Canvas(width, height, *ranges), device)
    room = width * height / max(float(counts.sum()), 1.0)
    counts = _as_dots(counts, sum(room > pixels for pixels in (6, 60, 600))).reshape(len(counts), -1)

    rgb = np.array([list(bytes.fromhex(colour[1:])) for colour in (*colours, FILTERED_OUT)], np.float32)
    total = counts[:-1].sum(axis=0)
    image = np.zeros((width * height, 4), dtype=np.uint8)
    image[counts[-1] > 0] = [*rgb[-1], 255 * FILTERED_OUT_OPACITY]
    if len(lit := np.flatnonzero(total)):
        density = np.log1p(total[lit]) / np.log1p(total.max())
        image[lit, :3] = np.rint((counts[:-1, lit] / total[lit]).T @ rgb[:-1])
        image[lit, 3] = 255 * (LEAST_OPACITY + (1 - LEAST_OPACITY) * density)
    return image.reshape(height, width, 4)
