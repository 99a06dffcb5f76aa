import re
from xml.etree import ElementTree

import holoviews as hv
import matplotlib
import numpy as np
import pandas as pd
import pytest
from bokeh.models import GlyphRenderer
from PIL import Image

import visfa_gpu as vf
from tests.plot.cohort import AWKWARD, build
from visfa_gpu.plot.palette import GREEN

FIGURES = {
    "ranking": vf.plot.ranking,
    "histogram": vf.plot.histogram,
    "timing": vf.plot.timing,
    "grid": lambda focus: vf.plot.grid(focus, n_features=2),
    "patterns": lambda focus: vf.plot.patterns(focus, focus.rank().index[0], stage="focus"),
    "flows": lambda focus: vf.plot.flows(focus, focus.rank().index[0]),
    "projection": lambda focus: vf.plot.projection(focus, method="pca"),
    "instance": lambda focus: vf.plot.instance(focus, focus.run.instances.index[0], 2),
}
every_figure = pytest.mark.parametrize("draw", FIGURES.values(), ids=FIGURES)


def texts(path):
    return [element.text for element in ElementTree.parse(path).findall(".//{*}text")]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return build(tmp_path_factory.mktemp("awkward"), **AWKWARD).run.focus(top=0.3)


def test_every_figure_is_tried():
    assert set(FIGURES) == set(vf.plot.__all__) - {"save", "history"}


@every_figure
def test_both_back_ends_draw_it_and_names_stay_text(awkward, tmp_path, draw):
    figure = draw(awkward)
    assert list(hv.render(figure, backend="bokeh").select({"type": GlyphRenderer}))
    drawn = " ".join(filter(None, texts(vf.plot.save(figure, tmp_path / "figure.svg"))))
    assert AWKWARD["features"][1] in drawn or AWKWARD["classes"][1] in drawn


@every_figure
def test_a_focus_on_nobody_still_draws(cohort, tmp_path, draw):
    assert texts(vf.plot.save(draw(cohort.run.focus(where=np.zeros(400, bool))), tmp_path / "figure.svg"))


@pytest.mark.parametrize(
    "time", [[5.0], pd.date_range("2024-03-01", periods=3), pd.to_timedelta([0, 4, 9], "h")]
)
def test_one_step_dates_and_durations(tmp_path, time):
    rng = np.random.default_rng(0)
    value = rng.normal(size=(40, len(time), 1))
    study = vf.Study.create(tmp_path / "s.zarr", vf.from_arrays(value, np.arange(40) % 2, time=time))
    focus = study.add_attributions(rng.random(value.shape[:2])).focus(top=1)
    label = {"f": "Time (steps)", "M": "Date", "m": "Time (hours)"}[np.asarray(time).dtype.kind]
    for name in ("patterns", "instance"):
        assert label in texts(vf.plot.save(FIGURES[name](focus), tmp_path / "figure.svg"))


def test_files_have_exactly_the_size_asked_for(cohort, tmp_path):
    figure, before = FIGURES["patterns"](cohort.run.focus()), dict(matplotlib.rcParams)
    svg, pdf, png = (
        vf.plot.save(figure, tmp_path / "new" / f"f.{kind}", 7, 2.5, 100) for kind in ("svg", "pdf", "PNG")
    )
    root = ElementTree.parse(svg).getroot()
    assert (root.get("width"), root.get("height")) == ("504pt", "180pt")
    assert re.findall(rb"/MediaBox \[ ([\d .]+) \]", pdf.read_bytes()) == [b"0 0 504 180"]
    assert b"/FontFile2" in pdf.read_bytes()
    with Image.open(png) as image:
        pixels = np.asarray(image.convert("RGB"), dtype=int)
    assert pixels.shape == (250, 700, 3)
    assert (np.abs(pixels - list(bytes.fromhex(GREEN[1:]))).sum(axis=2) < 30).sum() > 50
    # Nothing is cut off at the edges.
    assert (pixels[[0, -1]] == 255).all()
    assert (pixels[:, [0, -1]] == 255).all()
    assert dict(matplotlib.rcParams) == before


def test_options_set_on_a_figure_reach_the_file(cohort, tmp_path):
    figure = vf.plot.ranking(cohort.run).opts(title="Figure 2") + vf.plot.timing(cohort.run)
    assert {"Figure 2", "Time (hours)"} <= set(texts(vf.plot.save(figure, tmp_path / "f.svg")))


def test_one_side_keeps_the_proportions_and_files_are_reproducible(cohort, tmp_path):
    figure = vf.plot.ranking(cohort.run)
    sizes = []
    for width in (None, 3.5):
        with Image.open(vf.plot.save(figure, tmp_path / "f.png", width, dpi=200)) as image:
            sizes.append(image.size)
    assert sizes[1] == (700, pytest.approx(700 * sizes[0][1] / sizes[0][0], abs=1))
    for kind in ("svg", "pdf"):
        assert len({vf.plot.save(figure, tmp_path / f"f.{kind}").read_bytes() for _ in range(2)}) == 1


@pytest.mark.parametrize(
    ("name", "size", "complaint"),
    [
        ("f.jpg", {}, "'svg', 'pdf', 'png'"),
        ("f.png", {"width": 800}, "inches"),
        ("f.png", {"height": "3in"}, "inches"),
        ("f.png", {"width": 100, "height": 100}, "pixels"),
    ],
)
def test_bad_sizes_and_formats_write_nothing(cohort, tmp_path, name, size, complaint):
    with pytest.raises(vf.VisfaError, match=complaint):
        vf.plot.save(vf.plot.ranking(cohort.run), tmp_path / name, **size)
    assert not list(tmp_path.iterdir())
