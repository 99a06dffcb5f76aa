"""The PhysioNet/Computing in Cardiology Challenge 2012: intensive-care stays, against death in hospital."""

import re
import tarfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xarray as xr

from visfa_gpu.data import cells
from visfa_gpu.data.account import Account, Ledger
from visfa_gpu.data.binning import Binner
from visfa_gpu.data.files import PathLike, existing, files_in, reading
from visfa_gpu.data.frame import read_table
from visfa_gpu.data.options import TableOptions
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
    found, notes = _find_sets(folder)
    sets = {name: _read_set(records, outcomes) for name, (records, outcomes) in found.items()}
    rows = pd.concat([rows for rows, _ in sets.values()], ignore_index=True)
    stays = pd.concat([stays.assign(set=name) for name, (_, stays) in sets.items()]).sort_index()
    if not stays.index.is_unique:
        raise VisfaError(f"{folder}: records {listing(stays.index[stays.index.duplicated()])} occur twice.")

    names = pd.Index(dict.fromkeys([*UNITS, *DESCRIPTORS, "RecordID"]).keys())
    codes, seen = pd.factorize(rows["Parameter"])
    places = names.map(cells.fold).get_indexer([cells.fold(name) for name in seen])
    if (places < 0).any():
        notes.append(f"these are not parameters of the challenge: {listing(seen[places < 0])}.")
    parameter = places[codes]
    row, minute, value = stays.index.get_indexer(rows["record"]), rows["minute"].values, rows["Value"].values
    low, high = np.array([POSSIBLE.get(name, (0, np.inf)) for name in names]).T
    ledger = Ledger(len(rows))
    ledger.drop(parameter < 0, "an unknown parameter")
    ledger.drop((value == -1) | np.isnan(value), "no value")
    ledger.drop(minute > 60 * HOURS, "after the window")
    ledger.drop((parameter >= len(UNITS)) & (minute > 0), "a descriptor after 00:00")
    impossible = (value < low[parameter]) | (value > high[parameter])
    ledger.drop(np.isinf(value) | (impossible & clean), "an impossible value")
    known = ledger.used
    if len(empty := stays.index[np.bincount(row[known], minlength=len(stays)) == 0]):
        raise VisfaError(
            f"{folder}: no row of the records {listing(empty, 3)} has a known parameter's value."
        )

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
        account=Account(ledger, notes=notes).record(),
    )


def _find_sets(folder: Path) -> tuple[dict[str, tuple[Path, Path]], list[str]]:
    """Each set's records and outcomes, and a note for each that lacks one of the two."""
    if not folder.is_dir():
        raise VisfaError(f"{folder} is a file. Give the folder that holds set-a and Outcomes-a.txt.")
    entries = {entry.name.lower(): entry for entry in sorted(folder.iterdir(), reverse=True)}
    # An unpacked folder, whose name is shortest, comes last and so wins over its archive.
    records, outcomes = (
        {match[1]: entry for name, entry in entries.items() if (match := re.fullmatch(pattern, name))}
        for pattern in (r"set-(\w+)(\.tar\.gz|\.tgz|\.tar|\.zip)?", r"outcomes-(\w+)\.txt")
    )
    sets = {name: (records[name], outcomes[name]) for name in sorted(records.keys() & outcomes.keys())}
    if not sets:
        raise VisfaError(
            f"{folder} holds no set-a (folder or archive) with its Outcomes-a.txt, nor another set."
        )
    return sets, [
        f"set {name} is left out: there is no {'Outcomes-{}.txt' if name in records else 'set-{}'}.".format(
            name
        )
        for name in sorted(records.keys() ^ outcomes.keys())
    ]


def _records(path: Path) -> Iterator[tuple[int, bytes]]:
    def is_record(name: str) -> bool:
        return re.fullmatch(r"(?i)\d+\.txt", Path(name).name) is not None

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


def _rows(path: Path) -> pd.DataFrame:
    """The rows of all records, in order of id. They are parsed as one, since each file is tiny."""
    records = sorted(_records(path))
    ids = pd.Index([record for record, _ in records], dtype=int)
    if not ids.is_unique:
        raise VisfaError(f"{path}: records {listing(ids[ids.duplicated()])} occur twice.")
    texts = pa.array([content.decode("utf-8-sig", "replace") for _, content in records], pa.string())
    split = pc.split_pattern(pc.replace_substring(texts, "\r", "\n"), "\n")
    lines, record = pc.utf8_trim(split.flatten(), " \t,\0\x1a"), ids.to_numpy()[split.value_parent_indices()]
    given = ~cells.matches(lines, r"(?i)^(\W*time\W+parameter\W+value\W*)?$")
    lines, record = lines.filter(given), record[given]

    def refuse(wrong: np.ndarray, problem: str) -> None:
        if wrong.any():
            raise VisfaError(
                f"{path}, record {record[wrong.argmax()]}: {cells.example(lines, wrong)} {problem}. "
                "Mend or remove that line."
            )

    if len(empty := ids.difference(pd.unique(record))):
        raise VisfaError(
            f"{path}: the records {listing(empty, 3)} have no rows. Replace them with whole ones."
        )
    # The trim took the last comma of a row without a value.
    fields = pc.split_pattern(pc.binary_join_element_wise(lines, "", ","), ",")
    refuse(~np.isin(fields.value_lengths(), (3, 4)), "is not Time,Parameter,Value")

    def column(place: int) -> tuple[pa.Array, np.ndarray]:
        coded = pc.list_element(fields, place).dictionary_encode()
        return pc.utf8_trim(cells.clean(coded.dictionary), '"'), coded.indices.to_numpy()

    (times, time), (names, name), (values, value) = map(column, range(3))
    clocks = [re.fullmatch(r"(\d{1,4}):([0-5]\d)(:00)?", text) for text in times.to_pylist()]
    minute = np.array([60 * int(clock[1]) + int(clock[2]) if clock else -1 for clock in clocks], int)[time]
    refuse(minute < 0, "has no time such as 07:30")
    numbers, words = cells.numbers(values, cells.Dialect(str(path), TableOptions()), "Value")
    refuse(words[value], "has a value that is not a number")
    parameter = names.take(name).to_pandas()
    return pd.DataFrame({"record": record, "minute": minute, "Parameter": parameter, "Value": numbers[value]})


def _read_set(path: Path, outcomes: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every record's rows, and whether each stay ended in death. No other outcome column is read."""
    rows = _rows(path)
    listed = read_table(outcomes).rename(columns=str.lower).reindex(columns=["recordid", "in-hospital_death"])
    stays = listed.set_axis(["record", "died"], axis=1).set_index("record")
    if not stays["died"].isin([0, 1]).all():
        raise VisfaError(f"{outcomes}: In-hospital_death must be 0 or 1 in every row.")
    if len(unmatched := stays.index.symmetric_difference(rows["record"].unique())):
        raise VisfaError(f"{path} and {outcomes} do not list the same records: see {listing(unmatched, 3)}.")
    return rows, stays
