"""Checking each stage's result on the GPU against the CPU's. It needs only the compute libraries."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from visfa_gpu.blocks import Source
from visfa_gpu.device import Device, choose, describe, to_device
from visfa_gpu.device.choice import Library

STAGES: dict[str, Library] = {
    "Training, prediction and attribution": "torch",
    "Focus, ranking, grid, linkage, patterns and GNG": "cupy",
    "t-SNE, k-means and single-linkage cuts": "cuml",
}


@dataclass(frozen=True)
class Check:
    name: str
    agrees: bool
    detail: str

    @property
    def verdict(self) -> str:
        return "agrees" if self.agrees else "DIFFERS"


def stages(device: str = "auto") -> list[tuple[str, str, str]]:
    """Each stage, its device and the reason."""
    choices = {stage: describe(library, device) for stage, library in STAGES.items()}
    return [(stage, choice.device, choice.reason) for stage, choice in choices.items()]


def _sequences(count: int = 600, null: float = 0.4) -> tuple[np.ndarray, np.ndarray]:
    """(instance, time, feature) with gaps, in three well-separated groups; and each one's group."""
    rng = np.random.default_rng(0)
    group = rng.integers(0, 3, count).astype(np.int32)
    value = 3 * rng.normal(size=(3, 16, 4))[group] + rng.normal(size=(count, 16, 4))
    return np.where(rng.random(value.shape) < null, np.nan, value).astype(np.float32), group


def _attribution(device: Device) -> np.ndarray:
    import torch

    from visfa_gpu.models.attribution import Panel
    from visfa_gpu.models.classifier import as_batch, freeze, to_array, to_tensor
    from visfa_gpu.models.networks import Architecture, Network

    value, group = _sequences()
    length, place = np.arange(len(value)) % 9 + 8, torch.device(device)
    network = Network(Architecture("bilstm", 16, 4, 3))
    network.fit_scalers(value, length, np.empty((len(value), 0), np.float32))
    freeze(network.to(place))
    batch = as_batch({"value": value, "length": length}, place)
    results = Panel([network]).explain(batch, to_tensor(group.astype(np.int64), place))
    parts = (to_array(results[name][:, :8]).ravel() for name in ("logits", "attention", "contribution"))
    return np.concatenate([part / np.abs(part).max() for part in parts])


def _summaries(device: Device) -> np.ndarray:
    from visfa_gpu.summary import patterns, tally
    from visfa_gpu.summary.bins import fit_bins, survey
    from visfa_gpu.summary.codes import bin_codes
    from visfa_gpu.summary.contrast import feature_pairs
    from visfa_gpu.summary.mask import Scope
    from visfa_gpu.summary.percentiles import percentile_cuts, weight_spread

    value, label = _sequences()
    cuts = fit_bins([survey(value, 0, value.shape)]).cuts
    weight = np.random.default_rng(1).lognormal(size=value.shape[:2]).round(2).astype(np.float32)
    arrays = {"weight": weight, "label": label, "attribution": np.nan_to_num(value), "feature": value[..., 0]}
    source = Source({**arrays, "codes": bin_codes(to_device(value, device), cuts)}, 256, device)
    ends = percentile_cuts(source, weight_spread(source), [0.7, 1])
    scope = Scope(((ends[0.7], ends[1]),), 1, 15)
    counters = (
        partial(tally.by_feature, scope, 3),
        partial(tally.by_pair, scope, 3, feature_pairs(np.arange(4))),
        partial(tally.by_move, scope, 3, cuts[0]),
    )
    results = [array for counter in counters for array in tally.tally(counter, source).values()]
    by_class = patterns.sequences(source, ["feature"], scope, 3)
    results += [
        cluster.band for cluster in patterns.find_clusters(by_class, patterns.one_group, len(label))[0]
    ]
    return np.concatenate([result.ravel() for result in results])


def _linkage(device: Device) -> np.ndarray:
    from visfa_gpu.cluster import linkage

    rows = _sequences(200)[0].reshape(200, -1)
    return np.concatenate(
        [linkage(rows, method, device=device)[:, 2] for method in ("ward", "average", "single")]
    )


def _norce(device: Device) -> np.ndarray:
    from visfa_gpu.cluster import NoRCE

    return NoRCE(noise=0).fit(to_device(_sequences()[0][..., 0], device)).labels_


def _gng(device: Device) -> np.ndarray:
    from visfa_gpu.gng import GNG

    # Rounding sends the two devices down different paths, so they are compared by how well they fit.
    rows = _sequences(3000, null=0)[0][:, 0]
    gas = GNG(30, algorithm="batch", device=device, random_state=0).fit(rows)
    squared = ((rows[:, None] - gas.prototypes_) ** 2).sum(axis=2)
    return np.array([squared.min(axis=1).mean(), squared[np.arange(len(rows)), gas.predict(rows)].mean()])


def _flat_clusters(device: Device) -> np.ndarray:
    from visfa_gpu.cluster.flat import agglomerate, kmeans

    rows = _sequences(null=0)[0].reshape(600, -1)
    return np.concatenate([kmeans(rows, 3, device=device), agglomerate(rows, 3, device=device)])


# The library, the computation, and the difference allowed in a number of size 1. cuDNN rounds to TF32.
CHECKS: dict[str, tuple[Library, Callable[[Device], np.ndarray], float]] = {
    "Predictions, attention and contributions": ("torch", _attribution, 1e-2),
    "Ranking, grid, flows and bands": ("cupy", _summaries, 1e-5),
    "Linkage": ("cupy", _linkage, 1e-3),
    "NoRCE": ("cupy", _norce, 0),
    "GNG": ("cupy", _gng, 0.1),
    "k-means and single-linkage cuts": ("cuml", _flat_clusters, 0),
}


def _check(name: str, compute: Callable[[Device], np.ndarray], allowed: float) -> Check:
    expected = compute("cpu")
    try:
        found = compute("cuda")
    except Exception as error:  # The point is to report whatever is wrong with the GPU's libraries.
        return Check(name, False, f"{type(error).__name__}: {error}")
    if found.shape != expected.shape or (np.isnan(found) != np.isnan(expected)).any():
        return Check(name, False, "the results differ in shape or in their gaps")
    difference = float(np.nanmax(np.abs(found - expected) / np.maximum(np.abs(expected), 1)))
    return Check(name, difference <= allowed, f"differs by {difference:.1e}; {allowed:g} is allowed")


def compare(device: str = "auto") -> Iterator[Check]:
    """A check for each stage that runs on the GPU."""
    for name, (library, compute, allowed) in CHECKS.items():
        if choose(library, device) == "cuda":
            yield _check(name, compute, allowed)
