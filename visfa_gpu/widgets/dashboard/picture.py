"""The projection's picture, for the part of it that the page has in view."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from visfa_gpu.errors import VisfaError
from visfa_gpu.plot.palette import class_colours
from visfa_gpu.widgets.dashboard.actions import layout_name
from visfa_gpu.widgets.dashboard.scene import Scene
from visfa_gpu.widgets.wire import Message

FIRST_PIXELS, MOST_PIXELS = 220, 1200


@dataclass(frozen=True)
class Viewport:
    layout: str
    covers: tuple[float, float, float, float]
    width: int
    height: int
    colours: tuple[str, ...]

    @classmethod
    def read(cls, message: Message, classes: int) -> "Viewport":
        ranges, colours = message.pairs("covers"), message.integers("colours", 0, 0xFFFFFF)
        if len(ranges) != 2 or any(low >= high for low, high in ranges) or len(colours) != classes:
            raise VisfaError("A viewport needs a rising x and y range, and a colour for each class.")
        width, height = (message.integer(name, 1, MOST_PIXELS) for name in ("width", "height"))
        shades = tuple(f"#{colour:06x}" for colour in colours)
        return cls(message.text("layout"), (*ranges[0], *ranges[1]), width, height, shades)


def _extent(points: np.ndarray) -> tuple[float, float, float, float]:
    """Room for the points. A few far-off ones do not shrink the rest to a speck."""
    least, low, high, most = np.quantile(points[:: -(-len(points) // 20_000)], [0, 0.005, 0.995, 1], axis=0)
    span = np.where(high > low, high - low, 1.0)
    low, high = np.maximum(least, low - span / 4) - span / 25, np.minimum(most, high + span / 4) + span / 25
    return float(low[0]), float(high[0]), float(low[1]), float(high[1])


def picture(scene: Scene, viewport: Viewport | None) -> dict[str, Any]:
    """t-SNE if it is ready, else PCA. Until the page has said what it has in view, that is everything."""
    run = scene.focus.run
    final = run.has_projection
    points = run.projection("tsne" if final else "pca").values
    layout, extent = layout_name(scene, final), _extent(points)
    if viewport is None or viewport.layout != layout:
        x0, x1, y0, y1 = extent
        width, height = (
            max(1, round(FIRST_PIXELS * span / max(x1 - x0, y1 - y0))) for span in (x1 - x0, y1 - y0)
        )
        colours = tuple(class_colours(len(run.study.cohort.classes)))
        viewport = Viewport(layout, extent, width, height, colours)
    from visfa_gpu.plot.shade import shade

    covers, size = viewport.covers, (viewport.width, viewport.height)
    label, selected = run.study.cohort.label, scene.focus.selected
    pixels = shade(points, label, selected, viewport.colours, covers[:2], covers[2:], *size, run.study.device)
    sizes = {"extent": extent, "covers": covers, "width": viewport.width, "height": viewport.height}
    return {"layout": layout, "final": final, "pixels": pixels, **sizes}
