"""The demos against their raw rows, which are read here one at a time with the standard library."""

import ast
import csv
import gzip
import re
import shutil
import tracemalloc
import zipfile
from collections import defaultdict
from datetime import datetime
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import visfa_gpu as vf
from tests.support import needs

SOURCES = {3: "mimic3-demo/mimic-iii-clinical-database-demo-1.4.zip", 4: "mimic4-demo"}
STAY = {3: "icustay_id", 4: "stay_id"}


@cache
def tensor(version):
    return vf.datasets.mimic(needs.real_data(SOURCES[version]))


def raw(version, table, **wanted):
    source = needs.real_data(SOURCES[version])
    if version == 4:
        text = gzip.decompress(next(source.glob(f"*/{table}.csv.gz")).read_bytes())
    else:
        table += "_mv" if table in ("inputevents", "procedureevents") else ""
        with zipfile.ZipFile(source) as archive:
            text = archive.read(
                next(name for name in archive.namelist() if name.endswith(f"/{table.upper()}.csv"))
            )
    header, *lines = text.decode().splitlines()
    rows = csv.DictReader(
        [header, *(line for line in lines if all(each in line for each in wanted.values()))]
    )
    return [row for row in rows if all(row[name] == value for name, value in wanted.items())]


class Stay:
    """The stay with the most hours of drips."""

    def __init__(self, version, system=None):
        data = tensor(version)
        data = data.isel(instance=(data["dbsource"] == system).values) if system else data
        self.data = data.isel(instance=int(data["value"].sel(feature="Drips").sum("time").values.argmax()))
        self.key = {STAY[version]: str(self.data["instance"].item())}
        (self.row,) = raw(version, "icustays", **self.key)

    def hours(self, time):
        return (
            datetime.fromisoformat(time) - datetime.fromisoformat(self.row["intime"])
        ).total_seconds() / 3600

    def overlaps(self, row):
        start, end = self.hours(row["starttime"]), self.hours(row["endtime"])
        return np.array([max(0, min(end, hour + 1) - max(start, hour)) for hour in range(48)]), end - start

    def means(self, rows, items):
        values = defaultdict(list)
        for row in rows:
            if (item := int(row["itemid"])) in items and row["valuenum"] and row.get("error") != "1":
                value = float(row["valuenum"])
                values[self.hours(row["charttime"]) // 1].append(
                    (value - 32) * 5 / 9 if item == 223761 else value
                )
        return [np.mean(values[hour]) if values[hour] else np.nan for hour in range(48)]

    def check(self, feature, expected):
        assert np.nansum(expected) > 0, feature
        np.testing.assert_allclose(self.data["value"].sel(feature=feature), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("version", SOURCES)
def test_the_cohort_is_the_stays_that_outlast_the_window(version):
    admissions, expected = {row["hadm_id"]: row for row in raw(version, "admissions")}, {}
    for stay in raw(version, "icustays"):
        admission = admissions[stay["hadm_id"]]
        end = min(filter(None, [stay["outtime"], admission["deathtime"], admission["dischtime"]]))
        if (datetime.fromisoformat(end) - datetime.fromisoformat(stay["intime"])).days >= 2:
            expected[int(stay[STAY[version]])] = (
                "Died" if admission["hospital_expire_flag"] == "1" else "Survived"
            )
    data = tensor(version)
    assert data["label"].to_series().to_dict() == expected
    assert len(expected) + sum(data.attrs["account"]["left_out"].values()) == {3: 136, 4: 140}[version]
    assert data.sizes["time"] == 48 and 24 <= data.sizes["feature"] <= 48
    assert data["age"].min() >= 17 and data["age"].max() == 91
    assert data.attrs["group"] == "subject_id" and "subject_id" not in data.attrs["static"]


@pytest.mark.parametrize("version", SOURCES)
def test_one_stay_against_its_raw_rows(version):
    stay = Stay(version, "metavision" if version == 3 else None)
    labs = raw(version, "labevents", subject_id=stay.row["subject_id"])
    stay.check("Sodium", stay.means(labs, {50983}))
    stay.check("Creatinine", stay.means(labs, {50912}))

    drips, fluids, antibiotics, lines = np.zeros((4, 48))
    for row in raw(version, "inputevents", **stay.key):
        if row["statusdescription"] == "Rewritten" or not row["ordercomponenttypedescription"].startswith(
            "Main"
        ):
            continue
        overlaps, duration = stay.overlaps(row)
        if row["ordercategoryname"] == "01-Drips":
            drips += overlaps
        elif row["ordercategoryname"] == "02-Fluids (Crystalloids)":
            fluids += float(row["amount"]) * overlaps / duration
        elif (
            row["ordercategoryname"] == "08-Antibiotics (IV)"
            and 0 <= (hour := stay.hours(row["starttime"])) < 48
        ):
            antibiotics[int(hour)] += 1
    for row in raw(version, "procedureevents", **stay.key):
        if row["ordercategoryname"] == "Invasive Lines" and row["statusdescription"] != "Rewritten":
            lines += stay.overlaps(row)[0]
    stay.check("Drips", drips)
    stay.check("Crystalloids", fluids)
    stay.check("Antibiotics (IV)", antibiotics)
    stay.check("Invasive lines", lines)
    if version == 3:
        chart = raw(3, "chartevents", **stay.key)
        stay.check("Heart rate", stay.means(chart, {220045}))
        stay.check("Temperature", stay.means(chart, {223761, 223762}))


def test_a_carevue_stay_has_gaps_for_what_was_never_recorded():
    stay, running = Stay(3, "carevue"), defaultdict(set)
    for row in raw(3, "inputevents_cv", **stay.key):
        if row["originalroute"] == "IV Drip" and float(row["rate"] or 0) > 0:
            running[stay.hours(row["charttime"]) // 1].add(row["itemid"])
    stay.check("Drips", [len(running[hour]) for hour in range(48)])
    assert stay.data["value"].sel(feature=["Antibiotics (IV)", "Ventilation"]).isnull().all()
    assert stay.data["value"].sel(feature="Heart rate").count() > 24


def test_other_features_by_label_and_id_in_one_unit():
    stay, source = Stay(4), needs.real_data(SOURCES[4])
    data = vf.datasets.mimic(source, features=["sodium", 50902, "Propofol"])
    assert data["feature"].values.tolist() == ["Sodium", "Chloride", "Propofol"] and data["units"][2] == "mg"
    stay.data = data.sel(instance=stay.data["instance"])
    stay.check("Chloride", stay.means(raw(4, "labevents", subject_id=stay.row["subject_id"]), {50902}))

    fentanyl = raw(4, "inputevents", itemid="221744") + raw(4, "inputevents", itemid="225942")
    assert {row["amountuom"] for row in fentanyl} == {"mg", "mcg"}
    stays, total = {row["stay_id"]: row for row in raw(4, "icustays")}, 0
    for row in fentanyl:
        if int(row["stay_id"]) in data.indexes["instance"]:
            stay.row = stays[row["stay_id"]]
            overlaps, duration = stay.overlaps(row)
            total += (
                float(row["amount"]) / {"mg": 1, "mcg": 1000}[row["amountuom"]] * overlaps.sum() / duration
            )
    assert vf.datasets.mimic(source, features={"Fentanyl": [221744, 225942]})["value"].sum() == pytest.approx(
        total, rel=1e-5
    )
    for features, message in (
        (["Sodum"], "Did you mean 'Sodium'"),
        (["Heart rate"], "no chartevents"),
        (["Hematocrit"], "Choose by id"),
        ({}, "features= is empty"),
        ({"Opioids": []}, "'Opioids' lists no items"),
    ):
        with pytest.raises(vf.VisfaError, match=message):
            vf.datasets.mimic(source, features=features)


def test_the_full_releases_capitals_and_gzip(tmp_path):
    with zipfile.ZipFile(needs.real_data(SOURCES[3])) as archive:
        for name in archive.namelist():
            if name.endswith(".csv") and "CHART" not in name:
                header, _, body = archive.read(name).partition(b"\n")
                header = b",".join(b'"%s"' % column.strip().upper() for column in header.split(b","))
                (tmp_path / f"{name.split('/')[-1]}.gz").write_bytes(gzip.compress(header + b"\n" + body, 1))
    found = vf.datasets.mimic(tmp_path)
    assert found.sizes["feature"] == 35
    xr.testing.assert_equal(found, tensor(3).sel(feature=found["feature"].values))


def test_a_table_is_streamed(tmp_path, monkeypatch):
    """Ten times the rows, none of them in a window, take no more memory."""
    monkeypatch.setattr("visfa_gpu.data.text_files.BATCH_BYTES", 2**19)
    shutil.copytree(needs.real_data(SOURCES[4]), tmp_path / "mimic", copy_function=shutil.copyfile)
    (tmp_path / "mimic" / "icu").chmod(0o755)
    peaks = []
    for rows in (50_000, 500_000):
        text = "subject_id,itemid,charttime,valuenum\n" + "10018328,220045,2100-01-01 00:00:00,80\n" * rows
        (tmp_path / "mimic" / "icu" / "chartevents.csv").write_text(
            text + "10018328,220045,2154-04-25 00:30:00,66\n"
        )
        del text
        tracemalloc.start()
        data = vf.datasets.mimic(tmp_path / "mimic", features=["Heart rate"])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert data["value"].count() == 1 and data["value"].sel(instance=31269608, time=1) == 66
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize("version", SOURCES)
def test_the_examples_on_the_card(version):
    card = (Path(__file__).parents[2] / "datasets" / "mimic.md").read_text("utf-8")
    first, second = map(ast.literal_eval, re.findall(r"`features=([^`]+)`", card))
    for features in (first, second):
        data = vf.datasets.mimic(needs.real_data(SOURCES[version]), features=features)
        assert (data["value"].sum(["instance", "time"]) > 0).values.tolist() == [True] * len(features)


@pytest.fixture
def unpacked(tmp_path):
    for file in needs.real_data(SOURCES[4]).glob("*/*.csv.gz"):
        (tmp_path / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
    return tmp_path


@pytest.mark.parametrize("form", ["ids with a point", "spaces", "Parquet", "empty rows"])
def test_tables_as_people_save_them(unpacked, form):
    for name in ("labevents", "inputevents", "icustays", "admissions"):
        path = unpacked / f"{name}.csv"
        table = pd.read_csv(path, dtype=str, keep_default_na=False).drop(columns="comments", errors="ignore")
        ids = table.filter(regex="^(itemid|subject_id)$").columns
        if form == "spaces":
            table = (" " + table).rename(columns=" {}".format)
        elif form == "empty rows":
            table = table.reindex(range(len(table) + 3))
        else:
            table = table.astype(dict.fromkeys(ids, float))
        path.unlink()
        table.to_parquet(path.with_suffix(".parquet")) if form == "Parquet" else table.to_csv(
            path, index=False
        )
    xr.testing.assert_identical(vf.datasets.mimic(unpacked), tensor(4))


@pytest.mark.parametrize("name", ["labevents", "inputevents", "procedureevents", "icustays"])
@pytest.mark.parametrize("blank", [0, 2])
def test_a_table_without_rows_is_refused(unpacked, name, blank):
    header = (path := unpacked / f"{name}.csv").read_text().partition("\n")[0]
    path.write_text(header + "\n" + ("," * header.count(",") + "\n") * blank)
    with pytest.raises(vf.VisfaError, match=rf"{name}\.csv has no rows"):
        vf.datasets.mimic(unpacked)


def test_an_item_that_is_no_number_is_refused_and_one_without_rows_is_named(unpacked):
    header = "subject_id,itemid,charttime,valuenum\n"
    (unpacked / "labevents.csv").write_text(header + "10018328,50983,2154-04-25 00:30:00,140\n")
    data = vf.datasets.mimic(unpacked, features=["Sodium", "Lactate"])
    assert data.attrs["account"]["notes"] == ["no row in any stay's window gives 'Lactate'."]
    (unpacked / "labevents.csv").write_text(header + "10018328,#50983,2154-04-25 00:30:00,140\n")
    with pytest.raises(vf.VisfaError, match=r"labevents\.csv, column 'itemid'.*#50983"):
        vf.datasets.mimic(unpacked, features=["Sodium"])
