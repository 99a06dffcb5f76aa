"""Giving a query's numbers their names: the small pandas and xarray results that a Focus returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.device import to_host
from visfa_gpu.study.cohort import Cohort
from visfa_gpu.study.evidence import TENTHS
from visfa_gpu.study.query import Query
from visfa_gpu.summary.bins import BINS
from visfa_gpu.summary.contrast import grid_cells, ratio
from visfa_gpu.summary.patterns import LEFT_OUT, NOISE, QUANTILES, Clusterer, find_clusters
from visfa_gpu.summary.sentence import Words, sentence


def _attrs(query: Query) -> dict[str, Any]:
    sample = {} if query.evidence.rows is None else {"sample": len(query.evidence.rows)}
    return {"exact": query.exact, **sample, "no_better_than_chance": query.no_better_than_chance}


def _dataset(query: Query, variables: dict[str, Any], coords: dict[str, Any]) -> xr.Dataset:
    return xr.Dataset(variables, {"class": query.evidence.cohort.classes, **coords}, _attrs(query))


def _time(query: Query) -> xr.Variable:
    return query.evidence.cohort.data["time"].variable[query.steps.start : query.steps.stop]


def _units(cohort: Cohort) -> np.ndarray:
    return cohort.data["units"].values if "units" in cohort.data else np.full(cohort.shape[2], "", object)


def _feature_coords(cohort: Cohort, features: Sequence[int]) -> dict[str, Any]:
    rows = list(features)
    return {"feature": cohort.features.to_numpy(object)[rows], "units": ("feature", _units(cohort)[rows])}


def _bin_coords(cohort: Cohort, features: Sequence[int]) -> xr.Dataset:
    edges, sizes = cohort.bins.edges[list(features)], cohort.bins.sizes[list(features)]
    dims = ("feature", "bin")
    coords = {
        "bin": np.arange(BINS),
        "bin_label": (dims, np.array([cohort.bins.labels(feature) for feature in features], dtype=object)),
        "bin_low": (dims, np.where(np.arange(BINS) < sizes[:, None], edges[:, :-1], np.nan)),
        "bin_high": (dims, edges[:, 1:]),
        "n_bins": ("feature", sizes),
    }
    return xr.Dataset(coords=_feature_coords(cohort, features) | coords)


def ranking(query: Query) -> pd.DataFrame:
    columns = {"score": query.scores()}
    if query.evidence.per_value:
        sums = {"contribution": query.magnitude["total"], "in_focus": query.by_feature["in_focus"]}
        columns = {name: query.per_instance(total) for name, total in sums.items()} | columns
    table = pd.DataFrame(columns, index=query.evidence.cohort.features).iloc[query.order()]
    table.attrs = _attrs(query)
    return table


def histogram(query: Query) -> xr.Dataset:
    counted, spread = query.by_weight, query.evidence.spread
    window, scale = slice(query.steps.start, query.steps.stop), spread.greatest or 1.0
    tenths = [cut.weight for cut in query.evidence.cuts_at(TENTHS, "percentile")]
    variables = {
        "events": (("class", "bar"), counted["bars"][0]),
        "weight_edge": ("edge", np.array(TENTHS)),
        "percentile_events": (("class", "bar"), counted["bars"][1]),
        "percentile_edge": ("edge", np.clip(tenths, spread.least, spread.greatest) / scale),
        "mean_weight": (("class", "time"), ratio(counted["weight"], counted["events"])[:, window] / scale),
        "in_focus": (("class", "time"), query.by_step()["in_focus"][:, window]),
    }
    return _dataset(query, variables, {"time": _time(query)}).copy(deep=True)


def grid(query: Query, features: np.ndarray) -> xr.Dataset:
    cohort, counted = query.evidence.cohort, query.by_pair(features)
    dims = {
        1: ("class",),
        3: ("class", "feature", "bin"),
        5: ("class", "feature", "other", "bin", "other_bin"),
    }
    arrays = grid_cells(counted["cells"], cohort.bins.sizes[features]) | {"instances": counted["instances"]}
    bins = _bin_coords(cohort, features.tolist())
    coords = {**bins.coords.variables, "other": bins["feature"].values, "other_bin": np.arange(BINS)}
    return _dataset(query, {name: (dims[array.ndim], array) for name, array in arrays.items()}, coords)  # type: ignore[arg-type]


def flows(query: Query, feature: int) -> xr.Dataset:
    counted, window = query.by_move(feature), slice(query.steps.start, query.steps.stop)
    variables = {
        "count": (("class", "time", "bin", "next_bin"), counted["count"][:, window]),
        "events": (("class", "time", "bin"), counted["events"][:, window]),
        "instances": ("class", counted["instances"]),
    }
    bins = _bin_coords(query.evidence.cohort, [feature]).isel(feature=0)
    coords = {**bins.coords.variables, "time": _time(query), "next_bin": np.arange(BINS)}
    return _dataset(query, variables, coords)  # type: ignore[arg-type]


def patterns(query: Query, features: Sequence[int], stage: str, clusterer: Clusterer) -> xr.Dataset:
    evidence, cohort = query.evidence, query.evidence.cohort
    by_class = query.sequences(features, any_weight=stage == "raw")
    label = evidence.own(cohort.label)
    clusters, assignment, typicality = find_clusters(by_class, clusterer, len(label))
    shape = (len(clusters), len(features), len(query.steps))
    band = np.array([cluster.band for cluster in clusters]).reshape(*shape, len(QUANTILES))
    contributing = np.array([cluster.contributing for cluster in clusters], dtype=np.int64).reshape(shape)
    members = np.array([len(cluster.rows) for cluster in clusters], dtype=np.int64)
    codes = np.array([cluster.label for cluster in clusters], dtype=np.int64)
    with_two = np.array([np.count_nonzero(found.present >= 2) for found in by_class])

    def for_all(own: np.ndarray, otherwise: float) -> np.ndarray:
        full = np.full(cohort.shape[0], otherwise, dtype=own.dtype)
        full[slice(None) if evidence.rows is None else evidence.rows] = own
        return full

    variables = {
        "band": (("cluster", "feature", "quantile", "time"), band.swapaxes(2, 3)),
        "contributing": (("cluster", "feature", "time"), contributing),
        "members": ("cluster", members),
        "label": ("cluster", cohort.classes[codes]),
        "share": ("cluster", members / query.class_sizes[codes]),
        "assignment": ("instance", for_all(assignment, LEFT_OUT)),
        "typicality": ("instance", for_all(typicality, np.nan)),
        "selected": ("class", query.class_sizes.copy()),
        "with_values": ("class", np.array([len(found.rows) for found in by_class])),
        "with_two_values": ("class", with_two),
        "noise": ("class", np.bincount(label[assignment == NOISE], minlength=query.classes)),
    }
    coords = {"cluster": np.arange(len(clusters)), "quantile": list(QUANTILES), "time": _time(query)}
    result = _dataset(query, variables, coords | _feature_coords(cohort, features))
    result = result.assign_coords(cohort.data["instance"].coords)
    return result.assign_attrs(stage=stage, sparse=bool((2 * with_two < query.class_sizes).any()))


def _time_text(time: np.number) -> str:
    """Never an exponent, which would blur times such as 20240131."""
    if isinstance(time, np.integer):
        return str(time)
    return np.format_float_positional(float(str(time)), 5, fractional=bool(abs(time) >= 1), trim="-")


def _window_words(time: xr.Variable, first: int, last: int) -> str:
    index = time.to_index()
    if index.dtype.kind in "mM":
        start, end = index.astype(str)[[first, last]]
    else:
        units = str(time.attrs.get("units") or "steps")
        # "hours" reads as "hour 3"; a longer phrase, such as "days since enrolment", follows its number.
        noun = units.removesuffix("s") if units.isalpha() and len(units) > 3 else None
        texts = map(_time_text, time.values[[first, last]])
        start, end = (f"{noun} {text}" if noun else f"{text} {units}" for text in texts)
    return f"at {start}" if first == last else f"from {start} to {end}"


def description(query: Query, feature: int, stage: str, seen: range) -> str:
    """`seen` is the steps that the run has events in."""
    cohort, time = query.evidence.cohort, _time(query)
    first, last = max(seen[0], query.steps[0]), min(seen[-1], query.steps[-1])
    narrowed = last - first + 1 < cohort.shape[1]
    chosen = [to_host(found.values) for found in query.sequences([feature], any_weight=stage == "raw")]
    noun = str(cohort.data.attrs.get("instance_noun", "instances"))
    words = Words(
        feature=cohort.features[feature],
        units=str(_units(cohort)[feature]),
        classes=[name if isinstance(name, str) else f"class {name}" for name in cohort.classes],
        instance_noun=noun if query.exact else f"sampled {noun}",
        window=lambda first, last: _window_words(time, first, last),
        in_focus=stage != "raw",
        overall_window=_window_words(cohort.data["time"].variable, first, last) if narrowed else "",
    )
    return sentence(
        chosen, query.busiest_window(feature), query.measured(feature), query.class_sizes.tolist(), words
    )
