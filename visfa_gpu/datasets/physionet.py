"""The PhysioNet/Computing in Cardiology Challenge 2012: intensive-care stays, against death in hospital."""

import io
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import xarray as xr

from visfa_gpu.data.binning import Binner
from visfa_gpu.data.files import PathLike, existing, files_in, reading
from visfa_gpu.data.frame import read_table
from visfa_gpu.data.tensor import from_arrays
from visfa_gpu.datasets.release import download
from visfa_gpu.errors import VisfaError, listing

PUBLISHER = "https://physionet.org/files/challenge-2012/1.0.0/"
FILES = ("Outcomes-a.txt", "Outcomes-b.txt", "set-a.tar.gz", "set-b.tar.gz")
HOURS = 48
UNITS = {
    "ALP": "IU/L", "ALT": "IU/L", "AST": "IU/L", "Albumin": "g/dL", "BUN": "mg/dL", "Bilirubin": "mg/dL",
    "Cholesterol": "mg/dL", "Creatinine": "mg/dL", "DiasABP": "mmHg", "FiO2": "fraction", "GCS": "points",
    "Glucose": "mg/dL", "HCO3": "mmol/L", "HCT": "%", "HR": "bpm", "K": "mEq/L", "Lactate": "mmol/L",
    "MAP": "mmHg", "MechVent": "", "Mg": "mmol/L", "NIDiasABP": "mmHg", "NIMAP": "mmHg", "NISysABP": "mmHg",
    "Na": "mEq/L", "PaCO2": "mmHg", "PaO2": "mmHg", "Platelets": "cells/nL", "RespRate": "breaths/min",
    "SaO2": "%", "SysABP": "mmHg", "Temp": "°C", "TroponinI": "µg/L", "TroponinT": "µg/L", "Urine": "mL",
    "WBC": "cells/nL", "Weight": "kg", "pH": "",
}  # fmt: skip
DESCRIPTORS = ("Age", "Gender", "Height", "ICUType", "Weight")
GENDERS = {0: "female", 1: "male"}
WARDS = {1: "Coronary care", 2: "Cardiac surgery recovery", 3: "Medical", 4: "Surgical"}
# Outside these a value is a slip of the keyboard or a loose probe, such as pH 735 or -17.8 °C.
POSSIBLE = {"pH": (6, 8.5), "Temp": (13, 46), "Height": (50, 260), "Weight": (10, 500)}


def physionet2012(path: PathLike | None = None, *, clean: bool = True) -> xr.Dataset:
    """The first 48 hours of intensive-care stays, hour by hour, labelled "Survived" or "Died".

    `path` is a folder: every `set-*` in it (archive or folder) that has its `Outcomes-*.txt` is read.
    Without it, sets A and B are downloaded from PhysioNet. Repeats within an hour are averaged, except
    urine, which adds up. `clean=False` keeps impossible values of pH, temperature, height and weight.
    """
    folder = download("physionet2012", PUBLISHER, FILES) if path is None else existing(path)
    sets = {name: _read_set(records, outcomes) for name, (records, outcomes) in _find_sets(folder).items()}
    rows = pd.concat([rows for rows, _ in sets.values()], ignore_index=True)
    stays = pd.concat([stays.assign(set=name) for name, (_, stays) in sets.items()]).sort_index()
    if not stays.index.is_unique:
        raise VisfaError(f"{folder}: records {listing(stays.index[stays.index.duplicated()])} occur twice.")

    names = pd.Index([*UNITS, *(name for name in DESCRIPTORS if name not in UNITS)])
    codes, seen = pd.factorize(rows["Parameter"])
    parameter = names.get_indexer(seen)[codes]
    row, minute, value = stays.index.get_indexer(rows["record"]), rows["minute"].values, rows["Value"].values
    low, high = np.array([POSSIBLE.get(name, (0, np.inf)) for name in names]).T
    known = (parameter >= 0) & (value != -1) & np.isfinite(value) & (minute <= 60 * HOURS)
    if clean:
        known &= (value >= low[parameter]) & (value <= high[parameter])

    binner = Binner(len(stays), HOURS, ["totals" if name == "Urine" else "readings" for name in UNITS])
    used = known & (parameter < len(UNITS))
    binner.add(row[used], np.minimum(minute[used] // 60, HOURS - 1), parameter[used], value[used])
    attributes = pd.DataFrame(index=range(len(stays)))
    for name in DESCRIPTORS:
        given = known & (parameter == names.get_loc(name)) & (minute == 0)
        attributes[name] = pd.Series(value[given]).groupby(row[given]).first()
    attributes = attributes.assign(
        Gender=attributes["Gender"].map(GENDERS),
        ICUType=attributes["ICUType"].map(WARDS),
        set=stays["set"].values,
    )
    data = from_arrays(
        binner.value(),
        pd.Categorical.from_codes(stays["died"], ["Survived", "Died"]),
        features=list(UNITS),
        units=UNITS,
        attributes=attributes,
        instances=stays.index,
        time_units="hours",
    )
    for name, units in (("Age", "years"), ("Height", "cm"), ("Weight", "kg")):
        data[name].attrs["units"] = units
    return data.assign_attrs(
        title="PhysioNet 2012 intensive-care stays",
        description="The first 48 hours in intensive care, against death in hospital. "
        "Silva et al., Computing in Cardiology 39, 2012; ODC-By 1.0.",
        instance_noun="stays",
        static=list(DESCRIPTORS),
    )


def _find_sets(folder: Path) -> dict[str, tuple[Path, Path]]:
    if not folder.is_dir():
        raise VisfaError(f"{folder} is a file. Give the folder that holds set-a and Outcomes-a.txt.")
    entries = {entry.name.lower(): entry for entry in sorted(folder.iterdir(), reverse=True)}
    # An unpacked folder, whose name is shortest, comes last and so wins over its archive.
    sets = {
        match[1]: (entry, entries[f"outcomes-{match[1]}.txt"])
        for name, entry in entries.items()
        if (match := re.fullmatch(r"set-(\w+)(\.tar\.gz|\.tgz|\.tar|\.zip)?", name))
        and f"outcomes-{match[1]}.txt" in entries
    }
    if not sets:
        raise VisfaError(
            f"{folder} holds no set-a (folder or archive) with its Outcomes-a.txt, nor another set."
        )
    return sets


def _records(path: Path) -> Iterator[tuple[int, bytes]]:
    def is_record(name: str) -> bool:
        return re.fullmatch(r"\d+\.txt", Path(name).name) is not None

    if path.is_dir() or path.suffix.lower() == ".zip":
        for file in files_in(path):
            if is_record(file.name):
                with file.open() as stream:
                    yield int(Path(file.name).stem), stream.read()
        return
    with reading(path), tarfile.open(path) as archive:
        for member in archive:
            if member.isfile() and is_record(member.name) and (content := archive.extractfile(member)):
                yield int(Path(member.name).stem), content.read()


def _read_set(path: Path, outcomes: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every record's rows, and whether each stay ended in death. No other outcome column is read."""
    bodies = {record: content.partition(b"\n")[2].split() for record, content in _records(path)}
    text = io.BytesIO(b"\n".join(b"\n".join(lines) for lines in bodies.values()))
    types = {"Time": pa.string(), "Parameter": pa.string(), "Value": pa.float64()}
    try:
        table = pyarrow.csv.read_csv(
            text,
            pyarrow.csv.ReadOptions(column_names=list(types)),
            convert_options=pyarrow.csv.ConvertOptions(column_types=types),
        )
        hour, minute = (
            pc.utf8_slice_codeunits(table["Time"], *part).cast(pa.int32()).to_numpy()
            for part in ((0, -3), (-2,))
        )
    except pa.ArrowInvalid as error:
        raise VisfaError(f"{path} does not hold records of Time,Parameter,Value: {error}") from error
    record = np.repeat(list(bodies), [len(lines) for lines in bodies.values()])
    rows = table.drop_columns("Time").to_pandas().assign(record=record, minute=60 * hour + minute)

    listed = read_table(outcomes).rename(columns=str.lower).reindex(columns=["recordid", "in-hospital_death"])
    stays = listed.set_axis(["record", "died"], axis=1).set_index("record")
    if not stays["died"].isin([0, 1]).all():
        raise VisfaError(f"{outcomes}: In-hospital_death must be 0 or 1 in every row.")
    if len(unmatched := stays.index.symmetric_difference(list(bodies))):
        raise VisfaError(f"{path} and {outcomes} do not list the same records: see {listing(unmatched, 3)}.")
    return rows, stays
