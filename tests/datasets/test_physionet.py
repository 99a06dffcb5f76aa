import tarfile

import numpy as np
import pandas as pd
import pytest

import visfa_gpu as vf
from tests.support import needs
from visfa_gpu.data import attribute_names


@pytest.fixture(scope="module")
def data():
    return vf.datasets.physionet2012(needs.real_data("physionet2012"))


def test_the_published_counts(data):
    assert data["value"].shape == (8000, 48, 37)
    assert data["class"].values.tolist() == ["Survived", "Died"] and (data["label"] == "Died").sum() == 1122


def test_no_outcome_is_among_the_inputs(data):
    outcomes = pd.read_csv(needs.real_data("physionet2012/Outcomes-a.txt"), index_col=0)
    assert not {*outcomes.columns} & {*data["feature"].values, *data.variables}
    assert attribute_names(data) == ["Age", "Gender", "Height", "ICUType", "Weight", "set"]
    assert (data["length"] == 48).all()
    np.testing.assert_array_equal(
        data["label"].sel(instance=outcomes.index.values) == "Died", outcomes["In-hospital_death"]
    )


def test_a_stay_against_its_record(data):
    with tarfile.open(needs.real_data("physionet2012/set-a.tar.gz")) as archive:
        member = next(member for member in archive if member.name.endswith("132539.txt"))
        rows = pd.read_csv(archive.extractfile(member)).query("Value != -1")
    hourly = rows.groupby([rows["Time"].str[:2].astype(int).clip(upper=47), "Parameter"])["Value"]
    expected = hourly.mean().unstack().assign(Urine=hourly.sum().unstack()["Urine"])
    stay = data.sel(instance=132539)
    np.testing.assert_allclose(
        stay["value"], expected.reindex(range(48), columns=data["feature"].values), rtol=1e-6
    )
    assert (stay["Age"], stay["Gender"], stay["ICUType"]) == (54, "female", "Surgical") and np.isnan(
        stay["Height"]
    )


def test_impossible_values_are_gaps(data):
    assert data["value"].sel(feature="pH").max() < 8.5 and data["value"].sel(feature="Temp").min() > 10
    assert data["value"].min() >= 0 and data["Height"].max() < 300


def test_an_unpacked_set_that_passed_through_windows(tmp_path):
    (tmp_path / "set-a").mkdir()
    for record in (1, 2):
        (tmp_path / "set-a" / f"{record}.txt").write_bytes(
            b"Time,Parameter,Value\r\n01:30,HR,%d\r\n" % record
        )
    (tmp_path / "Outcomes-a.txt").write_text("\ufeffRecordID;In-hospital_death\n2;0\n1;1\n", "utf-8")
    data = vf.datasets.physionet2012(tmp_path)
    assert data["value"].sel(feature="HR", time=1).values.tolist() == [1, 2]
    assert data["label"].values.tolist() == ["Died", "Survived"]
    (tmp_path / "Outcomes-a.txt").write_text("RecordID,Survival\n1,0\n2,1\n")
    with pytest.raises(vf.VisfaError, match="In-hospital_death must be"):
        vf.datasets.physionet2012(tmp_path)
