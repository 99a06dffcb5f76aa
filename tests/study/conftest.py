from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import visfa_gpu as vf
from visfa_gpu.blocks import source


@dataclass
class Plain:
    """A small study, and the same arrays in memory for plain references."""

    path: object
    data: object
    attribution: np.ndarray

    def __post_init__(self):
        self.value, self.label = self.data["value"].values, self.data["label"].values
        self.classes, length = self.data["class"].values, self.data["length"].values
        self.used = np.arange(self.value.shape[1]) < length[:, None]
        self.magnitude = np.abs(self.attribution).astype(float) * self.used[..., None]
        by_event = self.magnitude.sum(axis=2)
        self.weight = np.where(self.used, by_event / by_event.sum(1, keepdims=True) * length[:, None], np.nan)

    def top(self, share):
        ordered = np.sort(self.weight[self.used])
        return self.weight >= ordered[round((1 - share) * len(ordered))]


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    """Three unequal classes over several blocks, with counts, gaps, a flag, and wild padding."""
    rng = np.random.default_rng(7)
    count, steps = 330, 12
    label = rng.choice(["mild", "none", "severe"], count, p=[0.3, 0.55, 0.15])
    value = rng.normal(size=(count, steps, 5)).astype(np.float32)
    value[..., 0] = 80 + 10 * value[..., 0] + 25 * (label == "severe")[:, None]
    value[..., 1] = rng.poisson(0.4 + (label == "mild")[:, None], (count, steps))
    value[rng.random((count, steps)) < 0.6, 2] = np.nan
    value[..., 3] = np.where(rng.random((count, steps)) < 0.1 + 0.6 * (label == "none")[:, None], 1, np.nan)
    length = rng.integers(5, steps + 1, count)
    padding = np.arange(steps) >= length[:, None]
    value[padding] = 9999
    attribution = (rng.normal(size=value.shape) * [3, 5, 1, 2, 0.5]).astype(np.float32)
    attribution[padding] = 1000
    data = vf.from_arrays(
        value,
        label,
        features=["pulse", "visits", "lactate", "ventilated", "noise"],
        units=["bpm", "", "mmol/L", "", ""],
        time=np.arange(steps) * 2 + 10,
        time_units="hours",
        length=length,
        classes=["none", "mild", "severe"],
        instances=[f"p{i:03}" for i in rng.permutation(count)],
        attributes={
            "age": np.where(rng.random(count) < 0.1, np.nan, rng.uniform(18, 95, count).round(1)),
            "ward": rng.choice(["north", "south", "east", ""], count),
            "smoker": rng.random(count) < 0.3,
            "admitted": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 400, count), "D"),
        },
    )
    path = tmp_path_factory.mktemp("plain") / "plain.zarr"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "MOST_BLOCK_ROWS", 128)
        study = vf.Study.create(path, data)
    study.add_attributions(attribution, name="values")
    study.add_attributions(np.abs(attribution).sum(axis=2), name="events")
    return Plain(path, data, attribution)


@pytest.fixture
def run(plain, device, monkeypatch):
    monkeypatch.setattr("visfa_gpu.study.cohort.GPU_BLOCK_FACTOR", 2)
    monkeypatch.setattr("visfa_gpu.summary.patterns.VALUES_AT_ONCE", 500)
    return vf.Study.open(plain.path).runs["values"]
