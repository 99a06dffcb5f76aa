"""MIMIC-III and MIMIC-IV: the first hours of intensive-care stays, against later death in hospital."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.data.account import Ledger
from visfa_gpu.data.files import File, PathLike
from visfa_gpu.data.tensor import from_arrays
from visfa_gpu.datasets.mimic_events import HOUR, NUMBER, TEXT, TIME, Hours, batches
from visfa_gpu.datasets.mimic_features import DEFAULTS, Feature, choose
from visfa_gpu.datasets.release import Release
from visfa_gpu.errors import VisfaError, listing, whole_number

# Both releases hide ages over 89. MIMIC-IV gives this one, MIMIC-III about 300.
OLDEST = 91
STATIC = ["age", "gender", "admission_type", "first_careunit"]


def mimic(
    path: PathLike, hours: int = 48, *, features: Sequence[Any] | Mapping[str, Any] | None = None
) -> xr.Dataset:
    """Each intensive-care stay's first `hours`, hour by hour, labelled "Survived" or "Died" in hospital.

    `path` is the folder or zip of MIMIC-III or MIMIC-IV, demo or full. Tables are streamed. Stays that end
    within `hours`, by death or otherwise, are left out.

    `features` lists default features by name, and others by their item's id or label; or it maps new
    names to item ids. The defaults are inputs by order category, procedures, laboratory results and
    vital signs.
    """
    hours, release = whole_number("hours", hours), Release(path, "MIMIC")
    stays, stay_id, left_out = _stays(release, hours)
    third = stay_id == "icustay_id"

    def file_name(table: str) -> str:
        return f"{table}_mv" if third and table in ("inputevents", "procedureevents") else table

    chosen: list[Feature] = list(DEFAULTS) if features is None else choose(features, _items(release))
    tables, notes = dict.fromkeys(feature.table for feature in chosen), []
    absent = [table for table in tables if not release.find(file_name(table))]
    if features is None and 0 < len(absent) < len(tables):
        chosen = [feature for feature in chosen if feature.table not in absent]
        notes.append(
            f"there is no {' or '.join(map(file_name, absent))} table, so its features are left out."
        )
    files = {feature.table: release[file_name(feature.table)] for feature in chosen}

    found = Hours(stays, hours, chosen)
    for table, file in files.items():
        if table in ("labevents", "chartevents"):
            found.add_readings(file, table)
        else:
            found.add_orders(file, table, stay_id)
    # What a record system does not hold is a gap, not a zero.
    unrecorded = np.array([feature.rule != "reading" for feature in chosen])
    carevue = stays["dbsource"].str.lower().isin(["carevue", "both"]).to_numpy()
    if carevue.any() and "inputevents" in files and (older := release.find("inputevents_cv")):
        unrecorded[found.add_carevue_inputs(older, _items(release)["label"])] = False
    value = found.binner.value()
    if carevue.any() and unrecorded.any():
        value = value * np.where(carevue[:, None, None] & unrecorded, np.nan, 1).astype(np.float32)
        notes.append(
            f"{carevue.sum():,} stays are from CareVue, which lacks {unrecorded.sum()} of the features."
        )
    if unfilled := [chosen[place].name for place in np.flatnonzero(~found.filled)]:
        notes.append(f"no row in any stay's window gives {listing(unfilled)}.")
    notes += [f"rows in the window {why} are not used: {count:,}." for why, count in (+found.unused).items()]

    data = from_arrays(
        value,
        pd.Categorical.from_codes(stays["hospital_expire_flag"].astype(int), ["Survived", "Died"]),
        features=[feature.name for feature in chosen],
        units=[feature.units for feature in chosen],
        attributes=stays[[*STATIC, "subject_id", *(["dbsource"] if third else [])]].astype(
            {"subject_id": int}
        ),
        instances=stays.index.astype(int),
        time_units="hours",
    )
    data["age"].attrs["units"] = "years"
    return data.assign_attrs(
        title=f"MIMIC-{'III' if third else 'IV'} intensive-care stays",
        description=f"The first {hours} hours in intensive care, against later death in hospital. "
        "Johnson et al., PhysioNet.",
        instance_noun="stays",
        static=STATIC,
        group="subject_id",
        account={"left_out": left_out, "notes": notes},
    )


def _whole(file: File, types: dict[str, Any], optional: Sequence[str] = ()) -> pd.DataFrame:
    return pd.concat(batches(file, types, optional), ignore_index=True)


def _stays(release: Release, hours: int) -> tuple[pd.DataFrame, str, dict[str, int]]:
    """The stays that outlast the window, the name of their id, and how many others there are."""
    types = dict.fromkeys(["subject_id", "hadm_id", "stay_id", "icustay_id"], NUMBER)
    types |= {"first_careunit": TEXT, "dbsource": TEXT, "intime": TIME, "outtime": TIME}
    stays = _whole(release["icustays"], types, ["stay_id", "icustay_id", "dbsource"])
    stay_id = "icustay_id" if stays["icustay_id"].notna().any() else "stay_id"
    types = {"hadm_id": NUMBER, "dischtime": TIME, "deathtime": TIME, "hospital_expire_flag": NUMBER}
    admissions = _whole(release["admissions"], types | {"admission_type": TEXT})
    births = {"dob": TIME} if stay_id == "icustay_id" else {"anchor_age": NUMBER, "anchor_year": NUMBER}
    patients = _whole(release["patients"], {"subject_id": NUMBER, "gender": TEXT, **births})
    stays = stays.merge(admissions, "left", "hadm_id").merge(patients, "left", "subject_id")
    stays = stays.set_index(stay_id).sort_index()
    if stays.index.hasnans:
        raise VisfaError(f"{release['icustays']}: a row has no {stay_id}. Mend or remove it.")
    if len(twice := stays.index[stays.index.duplicated()].astype(int)):
        raise VisfaError(
            f"{release.path}: icustays, admissions and patients must list each id once; "
            f"see the stay {twice[0]}."
        )
    if "dob" in births:
        age = np.floor((stays["intime"] - stays["dob"]).dt.days / 365.25)
    else:
        age = stays["anchor_age"] + stays["intime"].dt.year - stays["anchor_year"]

    ledger, end = Ledger(len(stays)), stays["intime"] + hours * HOUR
    unknown = ~stays["hospital_expire_flag"].isin([0, 1]) | stays["intime"].isna() | stays["outtime"].isna()
    ledger.drop(unknown.to_numpy(), "no outcome, or no times")
    ledger.drop((stays["deathtime"] < end).to_numpy(), "died within the window")
    ledger.drop(((stays["outtime"] < end) | (stays["dischtime"] < end)).to_numpy(), "ended within the window")
    if stays["hospital_expire_flag"][ledger.used].nunique() < 2:
        raise VisfaError(
            f"{release.path}: the {ledger.used.sum():,} stays that last {hours:,} hours do not include both "
            "deaths and survivals. Pass fewer hours=."
        )
    return stays.assign(age=age.clip(upper=OLDEST))[ledger.used], stay_id, ledger.counts


def _items(release: Release) -> pd.DataFrame:
    types = {"itemid": NUMBER, "label": TEXT}
    items = _whole(release["d_items"], types | {"linksto": TEXT, "unitname": TEXT})
    items = items.assign(table=items["linksto"].str.lower().str.removesuffix("_mv"), units=items["unitname"])
    if laboratory := release.find("d_labitems"):
        items = pd.concat([items, _whole(laboratory, types).assign(table="labevents")])
    return items.astype({"itemid": int}).set_index("itemid")[["label", "table", "units"]].fillna("")
