"""Figures as SVG, PDF and PNG of an exact size, drawn by HoloViews' Matplotlib back end."""

import io
import os
import threading
import warnings
from base64 import b64encode
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import Any

import holoviews as hv
import matplotlib
import numpy as np
from holoviews.core.dimension import LabelledData
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from visfa_gpu.errors import VisfaError, listing
from visfa_gpu.paths import user_path

# Figures are designed in pixels of this size.
DPI = 96
POINTS = 72 / DPI
# The options that hold a panel's size, and the pixels that its labels and title add to that.
SIZE_OPTIONS = ("frame_width", "frame_height")
MARGIN = (70, 65)
# On a page smaller than this share of a figure's own size, its text shrinks too.
MOST_CROWDED = 0.9
MOST_PIXELS = 10**8
# With no date in it, the same figure gives the same file.
_METADATA: dict[str, dict[str, Any]] = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": {"CreationDate": None},
    "png": {},
}
# Text stays text, in fonts that journals accept.
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "visfa",
    "pdf.fonttype": 42,
    "savefig.bbox": "standard",
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "text.parse_math": False,
    "text.usetex": False,
}
_LEGEND: Any = {
    "loc": "outside lower center",
    "frameon": False,
    "handlelength": 1.2,
    "handletextpad": 0.4,
    "columnspacing": 1.0,
}
# Matplotlib's settings are global.
_DRAWING = threading.Lock()


def _load_back_ends() -> None:
    """Figures carry options for both. The user's choice stands; by default `.opts` is for saving."""
    chosen = hv.Store.current_backend if hv.Store.renderers else "matplotlib"
    for name in ("bokeh", "mpl"):
        import_module(f"holoviews.plotting.{name}")
    hv.Store.set_current_backend(chosen)


_load_back_ends()


def _plot_options(figure: Any, backend: str) -> dict[str, Any]:
    return hv.Store.lookup_options(backend, figure, "plot").kwargs


def _panels(figure: Any) -> tuple[dict[tuple[int, int], Any], tuple[int, int]]:
    """The panels by (row, column), and the numbers of rows and columns."""
    if not isinstance(figure, hv.Layout):
        places, shape = {(0, 0): figure}, (1, 1)
    else:
        places, shape = {place: item for place, (_, item) in figure.grid_items().items()}, figure.shape
    panels = {place: item for place, item in places.items() if not isinstance(item, hv.Empty)}
    if not panels or not all(isinstance(item, hv.Element | hv.Overlay) for item in panels.values()):
        raise VisfaError(
            "plot.save takes a figure from vf.plot, a HoloViews element, or a layout of those; "
            f"got a {type(figure).__name__}."
        )
    return panels, shape


def _natural_size(figure: Any) -> tuple[float, float]:
    panels, (rows, columns) = _panels(figure)
    options = [_plot_options(panel, "bokeh") for panel in panels.values()]
    width, height = (
        max(each.get(name) or 280 for each in options) + margin
        for name, margin in zip(SIZE_OPTIONS, MARGIN, strict=True)
    )
    # Half an inch more for the legend and the heading.
    return columns * width / DPI, rows * height / DPI + 0.5


def _gather_legends(page: Figure, scale: float) -> None:
    """One legend under the panels, in place of those that would squeeze them."""
    entries: dict[str, Any] = {}
    size = None
    for legend in filter(None, (axes.get_legend() for axes in page.axes)):
        entries |= {
            text.get_text(): mark for text, mark in zip(legend.texts, legend.legend_handles, strict=True)
        }
        size = legend.texts[0].get_fontsize()
        legend.remove()
    for columns in range(min(len(entries), 8), 0, -1):
        legend = page.legend(
            entries.values(), entries, ncols=columns, fontsize=size, markerscale=scale, **_LEGEND
        )
        if columns == 1 or legend.get_window_extent().width < page.bbox.width:
            break
        legend.remove()


def _page(figure: Any, size: tuple[float, float]) -> Figure:
    # HoloViews would size the page to fit its panels. Here the panels fit the page.
    page = Figure(size, layout=(layout := ConstrainedLayoutEngine()))
    panels, shape = _panels(figure)
    places = page.add_gridspec(*shape)
    for place, panel in panels.items():
        axes = page.add_subplot(places[place])
        hv.Store.renderers["matplotlib"].get_plot(panel, fig=page, axis=axes)
        axes.set_aspect("auto")
        axes.set_box_aspect(None)
    if isinstance(figure, hv.Layout) and (title := _plot_options(figure, "matplotlib").get("title")):
        plain = title.rstrip("\n").replace("{{", "{").replace("}}", "}").replace(r"\$", "$")
        page.suptitle(plain, fontsize=10.5, x=0.008, ha="left")
    if (scale := min(np.divide(size, _natural_size(figure))) / MOST_CROWDED) < 1:
        for text in page.findobj(Text):
            text.set_fontsize(max(1.0, scale * float(text.get_fontsize())))
        for axes in page.axes:
            axes.tick_params(length=2.5 * scale, pad=3.5 * scale)
            axes.xaxis.labelpad = axes.yaxis.labelpad = 4 * scale
    _gather_legends(page, min(1.0, scale))
    # Laid out here, once: savefig would draw every mark twice for it.
    layout.execute(page)
    page.set_layout_engine(None)
    return page


def rendered(
    figure: Any, kind: str, width: float | None = None, height: float | None = None, dpi: float = 300
) -> bytes:
    """The content of the "svg", "pdf" or "png" file that `save` writes."""
    for name, value in {"width": width, "height": height, "dpi": dpi}.items():
        most, unit = (2400, "dots an inch") if name == "dpi" else (200, "inches")
        if value is not None and not (isinstance(value, Real) and 1 <= float(value) <= most):
            raise VisfaError(f"{name} must be from 1 to {most} {unit}; got {value!r}.")
    natural = _natural_size(figure)
    scale = width / natural[0] if width else height / natural[1] if height else 1.0
    size = (width or natural[0] * scale, height or natural[1] * scale)
    if kind == "png" and size[0] * size[1] * dpi**2 > MOST_PIXELS:
        raise VisfaError(
            f"That PNG would have over {MOST_PIXELS:,} pixels. Lower dpi, or save as PDF or SVG."
        )
    content = io.BytesIO()
    with _DRAWING, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        if kind == "svg":
            # The reader's browser draws the text, with fonts of its own.
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        _page(figure, size).savefig(content, format=kind, dpi=dpi, metadata=_METADATA[kind])
    return content.getvalue()


def save(
    figure: Any,
    path: str | os.PathLike[str],
    width: float | None = None,
    height: float | None = None,
    dpi: float = 300,
) -> Path:
    """Write a figure to a .svg, .pdf or .png file of exactly `width` by `height` inches.

    With one side given, the other keeps the figure's proportions. Text keeps its size in points unless
    it would overlap.
    """
    target = user_path(path)
    kind = target.suffix.lower().removeprefix(".")
    if kind not in _METADATA:
        raise VisfaError(f"Cannot tell the format of {target}. End its name in one of {listing(_METADATA)}.")
    content = rendered(figure, kind, width, height, dpi)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
    except OSError as error:
        raise VisfaError(f"Could not write {target}: {error.strerror}.") from error
    return target


def _as_picture(figure: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    try:
        width = _natural_size(figure)[0] * DPI
    except VisfaError:
        return {}, {}
    picture = b64encode(rendered(figure, "png", dpi=2 * DPI)).decode()
    return {"image/png": picture}, {"image/png": {"width": round(width)}}


def show_without_extension() -> None:
    """Let a notebook show figures as pictures until `hv.extension` is called, which replaces this hook."""
    if not hv.extension._loaded:
        hv.Store.set_display_hook("html+js", LabelledData, _as_picture)
