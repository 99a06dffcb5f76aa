"""What each view draws: results of the public interface, as the payloads that js/src/visfa/types.ts names."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.study import Focus, Run
from visfa_gpu.widgets.dashboard.actions import chosen_bars
from visfa_gpu.widgets.dashboard.scene import Scene
from visfa_gpu.widgets.dashboard.wording import attribute_title, value_text

PAGE_SIZE = 3
COMPARED_FEATURES = 8
# Of all classes together: more columns than this leave no room for the edges between them.
FLOW_COLUMNS = 20

Payload = dict[str, Any]


@dataclass(frozen=True)
class View:
    """`answer(scene, exact)` is asked again when `depends(scene)` changes, unless that is None."""

    answer: Callable[[Scene, bool], Payload]
    depends: Callable[[Scene], Hashable]
    needs_instances: bool = True

    def payload(self, scene: Scene, exact: bool) -> Payload:
        if self.needs_instances and not scene.focus.selected.any():
            return {"instead": f"No {scene.noun} pass these filters. Remove one to see this view."}
        answer = self.answer(scene, exact)
        if "instead" in answer and not answer.get("exact", True):
            answer["instead"] = f"The sample holds too few of these {scene.noun}. Counting them all…"
        return answer


def _positions(scene: Scene, names: Any) -> list[int]:
    return scene.focus.run.study.cohort.features.get_indexer(list(names)).tolist()


def _over_all_time(scene: Scene, windowed: xr.DataArray) -> np.ndarray:
    """Float32 with time last, and NaN outside the window."""
    full = np.full((*windowed.shape[:-1], scene.data.sizes["time"]), np.nan, dtype=np.float32)
    full[..., scene.steps.start : scene.steps.stop] = windowed.values
    return full


def selection(scene: Scene, exact: bool) -> Payload:
    """The instances left in each class, and how the model does on those of them that it never saw."""
    run, selected = scene.focus.run, scene.focus.selected
    cohort = run.study.cohort
    counts = [np.count_nonzero(selected & (cohort.label == code)) for code in range(len(cohort.classes))]
    answer: Payload = {"counts": counts}
    if run.model and not selected.all():
        tested = (run.instances["split"] == "test").to_numpy()
        if tested.any():
            held_out = selected & tested
            right = held_out & run.instances["correct"].to_numpy()
            answer["heldOut"] = {"instances": np.count_nonzero(held_out), "right": np.count_nonzero(right)}
    return answer


def _model(run: Run, method: str) -> Payload:
    quality = run.quality()
    return {
        "name": run.name,
        "method": method,
        "covers": quality.attrs["covers"],
        "quality": quality.rename_axis("name").reset_index().to_dict("records"),
        "faithfulness": run.faithfulness().rename_axis("name").reset_index().to_dict("records"),
        "devices": run.devices,
        "chance": run.no_better_than_chance,
    }


def attribution(scene: Scene, exact: bool) -> Payload:
    histogram = scene.focus.histogram(exact)
    return {
        "exact": histogram.attrs["exact"],
        "events": histogram["events"].values,
        "percentileEvents": histogram["percentile_events"].values,
        "percentileEdges": histogram["percentile_edge"].values,
        "meanWeight": _over_all_time(scene, histogram["mean_weight"]),
    }


def ranking(scene: Scene, exact: bool) -> Payload:
    table = scene.focus.rank(exact)
    columns = {"contribution": "contribution", "inFocus": "in_focus", "score": "score"}
    figures = {key: table[name].to_numpy() if name in table else None for key, name in columns.items()}
    return {"exact": table.attrs["exact"], "features": _positions(scene, table.index), **figures}


def _bin_labels(labels: np.ndarray) -> list[str]:
    return [label for label in labels if label]


def grid(scene: Scene, exact: bool) -> Payload:
    found = scene.focus.grid(scene.grid_size, exact=exact)
    answer = {"exact": found.attrs["exact"]}
    absent = found["class"].values[found["events"].values == 0]
    if len(absent) == found.sizes["class"]:
        return answer | {"instead": "No event is in focus. Choose more bars under Attribution."}
    if len(absent):
        lacking = f"No event of {', '.join(map(str, absent))} is in focus"
        if len(absent) == found.sizes["class"] - 1:
            return answer | {"instead": f"{lacking}, so there are no classes to compare."}
        answer["note"] = f"{lacking}."
    names = {"pairShare": "pair_share", "pairDifference": "pair_difference"}
    names |= {name: name for name in ("share", "difference", "variation")}
    return answer | {
        "features": _positions(scene, found["feature"].values),
        "bins": [_bin_labels(labels) for labels in found["bin_label"].values],
        "binSlots": found.sizes["bin"],
        **{key: found[name].values.astype(np.float32) for key, name in names.items()},
    }


def attributes(scene: Scene, exact: bool) -> Payload:
    # Ranges of a person's id number say nothing.
    group = scene.data.attrs.get("group")
    tables = [
        {
            "name": name,
            "title": attribute_title(scene, name),
            "bars": [value_text(value) for value in table.index],
            "chosen": chosen_bars(scene.focus, name).tolist(),
            "counts": table.to_numpy(),
        }
        for name, table in scene.focus.attributes().items()
        if name != group or not isinstance(table.index[0], pd.Interval)
    ]
    return {"attributes": tables} if tables else {"instead": "This study has no attributes to filter by."}


def clusters_of(found: xr.Dataset) -> list[Payload]:
    labels = found.indexes["class"].get_indexer(found["label"].values).tolist()
    return [
        {
            "label": label,
            "name": f"Cluster {labels[: index + 1].count(label)}",
            "members": members,
            "share": share,
        }
        for index, (label, members, share) in enumerate(
            zip(labels, found["members"].values, found["share"].values, strict=True)
        )
    ]


def patterns(scene: Scene, exact: bool) -> Payload:
    found = scene.patterns(exact)
    stage, clusters = found.attrs["stage"], clusters_of(found)
    by_class = zip(*(found[name].values for name in ("selected", "with_values", "noise")), strict=True)
    noise_share = found["noise"].values.sum() / max(found["with_values"].values.sum(), 1)
    most_clusters = np.bincount([cluster["label"] for cluster in clusters], minlength=1).max()
    answer = {
        "exact": found.attrs["exact"],
        "features": _positions(scene, scene.features),
        "sentences": [scene.focus.describe(feature, stage, exact) for feature in scene.features],
        "stage": stage,
        "noise": noise_share if scene.noise == "auto" else scene.noise,
        "clusterCount": max(most_clusters, 1) if scene.n_clusters == "auto" else scene.n_clusters,
        "automatic": scene.noise == scene.n_clusters == "auto",
        "classes": [dict(zip(("selected", "withValues", "noise"), row, strict=True)) for row in by_class],
        "clusters": clusters,
        "band": _over_all_time(scene, found["band"]),
        "contributing": _over_all_time(scene, found["contributing"]),
    }
    if found.attrs.get("too_sparse"):
        answer["note"] = "Under half of a class has two values in focus, so all measured values are shown."
    return answer


def flows(scene: Scene, exact: bool) -> Payload:
    feature = scene.features[0]
    found = scene.focus.flows(feature, exact)
    bins, last = _bin_labels(found["bin_label"].values), len(scene.steps) - 1
    count = found["count"].values[:, :last, : len(bins), : len(bins)]
    if not count.any():
        nothing = f"No two steps in a row have a value of {feature} in focus, so there is no flow to show."
        return {"exact": found.attrs["exact"], "instead": nothing}
    periods = min(last, max(FLOW_COLUMNS // found.sizes["class"], 3))
    columns = np.linspace(0, last, periods + 1).round().astype(int)
    return {
        "exact": found.attrs["exact"],
        "feature": _positions(scene, [feature])[0],
        "bins": bins,
        "columns": (columns + scene.steps.start).tolist(),
        "instances": found["instances"].values.tolist(),
        "moves": np.add.reduceat(count, columns[:-1], axis=1),
    }


def _member(scene: Scene, id: Any) -> Payload:
    one = scene.focus.run.instance(id, scene.focus.method, list(scene.features))
    facts = one.attrs
    padding = (0, 0), (0, scene.data.sizes["time"] - one.sizes["time"])
    # An attribution by event is the same for every feature.
    by_value = one["attribution"].broadcast_like(one["value"]).transpose("time", "feature")
    values, pushes = (
        np.pad(array.values.T.astype(np.float32), padding, constant_values=np.nan)
        for array in (one["value"], by_value)
    )
    detail = f"predicted {facts['prediction']} ({facts['probability']:.0%})" if "prediction" in facts else ""
    return {"id": str(id), "detail": detail, "values": values, "attribution": pushes}


def instances(scene: Scene, exact: bool) -> Payload:
    found = scene.patterns(exact)
    clusters = clusters_of(found)
    if not clusters:
        return {"exact": found.attrs["exact"], "instead": f"No {scene.noun} have a value to show here."}
    cluster = min(scene.cluster, len(clusters) - 1)
    total = int(clusters[cluster]["members"])
    page = min(scene.page, (total - 1) // PAGE_SIZE)
    ids = scene.focus.typical(found, cluster, (page + 1) * PAGE_SIZE)[page * PAGE_SIZE :]
    return {
        "exact": found.attrs["exact"],
        "clusters": clusters,
        "cluster": cluster,
        "page": page,
        "pageSize": PAGE_SIZE,
        "features": _positions(scene, scene.features),
        "method": scene.focus.method,
        "members": [_member(scene, id) for id in ids],
    }


def _median(scene: Scene, focus: Focus, exact: bool) -> np.ndarray:
    found = focus.patterns(scene.features[0], stage="focus", exact=exact)
    by_class = found["band"].isel(feature=0).sel(quantile=0.5).assign_coords(cluster=found["label"].values)
    return _over_all_time(scene, by_class.reindex(cluster=found["class"].values))


def comparison(scene: Scene, exact: bool) -> Payload:
    focus = scene.focus
    # The same instances, though a lasso or a filter on predictions would mean others in the second run.
    pair = [
        focus,
        focus.replace(run=scene.compare, lasso=None, where=None if focus.selected.all() else focus.selected),
    ]
    tables = [each.rank(exact) for each in pair]
    scores = [table.iloc[:, 0] for table in tables]
    ranks = pd.concat([pd.Series(range(1, len(score) + 1), score.index) for score in scores], axis=1)
    shown = ranks.min(axis=1).sort_values(kind="stable").index[:COMPARED_FEATURES]
    runs = [
        {
            "model": _model(each.run, each.method),
            "ranks": ranks.loc[shown, side].tolist(),
            "shares": (score[shown] / (score.sum() or 1)).to_numpy(),
            "meanWeight": _over_all_time(scene, each.histogram(exact)["mean_weight"]),
            "median": _median(scene, each, exact),
        }
        for side, (each, score) in enumerate(zip(pair, scores, strict=True))
    ]
    opened, *features = _positions(scene, [scene.features[0], *shown])
    return {"exact": exact, "features": features, "open": opened, "runs": runs}


# In the order in which they are answered.
VIEWS = {
    "selection": View(selection, lambda s: s.filters_key, needs_instances=False),
    "model": View(
        lambda s, _: _model(s.focus.run, s.focus.method),
        lambda s: (s.focus.run, s.focus.method),
        needs_instances=False,
    ),
    "ranking": View(ranking, lambda s: s.focus),
    "grid": View(grid, lambda s: (s.focus, s.grid_size)),
    "attributes": View(attributes, lambda s: s.filters_key, needs_instances=False),
    "attribution": View(attribution, lambda s: (s.filters_key, s.focus.method, s.steps)),
    "patterns": View(patterns, lambda s: s.patterns_key),
    "flows": View(flows, lambda s: (s.focus, s.opened[:1]) if s.tab == "flows" else None),
    "instances": View(
        instances, lambda s: (s.patterns_key, s.cluster, s.page) if s.tab == "instances" else None
    ),
    "comparison": View(comparison, lambda s: (s.focus, s.opened[:1], s.compare) if s.compare else None),
}
