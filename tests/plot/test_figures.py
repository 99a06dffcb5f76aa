"""What each figure draws, against the raw arrays."""

import subprocess
import sys

import holoviews as hv
import numpy as np
import pytest

import visfa_gpu as vf
from tests.plot.cohort import FEATURES, STEPS
from visfa_gpu.plot import instances
from visfa_gpu.plot.matrix import PITCH
from visfa_gpu.plot.palette import GREEN, PURPLE, class_colours
from visfa_gpu.plot.panel import tint

HOURS = np.arange(STEPS) * 2 + 10


def layers(figure, group):
    return [element for element in figure.traverse(lambda x: x, [hv.Element]) if element.group == group]


def table(figure, group):
    (element,) = layers(figure, group)
    return element.dframe()


def option(figure, name, kind="plot"):
    return hv.Store.lookup_options("matplotlib", figure, kind).kwargs[name]


def key(figure):
    return {swatch.label: option(swatch, "color", "style") for swatch in layers(figure, "Key")}


def test_ranking_bars_are_the_attribution_of_each_named_feature(cohort):
    figure = vf.plot.ranking(cohort.run.focus(top=0.25), n_features=3)
    size = np.abs(cohort.attribution)
    assert [name for _, name in option(figure, "yticks")] == FEATURES[:3]
    for group, events in [("Contribution", size), ("In_Focus", size * cohort.top(0.25)[..., None])]:
        bars = table(figure, group)
        np.testing.assert_allclose(
            (bars["y"] + bars["y1"]) / 2, [y for y, _ in option(figure, "yticks")], atol=1e-9
        )
        np.testing.assert_allclose(bars["x1"], events.sum(axis=1).mean(axis=0)[:3], rtol=1e-4)
    assert "top 3 of 4" in option(figure, "title")


def test_timing_and_histogram(cohort):
    focus = cohort.run.focus(top=0.25)
    for figure in (vf.plot.timing(focus), vf.plot.histogram(focus.histogram())):
        for code, line in zip(range(3), layers(figure, "Timing"), strict=True):
            counts = cohort.top(0.25)[cohort.label == code].sum(axis=0)
            np.testing.assert_allclose(np.interp(HOURS, line["x"], line["y"]), 100 * counts / counts.sum())
        assert key(figure) == dict(zip(["well", "ill", "rare"], class_colours(3), strict=True))
    weight = np.abs(cohort.attribution).sum(axis=2)
    weight /= weight.sum(axis=1, keepdims=True)
    counts = np.histogram((weight / weight.max())[cohort.label == 0], np.linspace(0, 1, 11))[0]
    np.testing.assert_allclose(layers(figure, "Events")[0]["y1"], 100 * counts / counts.sum(), atol=0.05)


def test_bands_are_the_quantiles_in_focus_with_gaps_where_there_are_none(cohort):
    figure = vf.plot.patterns(cohort.run.focus(top=0.25), "lactate", stage="focus")
    values = np.where(cohort.top(0.25), cohort.value[..., 2], np.nan)
    assert len({option(panel, "ylim") for panel in figure}) == 1
    for code, panel in zip(range(3), figure, strict=True):
        own = values[cohort.label == code]
        counts = (~np.isnan(own)).sum(axis=0)
        quantiles = np.nanquantile(own[:, counts > 0], [0.1, 0.9, 0.3, 0.7, 0.5], axis=0)
        outer, inner = layers(panel, "Band")
        (median,) = layers(panel, "Thin") or layers(panel, "Median")
        strong = [line["x"][~np.isnan(line["y"])] for line in layers(panel, "Median")]
        assert np.array_equal(np.isin(HOURS, strong), counts >= 10)
        drawn = np.array([outer["y"], outer["y1"], inner["y"], inner["y1"], median["y"]])
        np.testing.assert_allclose(drawn[:, np.isin(median["x"], HOURS[counts > 0])], quantiles, rtol=1e-5)
        assert np.isnan(np.interp(HOURS[counts == 0], median["x"], median["y"], np.nan, np.nan)).all()
        assert list(table(panel, "Counts")["values"]) == list(counts[counts > 0])
        assert option(inner, "color", "style") == tint(class_colours(3)[code], 0.5)
        assert "lactate (mmol/L)" in option(panel, "ylabel") or code
    assert not counts.all()


def test_compared_patterns_keep_their_order_and_share_a_scale(cohort):
    focus = cohort.run.focus(top=0.25, where={"label": ["well", "ill"]})
    nothing = focus.replace(where=np.zeros(400, bool)).patterns("pulse")
    given = {
        "Raw": focus.patterns("pulse", stage="raw"),
        "Nobody": nothing,
        "In focus": focus.patterns("pulse"),
    }
    raw, _, nobody, _, in_focus, *_ = figure = vf.plot.patterns(given)
    assert figure.shape[1] == 2
    assert [option(panel, "title").split("\n")[0] for panel in (raw, nobody, in_focus)] == list(given)
    assert option(raw, "ylim") == option(in_focus, "ylim")
    assert set(table(raw, "Counts")["values"]) == {300}
    assert table(in_focus, "Counts")["values"].max() < 300


def binned(cohort, feature, lows):
    return np.digitize(cohort.value[..., feature], lows[~np.isnan(lows)]) - 1


def test_grid_cells_lie_at_their_values_in_their_class_s_colour(cohort):
    grid = cohort.run.focus(top=0.25, where={"label": ["well", "ill"]}).grid(features=["pulse", "noise"])
    figure = vf.plot.grid(grid)
    pulse, noise = (binned(cohort, f, low) for f, low in zip((0, 3), grid["bin_low"].values, strict=True))
    well, ill = (
        np.bincount((8 * pulse + noise)[mask], minlength=64).reshape(8, 8) / mask.sum()
        for mask in (cohort.top(0.25) & (cohort.label == code)[:, None] for code in (0, 1))
    )
    lead = 100 * (ill - well)
    below = table(figure, "Pairs").query("y < 0")
    at = tuple(np.rint(8 * side).astype(int) for side in (below["x"], below["y"] + PITCH))
    assert len(below) == np.count_nonzero(lead)
    np.testing.assert_allclose(below["points"], np.abs(lead[at]))
    assert list(below["commonest_in"]) == list(np.where(lead[at] > 0, "ill", "well"))
    assert below.loc[below["points"].idxmax(), "colour"] == PURPLE
    bars = table(figure, "Bars").query("x < 1")
    heights = bars["y"] + bars["y1"] - 1
    np.testing.assert_allclose(heights / heights.max(), lead.sum(axis=1) / lead.sum(axis=1).max())
    assert list(bars["colour"]) == list(np.where(heights > 0, PURPLE, GREEN))
    assert [text for _, text in option(figure, "xticks")] == list(grid["bin_label"].values.ravel())


def test_flows_join_the_bins_that_instances_move_between(cohort):
    flows = cohort.run.focus(top=0.25).flows("pulse")
    bins, mask = binned(cohort, 0, flows["bin_low"].values), cohort.top(0.25)
    row, step = np.nonzero(mask[:, :-1] & mask[:, 1:] & (cohort.label == 1)[:, None])
    moves = np.column_stack([HOURS[step], bins[row, step], HOURS[step + 1], bins[row, step + 1]])
    expected, counts = np.unique(moves, axis=0, return_counts=True)
    lines = table(list(vf.plot.flows(flows))[1], "Moves")
    assert np.array_equal(lines[["x", "y", "x1", "y1"]], expected)
    np.testing.assert_allclose((lines["width"] / lines["width"].max()) ** 2, counts / counts.max())


def test_the_projection_colours_each_point_and_greys_the_filtered(cohort):
    focus = cohort.run.focus(where={"ward": "north"})
    figure, xy = vf.plot.projection(focus, method="pca"), cohort.run.projection("pca").values
    dots = table(figure, "Instances").sort_values("x")
    order = np.argsort(xy[:, 0])
    assert np.array_equal(dots[["x", "y"]], xy[order])
    colours = np.where(focus.selected, np.array(class_colours(3))[cohort.label], instances.FILTERED_OUT)
    assert list(dots["colour"]) == list(colours[order])
    assert key(figure)[f"ill ({np.sum(focus.selected & (cohort.label == 1))})"] == PURPLE


def test_labels_with_ids_are_matched_by_id(cohort):
    points, label = cohort.run.projection("pca"), cohort.run.instances["label"]
    straight, shuffled = (
        table(vf.plot.projection(points, given), "Instances") for given in (label, label[::-1])
    )
    assert straight.equals(shuffled)
    assert straight.equals(table(vf.plot.projection(points, label[::-1].rename_axis("MRN")), "Instances"))


def test_a_grid_cut_down_by_feature_keeps_its_pairs(cohort):
    focus, names = cohort.run.focus(top=0.5), ["lactate", "pulse"]
    whole = focus.grid()
    one, both = (vf.plot.grid(whole.sel(feature=names, **other)) for other in ({}, {"other": names}))
    assert all(table(one, group).equals(table(both, group)) for group in ("Pairs", "Bars"))
    assert "isolation (3)" in key(vf.plot.projection(cohort.run, "ward", method="pca"))


def test_a_grid_of_one_class_shows_plain_shares(cohort):
    figure = vf.plot.grid(cohort.run.focus(where={"label": "rare"}, top=1), features=["visits", "pulse"])
    shares = 100 * np.unique(cohort.value[cohort.label == 2, :, 1], return_counts=True)[1] / (7 * STEPS)
    np.testing.assert_allclose(table(figure, "Bars").query("x < 1")["points"], shares)
    assert not any("+" in name for name in key(figure))


def test_many_instances_become_one_picture_the_right_way_up():
    xy = np.random.default_rng(0).random((instances.MOST_POINTS + 1, 2))
    (picture,) = layers(vf.plot.projection(xy, label=xy[:, 1] > 0.5), "RGB")
    pixels = picture.dframe().query("A > 0")
    for part, colour in [(pixels[pixels["y"] < 0.45], GREEN), (pixels[pixels["y"] > 0.55], PURPLE)]:
        assert {bytes(row).hex() for row in part[list("RGB")].to_numpy(np.uint8)} == {colour[1:]}


def test_an_instance_shows_its_values_over_their_attribution(cohort):
    weights, *panels = vf.plot.instance(cohort.run, cohort.ids[5], ["lactate", "pulse"])
    by_event = np.abs(cohort.attribution[5]).sum(axis=1)
    np.testing.assert_allclose(table(weights, "Weight")["y1"], by_event / by_event.mean(), rtol=1e-5)
    for feature, panel in zip((2, 0), panels, strict=True):
        known, sizes = ~np.isnan(cohort.value[5, :, feature]), cohort.attribution[5, :, feature]
        assert np.array_equal(
            table(panel, "Values")[["x", "y"]], np.c_[HOURS, cohort.value[5, :, feature]][known]
        )
        boxes = table(panel, "Attribution")
        assert np.array_equal(boxes["attribution"], sizes)
        red, _, blue = np.array([list(bytes.fromhex(colour[1:])) for colour in boxes["colour"]]).T
        assert np.array_equal(red > blue, sizes > 0)


def test_an_instance_s_colours_name_the_class_that_they_speak_for(simulated_study, five_class_study):
    assert list(key(vf.plot.instance(simulated_study.runs["bilstm"], 0))) == [
        "Towards Stable",
        "Towards Deteriorated",
    ]
    run = five_class_study.runs["bilstm"]
    own = run.instances["label"].loc[7]
    assert list(key(vf.plot.instance(run, 7))) == [f"Against {own}", f"Towards {own}"]


def test_history(simulated_study):
    run = simulated_study.runs["bilstm"]
    for column in ("validation_loss", "auroc"):
        assert np.array_equal(table(vf.plot.history(run), column.title()), run.history[column].reset_index())


@pytest.mark.parametrize(
    ("draw", "complaint"),
    [
        (lambda run: vf.plot.ranking(run.focus().grid()), r"focus\.rank\(\)"),
        (lambda run: vf.plot.patterns(run), "Name the feature"),
        (lambda run: vf.plot.grid(run.focus().grid(), n_features=2), "already computed"),
        (lambda run: vf.plot.patterns(run.focus().patterns("pulse").isel(cluster=0)), "with lists"),
        (lambda run: vf.plot.timing(run.focus().histogram().isel({"class": 0})), "with lists"),
        (lambda run: vf.plot.flows(run.focus().flows("pulse").sel(time=slice(900, 999))), "no time"),
        (lambda run: vf.plot.patterns(run.focus().patterns("pulse").sel(quantile=[0.5])), "quantiles"),
        (lambda run: vf.plot.patterns({}), "same features"),
        (lambda run: vf.plot.projection(np.full((5, 2), np.nan)), "finite"),
        (lambda run: vf.plot.projection(np.zeros((5, 2)), label=[1, 2]), "one value for each"),
        (lambda run: vf.plot.instance(run, "nobody"), "Unknown instance"),
        (lambda run: vf.plot.instance(run.study, 0), "takes a Run"),
        (lambda run: vf.plot.history(run), "not trained here"),
    ],
)
def test_bad_input_is_named(cohort, draw, complaint):
    with pytest.raises(vf.VisfaError, match=complaint):
        draw(cohort.run)


def test_what_the_dashboard_imports_loads_no_plotting_library():
    code = (
        "import sys, visfa_gpu.plot.axes, visfa_gpu.plot.palette, visfa_gpu.plot.shade;"
        "print(sorted({'matplotlib', 'holoviews', 'bokeh'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
