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


RECORD = "Time,Parameter,Value\n00:00,Age,54\n01:30,HR,70\n02:00,pH,7.400\n"


def read(folder, record, **arguments):
    (folder / "set-a").mkdir(exist_ok=True)
    for name, text in (("1.txt", RECORD), ("2.txt", record)):
        (folder / "set-a" / name).write_bytes(text.encode())
    (folder / "Outcomes-a.txt").write_text("RecordID,In-hospital_death\n1,0\n2,1\n")
    return vf.datasets.physionet2012(folder, **arguments)


@pytest.mark.parametrize(
    "record",
    [
        RECORD.replace("\n", "\r"),
        RECORD.replace(",", " , "),
        "\ufeff\n" + RECORD.upper().replace("\n", ",\n") + ",,\n \n",
        RECORD.partition("\n")[2].rstrip(),
        '"' + RECORD.rstrip().replace(",", '","').replace("\n", '"\n"') + '"',
    ],
    ids=["CR", "spaces", "capitals and empty cells", "no header", "quotes"],
)
def test_a_record_as_people_save_it(tmp_path, record):
    data = read(tmp_path, record)
    np.testing.assert_array_equal(data["value"][1], data["value"][0])
    assert data["value"].count() == 4 and data["Age"].values.tolist() == [54, 54]
    assert data.attrs["account"]["rows"] == 6 and not data.attrs["account"]["unused_rows"]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("", "records '2' have no rows"),
        ("Time,Parameter,Value\r\n", "records '2' have no rows"),
        (RECORD + "03:00,HR,7 0", "record 2: '03:00,HR,7 0' has a value that is not a number"),
        (RECORD + "03:00,pH,7,4", "record 2: '03:00,pH,7,4' is not Time,Parameter,Value"),
        (RECORD + "03:0", "record 2: '03:0' is not Time,Parameter,Value"),
        (RECORD + "-3:00,HR,70", "record 2: '-3:00,HR,70' has no time"),
    ],
    ids=range(6),
)
def test_a_bad_record_is_named(tmp_path, record, message):
    with pytest.raises(vf.VisfaError, match=f"set-a.*{message}"):
        read(tmp_path, record)


def test_the_account(tmp_path):
    (tmp_path / "set-b").mkdir()
    (tmp_path / "Outcomes-c.txt").touch()
    record = RECORD + "03:00,Heart rate,80\n03:00,HR,-1\n03:00,HR,\n49:00,HR,80\n03:00,Age,55\n03:00,pH,735\n"
    account = read(tmp_path, record).attrs["account"]
    assert account["rows"] == 12 and account["unused_rows"] == {
        "an unknown parameter": 1,
        "no value": 2,
        "after the window": 1,
        "a descriptor after 00:00": 1,
        "an impossible value": 1,
    }
    assert account["notes"] == [
        "set b is left out: there is no Outcomes-b.txt.",
        "set c is left out: there is no set-c.",
        "these are not parameters of the challenge: 'Heart rate'.",
    ]
    assert read(tmp_path, record, clean=False)["value"].max() == 735


def test_every_published_row_and_stay_is_accounted_for(data):
    account = data.attrs["account"]
    assert account["rows"] == 1_757_980 + 1_762_535 and not account["notes"]
    assert set(account["unused_rows"]) == {"no value", "an impossible value"}
    assert data["value"].drop_sel(feature="Weight").isnull().all(["time", "feature"]).sum() == 10


def test_a_record_that_lost_a_column_is_refused(tmp_path):
    with pytest.raises(vf.VisfaError, match="no row of the records '2'"):
        read(tmp_path, "Time,Parameter,Value\n00:00,,54\n01:30,,70\n")
