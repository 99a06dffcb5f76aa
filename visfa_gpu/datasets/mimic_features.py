"""What can be drawn from MIMIC: the default features, and others by their item ids or labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from visfa_gpu.data.cells import fold
from visfa_gpu.data.options import as_list
from visfa_gpu.errors import VisfaError, unknown

# An amount is spread over the time that it ran for. "running" adds up the share of each hour that is covered.
Rule = Literal["reading", "amount", "running", "starts"]


@dataclass(frozen=True)
class Feature:
    """The rows of `table` with one of `items`, or with the order category `category`."""

    name: str
    units: str
    table: str
    rule: Rule = "reading"
    items: tuple[int, ...] = ()
    category: str = ""
    possible: tuple[float, float] = (-np.inf, np.inf)


def _input(name: str, rule: Rule, category: str = "") -> Feature:
    units = {"amount": "mL", "running": "infusions", "starts": "doses"}[rule]
    return Feature(name, units, "inputevents", rule, category=category or name)


def _procedure(name: str, rule: Rule, category: str = "") -> Feature:
    units = "in use" if rule == "running" else "count"
    return Feature(name, units, "procedureevents", rule, category=category or name)


def _lab(name: str, units: str, item: int, low: float = 0, high: float = np.inf) -> Feature:
    return Feature(name, units, "labevents", items=(item,), possible=(low, high))


def _chart(name: str, units: str, low: float, high: float, *items: int) -> Feature:
    return Feature(name, units, "chartevents", items=items, possible=(low, high))


DEFAULTS = (
    _input("Drips", "running"),
    _input("Antibiotics (IV)", "starts"),
    _input("Antibiotics (non IV)", "starts"),
    _input("Prophylaxis (IV)", "starts"),
    _input("Prophylaxis (non IV)", "starts"),
    _input("Medication bolus", "starts", "Med Bolus"),
    _input("Insulin (non IV)", "starts"),
    _input("Crystalloids", "amount", "Fluids (Crystalloids)"),
    _input("IV fluid bolus", "amount"),
    _input("Colloids", "amount", "Fluids (Colloids)"),
    _input("Blood products", "amount"),
    _input("Parenteral nutrition", "amount"),
    _input("Enteral nutrition", "amount"),
    _input("Oral or gastric intake", "amount", "Oral/Gastric Intake"),
    _procedure("Ventilation", "running"),
    _procedure("Dialysis", "running"),
    _procedure("Invasive lines", "running"),
    _procedure("Imaging", "starts"),
    _procedure("Bedside procedures", "starts", "Procedures"),
    _lab("Sodium", "mEq/L", 50983),
    _lab("Potassium", "mEq/L", 50971, high=30),
    _lab("Bicarbonate", "mEq/L", 50882),
    _lab("Anion gap", "mEq/L", 50868, low=-np.inf),
    _lab("Creatinine", "mg/dL", 50912, high=60),
    _lab("Urea nitrogen", "mg/dL", 51006),
    _lab("Glucose", "mg/dL", 50931),
    _lab("Bilirubin", "mg/dL", 50885),
    _lab("Lactate", "mmol/L", 50813, high=50),
    _lab("Haemoglobin", "g/dL", 51222, high=30),
    _lab("White cell count", "K/µL", 51301),
    _lab("Platelets", "K/µL", 51265),
    _lab("INR", "", 51237),
    _lab("pH", "", 50820, 6, 8.5),
    _lab("pO2", "mmHg", 50821, high=800),
    _lab("pCO2", "mmHg", 50818, high=300),
    # CareVue's items, then MetaVision's. A 0 here is a loose probe.
    _chart("Heart rate", "bpm", 1, 300, 211, 220045),
    _chart("Systolic pressure", "mmHg", 1, 400, 51, 455, 220050, 220179, 225309),
    _chart("Mean pressure", "mmHg", 1, 300, 52, 456, 220052, 220181, 225312),
    _chart("Respiratory rate", "breaths/min", 1, 120, 618, 220210),
    _chart("Oxygen saturation", "%", 1, 100, 646, 220277),
    _chart("Temperature", "°C", 13, 46, 676, 678, 223761, 223762),
    _chart("GCS eye", "points", 1, 4, 184, 220739),
    _chart("GCS verbal", "points", 1, 5, 723, 223900),
    _chart("GCS motor", "points", 1, 6, 454, 223901),
)
FAHRENHEIT = (678, 679, 223761)
# Each unit's family, and its size within it.
UNIT_SIZES = {
    "ul": ("ml", 1e-3), "ml": ("ml", 1), "cc": ("ml", 1), "l": ("ml", 1e3),
    "mcg": ("mg", 1e-3), "mg": ("mg", 1), "grams": ("mg", 1e3),
}  # fmt: skip
# CareVue has no order categories. These are told by "label | route"; the first that fits wins.
CAREVUE_AMOUNTS = {
    "": r"residual",
    "Blood products": r"packed r|prbc|plasma\b|\bffp|platelet|cryoprecip|whole blood",
    "Colloids": r"albumin|hespan|dextran",
    "Parenteral nutrition": r"\b[tp]pn\b|lipid",
    "Oral or gastric intake": r"\| (?:oral|nasogastric|by mouth)$|(?:meds|flush|water).*\| gastric",
    "Enteral nutrition": r"\| gastric",
}
_RULES: dict[str, Rule] = {
    "labevents": "reading",
    "chartevents": "reading",
    "inputevents": "amount",
    "procedureevents": "running",
}


def choose(wanted: Sequence[Any] | Mapping[str, Any], items: pd.DataFrame) -> list[Feature]:
    """Features for default names, item ids or item labels, or for a mapping from new names to item ids.

    `items` is indexed by id, with each one's `label`, `table` and `units`.
    """
    defaults = {fold(feature.name): feature for feature in DEFAULTS}
    if not as_list(wanted):
        raise VisfaError("features= is empty. Leave it out for the default features.")
    if isinstance(wanted, Mapping):
        return [_of_items(name, as_list(ids), items) for name, ids in wanted.items()]
    return [defaults.get(fold(name)) or _of_items(None, [name], items) for name in as_list(wanted)]


def _of_items(name: str | None, given: list[Any], items: pd.DataFrame) -> Feature:
    if not given:
        raise VisfaError(f"features=: {name!r} lists no items.")
    ids = []
    for each in given:
        found = items.index == int(each) if str(each).isdecimal() else items["label"].map(fold) == fold(each)
        if not found.any():
            known = [*(feature.name for feature in DEFAULTS), *items["label"]]
            raise VisfaError(f"features=: {unknown('feature or item', each, known)}")
        if found.sum() > 1:
            choices = ", ".join(f"{item} ({table})" for item, table in items["table"][found].items())
            raise VisfaError(f"features=: {each!r} is the label of the items {choices}. Choose by id.")
        ids.append(int(items.index[found][0]))
    chosen = items.loc[ids]
    if chosen["table"].nunique() != 1 or (table := chosen["table"].iloc[0]) not in _RULES:
        raise VisfaError(
            f"features=: the items {ids} are in {', '.join(chosen['table'].unique())}. A feature's "
            f"items must all be in one of {', '.join(_RULES)} (MetaVision's, for the last two)."
        )
    units = "in use" if table == "procedureevents" else chosen["units"].iloc[0]
    return Feature(name or chosen["label"].iloc[0], units, table, _RULES[table], tuple(ids))
