"""A small study with every way for a summary to rest on few instances, and its arrays for plain counts."""

from dataclasses import dataclass

import numpy as np

import visfa_gpu as vf

FEATURES = ["pulse", "visits", "lactate", "noise"]
WILD = 98765
STEPS = 16
# Markup, formulas, format strings and templates, each of which some layer would like to interpret.
AWKWARD = {
    "classes": ["<img src=x onerror=alert(1)>", "$a_b$ & {c}", "稀"],
    "features": ["</svg><script>alert(2)</script>", r"$$\frac{1$$ 50%", "{{ 7*7 }} \"q\" 'r'", "脈拍"],
    "units": ["<b>", "{0}", "&lt;", "µ"],
    "title": "</title><h1>Cohort",
}


@dataclass
class Cohort:
    run: vf.Run
    value: np.ndarray
    label: np.ndarray
    attribution: np.ndarray
    ids: list

    def top(self, share):
        by_event = np.abs(self.attribution).sum(axis=2, dtype=float)
        weight = by_event / by_event.sum(axis=1, keepdims=True)
        return weight >= np.sort(weight, axis=None)[round((1 - share) * weight.size)]


def build(
    folder,
    classes=("well", "ill", "rare"),
    features=FEATURES,
    units=("bpm", "", "mmol/L", ""),
    title="Ward study",
):
    rng = np.random.default_rng(3)
    label = rng.permutation(np.repeat([0, 1, 2], [300, 93, 7]))
    value = rng.normal(size=(400, STEPS, 4)).astype(np.float32)
    value[..., 0] = 80 + 8 * value[..., 0] + 20 * (label == 1)[:, None]
    value[..., 1] = rng.poisson(0.3, (400, STEPS))
    value[..., 2] = np.where(rng.random((400, STEPS)) < 0.35, 2 + value[..., 2] / 2, np.nan)
    # Four instances give one bin, and its cells, many events.
    value[np.flatnonzero(label == 1)[:4], :, 1] = WILD
    middle = 0.3 + np.exp(-((np.arange(STEPS) - 9) ** 2) / 14)
    attribution = (rng.normal(size=value.shape) * [4, 3, 2, 1] * middle[:, None]).astype(np.float32)
    ids = [f"MRN{number}" for number in rng.choice(np.arange(10**6, 10**7), 400, replace=False)]
    attributes = {
        "ward": np.where(np.arange(400) < 3, "isolation", rng.choice(["north", "south"], 400)),
        "record": 5000 + 7 * np.arange(400),
        "age": np.linspace(20, 99.8, 400).round(1),
        "person": [f"Person{row // 20 if row < 40 else row}x" for row in range(400)],
    }
    data = vf.from_arrays(
        value,
        np.array(classes)[label],
        features=list(features),
        units=list(units),
        time=np.arange(STEPS) * 2 + 10,
        time_units="hours",
        classes=list(classes),
        instances=ids,
        attributes=attributes,
    )
    study = vf.Study.create(folder / "ward.zarr", data.assign_attrs(title=title))
    return Cohort(study.add_attributions(attribution, name="mine"), value, label, attribution, ids)
