"""A simulated intensive-care cohort with a planted truth, generated block by block on demand."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import dask.array
import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from visfa_gpu.blocks import block_rows
from visfa_gpu.data.limits import MOST_CLASSES, check_size
from visfa_gpu.data.tensor import from_arrays
from visfa_gpu.errors import VisfaError, whole_number


class Measure(NamedTuple):
    name: str
    units: str
    centre: float
    spread: float  # Of the logarithm, where skewed.
    decimals: int
    measured: float  # The share of steps with a value.
    skewed: bool = False
    highest: float = np.inf


MEASURES = (
    Measure("Heart rate", "bpm", 82, 7.5, 1, 0.94),
    Measure("Mean arterial pressure", "mmHg", 84, 8, 1, 0.9),
    Measure("Temperature", "°C", 36.9, 0.4, 2, 0.6),
    Measure("Respiratory rate", "breaths/min", 17, 3, 0, 0.85),
    Measure("Glucose", "mg/dL", 118, 0.2, 0, 0.45, skewed=True),
    Measure("Urine output", "mL", 70, 0.55, 0, 0.7, skewed=True),
    Measure("Oxygen saturation", "%", 96, 1.7, 0, 0.9, highest=100),
    Measure("Fluid boluses", "count", 0.22, 0.85, 0, 1.0, skewed=True),
    Measure("Central venous pressure", "mmHg", 9, 0.3, 0, 0.5, skewed=True),
    Measure("Lactate", "mmol/L", 1.4, 0.4, 1, 0.14, skewed=True),
    Measure("Potassium", "mmol/L", 4.1, 0.4, 1, 0.2),
    Measure("Sodium", "mmol/L", 139, 3.5, 0, 0.18),
    Measure("Creatinine", "mg/dL", 1.0, 0.4, 2, 0.12, skewed=True),
    Measure("White cell count", "10⁹/L", 10, 0.35, 1, 0.12, skewed=True),
    Measure("Haemoglobin", "g/dL", 11.2, 1.6, 1, 0.14),
    Measure("Arterial pH", "", 7.39, 0.05, 2, 0.22),
)
# Changes at the height of an episode, in spreads.
PATTERNS = {"racing heart": 4.6, "slowing heart": -4.0}
RACING_SHARE = 0.6
PRESSURE_DROP = -2.2
OTHER_EPISODE = 4.0
DECOY, DECOY_RISE = 4, 2.0
FALSE_ALARMS = 0.12
# Rows that share a random stream, so that values do not depend on how they are read.
TILE = 128
_NORMAL = ndtri((np.arange(256) + 0.5) / 256).astype(np.float32)


@dataclass(frozen=True)
class Plan:
    instances: int
    steps: int
    features: int
    seed: int
    imbalance: float
    classes: int

    @property
    def window(self) -> tuple[int, int]:
        first = round(0.42 * self.steps)
        return first, min(self.steps - 1, first + max(1, round(self.steps / 4)) - 1)

    @property
    def measures(self) -> list[Measure]:
        extra = range(len(MEASURES), self.features)
        markers = [Measure(f"Marker {i + 1}", "U/L", 20 + i % 7 * 10, 0.3, 1, 0.5, True) for i in extra]
        return [*MEASURES[: self.features], *markers]

    @property
    def class_names(self) -> list[str]:
        others = [f"High {measure.name.lower()}" for measure in self.measures[2 : self.classes]]
        return ["Stable", "Deteriorated", *others]

    def rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])

    def groups(self) -> np.ndarray:
        """0 is stable, 1 and 2 are the second class's patterns, and each later class has one number."""
        rare = max(1, round(self.instances / (self.imbalance + self.classes - 1)))
        rare = min(rare, (self.instances - 1) // (self.classes - 1))
        racing = round(RACING_SHARE * rare)
        sizes = [racing, rare - racing, *[rare] * (self.classes - 2)]
        ordered = np.repeat(np.arange(self.classes + 1, dtype=np.int8), [self.instances - sum(sizes), *sizes])
        return self.rng(0).permutation(ordered)

    def episodes(self) -> np.ndarray:
        """The change in each feature for each group."""
        change = np.zeros((self.classes + 1, max(2, self.features)), np.float32)
        change[1:3, 0], change[1:3, 1] = list(PATTERNS.values()), PRESSURE_DROP
        for later in range(2, self.classes):
            change[later + 1, later] = OTHER_EPISODE
        return change[:, : self.features]

    def course(self) -> np.ndarray:
        """How far an episode has come at each step of the window."""
        first, last = self.window
        phase = (np.arange(last - first + 1) + 1) / (last - first + 2)
        return (np.sin(np.pi * phase) ** 0.35).astype(np.float32)


def synthetic(
    instances: int = 2000,
    steps: int = 48,
    features: int = 16,
    seed: int = 0,
    *,
    imbalance: float = 3.0,
    classes: int = 2,
) -> xr.Dataset:
    """A simulated intensive-care cohort whose right answer is known. It is lazy, so any size fits.

    In one window of time, patients who deteriorate lose blood pressure, while their heart either races or
    slows. Some stable patients have a milder episode. All other features and attributes are decoys.
    `imbalance` is the number of stable patients for each one of another class. Each class past the
    second has a rise in one more feature.

    `attrs["planted"]` holds `features`, `window` (inclusive), `pattern_class`, `pattern_feature` and
    `patterns`. `planted_patterns` gives each instance's pattern.

    Examples
    --------
    >>> synthetic().attrs["planted"]["window"]
    [20, 31]
    """
    if not isinstance(imbalance, Real) or not 0 < float(imbalance) < np.inf:
        raise VisfaError(f"imbalance must be a number above 0; got {imbalance!r}.")
    classes = whole_number("classes", classes, 2)
    plan = Plan(
        whole_number("instances", instances, classes),
        whole_number("steps", steps),
        whole_number("features", features, classes if classes > 2 else 1),
        whole_number("seed", seed, 0),
        float(imbalance),
        classes,
    )
    if classes > MOST_CLASSES:
        raise VisfaError(f"classes is {classes:,}; the limit is {MOST_CLASSES}.")
    check_size(plan.instances, plan.steps, plan.features, "Ask for fewer.")
    groups, rng, size = plan.groups(), plan.rng(1), plan.instances
    shortest = min(plan.steps, max(plan.window[1] + 1, round(0.75 * plan.steps)))
    length = np.where(rng.random(size) < 0.6, plan.steps, rng.integers(shortest, plan.steps + 1, size))
    rows = block_rows(plan.steps * plan.features)
    tiled = np.stack([np.arange(size), groups, length], axis=1).astype(np.int32)
    parts = dask.array.from_array(tiled, chunks=(rows, -1))
    value = parts.map_blocks(
        _block,
        plan,
        new_axis=2,
        chunks=(parts.chunks[0], (plan.steps,), (plan.features,)),
        meta=np.empty((0, 0, 0), np.float32),
    )
    measures = plan.measures
    return from_arrays(
        value,
        pd.Categorical.from_codes(groups - (groups > 1), plan.class_names),
        features=[measure.name for measure in measures],
        units=[measure.units for measure in measures],
        length=length,
        attributes=_attributes(rng, size),
        time_units="hours",
    ).assign_attrs(_attrs(plan))


def planted_patterns(data: xr.Dataset) -> xr.DataArray:
    """Each simulated instance's pattern: its position in `attrs["planted"]["patterns"]`, or -1 for none.

    It is kept out of the tensor, where it would give the label away.
    """
    if "simulation" not in data.attrs:
        raise VisfaError("This data was not made by datasets.synthetic, so it has no planted patterns.")
    groups = Plan(**data.attrs["simulation"]).groups()[data["instance"].values]
    return data["instance"].copy(data=np.where(groups <= 2, groups - 1, -1)).rename("pattern")


def _attributes(rng: np.random.Generator, size: int) -> dict[str, Any]:
    def pick(shares: dict[str, float]) -> pd.Categorical:
        return pd.Categorical.from_codes(rng.choice(len(shares), size, p=list(shares.values())), list(shares))

    return {
        "age": np.rint(18 + 77 * rng.beta(3.6, 2.5, size)).astype(np.int16),
        "sex": pick({"female": 0.44, "male": 0.56}),
        "ward": pick({"Medical": 0.38, "Surgical": 0.27, "Cardiac": 0.22, "Neurological": 0.13}),
        "admission": pick({"Emergency": 0.7, "Planned": 0.3}),
    }


def _attrs(plan: Plan) -> dict[str, Any]:
    names = [measure.name for measure in plan.measures]
    planted, (first, last) = names[: plan.classes], plan.window
    return {
        "title": "Simulated intensive-care cohort",
        "description": f"Simulated data, no real patients. The classes differ only in "
        f"{' and '.join(planted).lower()}, from hour {first} to hour {last}.",
        "simulated": True,
        "instance_noun": "patients",
        "planted": {
            "features": planted,
            "window": [first, last],
            "pattern_class": plan.class_names[1],
            "pattern_feature": names[0],
            "patterns": list(PATTERNS),
        },
        "simulation": dict(vars(plan)),
    }


def _block(rows: np.ndarray, plan: Plan) -> np.ndarray:
    """Values for consecutive `rows` of (position, group, length)."""
    start, stop = int(rows[0, 0]), int(rows[-1, 0]) + 1
    columns = pd.DataFrame(plan.measures)
    # One row of steps x features, so that NumPy's inner loops are long.
    centre, spread, scale, highest, measured = (
        np.tile(np.asarray(column, np.float32), (plan.steps, 1))
        for column in (
            columns["centre"].where(~columns["skewed"], np.log(columns["centre"])),
            columns["spread"],
            10.0 ** columns["decimals"],
            columns["highest"],
            np.ceil(256 * columns["measured"]) - 1,
        )
    )
    skewed, measured = np.tile(columns["skewed"].to_numpy(), (plan.steps, 1)), measured.astype(np.uint8)
    out = np.empty((stop - start, plan.steps, plan.features), np.float32)
    for tile in range(start // TILE, -(-stop // TILE)):
        low, high = max(start, tile * TILE), min(stop, (tile + 1) * TILE)
        part = slice(low - start, high - start)
        value, chance = _draw(plan, tile, slice(low - tile * TILE, high - tile * TILE), rows[part, 1])
        value *= spread
        value += centre
        value = np.where(skewed, np.exp(np.minimum(value, 20)), value)
        np.rint(np.minimum(value, highest, out=value) * scale, out=value)
        present = chance <= measured
        present[np.arange(plan.steps) >= rows[part, 2:]] = False
        with np.errstate(invalid="ignore"):
            np.divide(value * present, scale * present, out=out[part])  # 0 / 0 leaves a gap.
    return out


def _draw(plan: Plan, tile: int, used: slice, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standardised values for some rows of a tile, and a random byte for each that decides on a gap."""
    rng, shape = plan.rng(2, tile), (TILE, plan.steps, plan.features)
    noise, chance = (
        rng.integers(0, 2**32, int(np.prod(shape)) // 2, np.uint32).view(np.uint8).reshape(2, *shape)
    )
    level = rng.standard_normal((TILE, 3, plan.features), np.float32)[used]
    angle = 2 * np.pi * np.arange(plan.steps) / 24
    rhythm = np.stack([np.full(plan.steps, 0.72), 0.25 * np.sin(angle), 0.25 * np.cos(angle)], axis=1)
    value = np.take(0.65 * _NORMAL, noise[used])
    value += rhythm.astype(np.float32) @ level

    strength, alarm, mild, kind = rng.random((4, TILE), np.float32)[:, used]
    stable = groups == 0
    strength = np.where(stable, (alarm < FALSE_ALARMS) * mild**2, 0.8 + 0.4 * strength)
    episode = np.where(stable, 1 + (kind * plan.classes).astype(int), groups)
    change = plan.episodes()[episode] * strength[:, None]
    if plan.classes <= DECOY < plan.features:
        change[:, DECOY] = DECOY_RISE  # The same for everyone, in the same window.
    first, last = plan.window
    value[:, first : last + 1] += plan.course()[:, None] * change[:, None, :]
    return value, chance[used]
