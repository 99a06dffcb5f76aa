import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import visfa_gpu as vf
from tests.support import needs

KEY = ["code_module", "code_presentation", "id_student"]


@pytest.fixture(scope="module")
def archive():
    return needs.real_data("oulad/oulad-3-presentations.zip")


@pytest.fixture(scope="module")
def data(archive):
    return vf.datasets.oulad(archive)


@pytest.fixture(scope="module")
def tables(archive):
    with zipfile.ZipFile(archive) as opened:
        clicks, sites, students = (
            pd.read_csv(opened.open(f"{name}.csv")) for name in ("studentVle", "vle", "studentInfo")
        )
    return clicks.merge(sites[["id_site", "activity_type"]]), students


def test_the_published_counts(data):
    assert data["value"].shape == (1884, 180, 12)
    assert data["value"].values.sum(dtype=float) == 1_755_935
    assert data["class"].values.tolist() == ["Pass", "Fail"] and (data["label"] == "Fail").sum() == 550
    assert (data["length"] == 180).all()
    assert "final_result" not in data and "10-20%" in data["imd_band"] and "10-20" not in data["imd_band"]


def test_every_cell_against_pandas(data, tables):
    clicks, students = tables
    kept = students[students["final_result"] != "Withdrawn"].reset_index(drop=True).reset_index(names="row")
    clicks = clicks[clicks["date"].between(0, 179)].merge(kept[[*KEY, "row"]])
    expected = np.zeros(data["value"].shape)
    feature = data.indexes["feature"].get_indexer(clicks["activity_type"])
    np.add.at(expected, (clicks["row"], clicks["date"], feature), clicks["sum_click"])
    np.testing.assert_array_equal(data["value"], expected)
    np.testing.assert_array_equal(data["label"] == "Fail", kept["final_result"] == "Fail")
    np.testing.assert_array_equal(data["id_student"], kept["id_student"])


def test_the_clicks_through_read_events(data, tables, tmp_path):
    clicks, students = tables
    students.to_csv(tmp_path / "students.csv", index=False)
    found = vf.read_events(
        clicks,
        instance=KEY,
        time="date",
        feature="activity_type",
        value="sum_click",
        kind="counts",
        window=180,
        labels=tmp_path / "students.csv",
        label="final_result",
        classes={"Distinction": "Pass", "Withdrawn": None},
        quiet=True,
    )
    for name in ("value", "label", "length"):
        xr.testing.assert_equal(found[name], data[name].reset_coords(drop=True))


def test_a_folder_of_the_release_with_question_marks(data, archive, tmp_path):
    with zipfile.ZipFile(archive) as opened:
        for name in opened.namelist():
            (tmp_path / name).write_bytes(opened.read(name).replace(b'""', b"?").replace(b'"', b""))
    xr.testing.assert_equal(vf.datasets.oulad(tmp_path, days=30)["value"], data["value"].isel(time=slice(30)))
    xr.testing.assert_equal(vf.datasets.oulad(tmp_path, days=1)["imd_band"], data["imd_band"])


def test_a_release_without_its_clicks():
    with pytest.raises(vf.VisfaError, match=r"no studentVle\.csv"):
        vf.datasets.oulad(needs.real_data("oulad/oulad-full-tables-without-studentVle.zip"))


def small_release(folder, tables, results=("Pass", "Fail"), sites="1,quiz\n2,forum\n"):
    students = tables[1][: len(results)].assign(final_result=results)
    students.to_csv(folder / "studentInfo.csv", index=False)
    clicks = students[KEY][:2].assign(id_site=[1, 2], date=0, sum_click=[3, 4])
    clicks.to_csv(folder / "studentVle.csv", index=False)
    (folder / "vle.csv").write_text("id_site,activity_type\n" + sites)
    return folder


@pytest.mark.parametrize(
    "results", [("Pass", "Fail"), ("Distinction", "Fail", "Withdrawn"), ("PASS", "fail", "withdrawn")]
)
def test_a_subset_that_lacks_some_results(tmp_path, tables, results):
    data = vf.datasets.oulad(small_release(tmp_path, tables, results), days=1)
    assert data["label"].values.tolist() == data["class"].values.tolist() == ["Pass", "Fail"]
    assert data["value"].sel(feature=["quiz", "forum"], time=0).values.tolist() == [[3, 0], [0, 4]]


@pytest.mark.parametrize("sites", ["1,quiz\n", "1,quiz\n2,\n", "1,quiz\n2,forum\n2,quiz\n"])
def test_a_site_needs_one_activity_type(tmp_path, tables, sites):
    with pytest.raises(vf.VisfaError, match=r"vle\.csv gives (no|two) activity types? for the sites '2'"):
        vf.datasets.oulad(small_release(tmp_path, tables, sites=sites))
