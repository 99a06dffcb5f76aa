"""MIMIC's event tables, a batch of rows at a time, into the hours of each stay."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visfa_gpu.blocks import progress_bar
from visfa_gpu.data.binning import Binner
from visfa_gpu.data.cells import clean
from visfa_gpu.data.files import File
from visfa_gpu.data.options import TableOptions
from visfa_gpu.data.sources import open_table
from visfa_gpu.datasets.mimic_features import CAREVUE_AMOUNTS, FAHRENHEIT, UNIT_SIZES, Feature
from visfa_gpu.errors import VisfaError

HOUR = np.timedelta64(1, "h")
TEXT, NUMBER, TIME = pa.string(), pa.float64(), pa.timestamp("us")


def batches(
    file: File, types: dict[str, pa.DataType], optional: Sequence[str] = (), items: Sequence[int] = ()
) -> Iterator[pd.DataFrame]:
    """Some columns of a table, by lower-case names. With `items`, other rows are dropped before any work."""
    table = open_table(file, TableOptions(), list(types))
    own = {name: table.column(name) for name in types if name in table or name not in optional}
    wanted, empty = pa.array(items, NUMBER), True

    def typed(name: str, column: Any) -> Any:
        try:
            if column.type in (TEXT, pa.large_string()):
                column = clean(column.cast(TEXT))
                column = pc.if_else(pc.is_in(column, pa.array(["", "NA"])), None, column)
            return column.cast(types[name])
        except pa.ArrowException as error:
            raise table.dialect.error(own[name], f"it is not as MIMIC publishes it: {error}") from error

    with progress_bar(f"Reading {file.name}", 0, "rows") as advance:
        for batch in table.batches(list(own.values())):
            advance(len(batch))
            if items:
                # Ids are compared as numbers, but only their few distinct spellings are parsed.
                coded = batch[own["itemid"]].combine_chunks().dictionary_encode()
                ids = typed("itemid", coded.dictionary)
                empty &= ids.null_count == len(ids)
                batch = batch.filter(pc.is_in(ids, wanted).take(coded.indices))
            columns = {name: pa.nulls(len(batch), types[name]) for name in types}
            columns |= {name: typed(name, batch[stored].combine_chunks()) for name, stored in own.items()}
            rows = pa.table(columns).to_pandas().dropna(how="all")
            empty &= rows.empty
            yield rows
    if empty:
        raise VisfaError(f"{file} has no rows of data. Replace it with the whole table.")


class Hours:
    """The first `hours` of each stay. `stays` has subject_id and intime, and is indexed by the stay's id."""

    def __init__(self, stays: pd.DataFrame, hours: int, features: list[Feature]) -> None:
        self.stays, self.hours, self.features = stays, hours, features
        kinds = ["readings" if feature.rule == "reading" else "counts" for feature in features]
        self.binner = Binner(len(stays), hours, kinds, "Pass fewer hours= or features=.")
        self.unused: Counter[str] = Counter()
        self.filled = np.zeros(len(features), bool)
        self._start = stays["intime"].to_numpy()
        self._by_time = stays[["subject_id", "intime"]].assign(row=range(len(stays))).sort_values("intime")

    def of(self, table: str) -> list[tuple[int, Feature]]:
        return [(place, feature) for place, feature in enumerate(self.features) if feature.table == table]

    def add_readings(self, file: File, table: str) -> None:
        types = {
            "subject_id": NUMBER,
            "itemid": NUMBER,
            "charttime": TIME,
            "valuenum": NUMBER,
            "error": NUMBER,
        }
        items = [item for _, feature in self.of(table) for item in feature.items]
        for batch in batches(file, types, ["error"], items):
            rows = self._in_window(batch)
            rows = self._keep(rows, rows["error"] != 1, "that are marked as errors")
            rows = self._keep(rows, rows["valuenum"].notna(), "without a number")
            item, row, hour, values = (
                rows[name].to_numpy() for name in ("itemid", "row", "hour", "valuenum")
            )
            parts = []
            for place, feature in self.of(table):
                own = np.flatnonzero(np.isin(item, feature.items))
                value = values[own]
                if not set(feature.items) <= set(FAHRENHEIT):
                    value = np.where(np.isin(item[own], FAHRENHEIT), (value - 32) / 1.8, value)
                possible = (value >= feature.possible[0]) & (value <= feature.possible[1])
                self.unused["with impossible values"] += int((~possible).sum())
                own = own[possible]
                parts.append((row[own], hour[own], np.full(len(own), place), value[possible]))
            self._add(*map(np.concatenate, zip(*parts, strict=True)))

    def add_orders(self, file: File, table: str, stay_id: str) -> None:
        """Inputs or procedures, which have a start and an end."""
        types = {stay_id: NUMBER, "itemid": NUMBER, "starttime": TIME, "endtime": TIME}
        types |= {"ordercategoryname": TEXT, "statusdescription": TEXT}
        if table == "inputevents":
            types |= {"amount": NUMBER, "amountuom": TEXT, "ordercomponenttypedescription": TEXT}
        for rows in batches(file, types):
            row = self.stays.index.get_indexer(rows[stay_id])
            rows = rows.assign(
                row=row,
                start=(rows["starttime"] - self._start[row]) / HOUR,
                end=(rows["endtime"] - self._start[row]) / HOUR,
            )
            rows = rows[
                (row >= 0) & (rows["start"] < self.hours) & ((rows["start"] >= 0) | (rows["end"] > 0))
            ]
            rows = self._keep(
                rows, rows["statusdescription"].str.lower() != "rewritten", "that were rewritten"
            )
            rows = self._keep(rows, rows["end"] >= rows["start"], "that end before they start")
            category = rows["ordercategoryname"].str.replace(r"^\d+-", "", regex=True).str.lower()
            if table == "inputevents":
                # An order's carrier fluid and additives have rows of their own, which are no further doses.
                main = rows["ordercomponenttypedescription"].str.lower().str.startswith("main", na=False)
                given = rows["amount"] > 0
                rows, category = (
                    self._keep(rows, given, "without a positive amount"),
                    category.where(main)[given],
                )
            parts = [
                self._hourly(
                    rows[
                        rows["itemid"].isin(feature.items)
                        if feature.items
                        else category == feature.category.lower()
                    ],
                    place,
                    feature,
                )
                for place, feature in self.of(table)
            ]
            self._add(*map(np.concatenate, zip(*parts, strict=True)))

    def add_carevue_inputs(self, file: File, labels: pd.Series) -> list[int]:
        """Returns the features that this system's records fill."""
        places = {feature.name: place for place, feature in self.of("inputevents") if feature.category}
        places = {name: places[name] for name in ("Drips", *CAREVUE_AMOUNTS) if name in places}
        types = {"subject_id": NUMBER, "itemid": NUMBER, "charttime": TIME, "amount": NUMBER, "rate": NUMBER}
        drips = []
        for batch in batches(file, types | {"amountuom": TEXT, "originalroute": TEXT}) if places else ():
            rows = self._in_window(batch)
            route = rows["originalroute"].fillna("").str.lower()
            dripping = route.str.contains("drip") & (rows["rate"] > 0)
            drips.append(rows.loc[dripping, ["row", "hour", "itemid"]].astype(np.int32).drop_duplicates())
            codes, described = pd.factorize(labels.reindex(rows["itemid"]).fillna("").array + " | " + route)
            fits = [described.str.contains(pattern, case=False) for pattern in CAREVUE_AMOUNTS.values()]
            place = np.select(fits, [places.get(name, -1) for name in CAREVUE_AMOUNTS], -1)[codes]
            amount = _in_units(rows, "mL")
            own = (place >= 0) & (amount > 0)
            self._add(rows["row"][own], rows["hour"][own], place[own], amount[own])
        if drips and "Drips" in places:
            running = pd.concat(drips).drop_duplicates()
            self._add(running["row"], running["hour"], places["Drips"])
        return list(places.values())

    def _add(self, row: Any, hour: Any, place: Any, value: Any = 1) -> None:
        self.filled[place] |= len(row) > 0
        self.binner.add(row, hour, place, value)

    def _keep(self, rows: pd.DataFrame, kept: Any, reason: str) -> pd.DataFrame:
        self.unused[reason] += int((~kept).sum())
        return rows[kept]

    def _in_window(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Rows are matched by patient and time, since many name no admission or stay."""
        rows = rows.dropna(subset=["subject_id", "charttime"]).sort_values("charttime", kind="stable")
        rows = pd.merge_asof(rows, self._by_time, left_on="charttime", right_on="intime", by="subject_id")
        hour = (rows["charttime"] - rows["intime"]) / HOUR
        return rows.assign(hour=hour)[hour < self.hours].astype({"row": np.int32, "hour": np.int32})

    def _hourly(self, rows: pd.DataFrame, place: int, feature: Feature) -> tuple[np.ndarray, ...]:
        """Each order's part in each hour: its stay, the hour, the feature and the value."""
        if feature.rule == "amount":
            rows = rows.assign(amount=_in_units(rows, feature.units))
            rows = self._keep(rows, rows["amount"].notna(), "in units that do not convert")
        row, start, end = (rows[name].to_numpy() for name in ("row", "start", "end"))
        if feature.rule == "starts":
            inside = start >= 0
            return row[inside], start[inside], np.full(inside.sum(), place), np.ones(inside.sum())
        end = np.maximum(end, start + 1 / 3600)
        first = np.maximum(start, 0).astype(np.intp)
        spans = np.minimum(np.ceil(end), self.hours).astype(np.intp) - first
        order = np.repeat(np.arange(len(row)), spans)
        hour = first[order] + np.arange(len(order)) - (np.cumsum(spans) - spans)[order]
        value = np.minimum(end[order], hour + 1) - np.maximum(start[order], hour)
        if feature.rule == "amount":
            value *= (rows["amount"].to_numpy() / (end - start))[order]
        return row[order], hour, np.full(len(order), place), value


def _in_units(rows: pd.DataFrame, units: str) -> np.ndarray:
    """The amounts, with NaN for those of another family of units."""

    def sized(unit: str) -> tuple[str, float]:
        return UNIT_SIZES.get(unit := unit.lower().rstrip("."), (unit, 1))

    codes, given = pd.factorize(rows["amountuom"].fillna(""))
    family, size = sized(units)
    factors = np.array([own / size if kin == family else np.nan for kin, own in map(sized, given)])
    return rows["amount"].to_numpy() * factors[codes]
