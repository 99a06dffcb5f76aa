import gzip

import numpy as np
import pandas as pd
import pytest

import visfa_gpu as vf
from tests.data.logs import saved

nan = np.nan
HEADER = (
    "# Made up.\n@problemName Gait\n@timeStamps false\n@equalLength false\n@classLabel true Walk RUN\n@data\n"
)
TS = HEADER + "1.5,2,3:4,?,-6.25:Walk\n0,1e-1:3:RUN\n"
STAMPED = HEADER.replace("Stamps false", "Stamps true")


@pytest.mark.parametrize(
    "content",
    [
        TS,
        "\ufeff" + TS.replace("\n", "\r\n"),
        TS.replace("\n", "  \n\n").replace(",", ", ").replace(":", " : "),
        TS.replace("@classLabel true", "@CLASSLABEL\tTrue")
        .replace("@data", "@DATA")
        .replace(":Walk", ":walk"),
        TS.replace("?", "NaN").replace("#", "%").rstrip(),
    ],
    ids=["clean", "Windows", "spaces", "letter case", "NaN"],
)
def test_unequal_lengths_gaps_and_spelling(tmp_path, content):
    data = vf.read_ts(saved(tmp_path, content, "a.ts"))
    expected = [[[1.5, 4], [2, nan], [3, -6.25]], [[0, 3], [0.1, nan], [nan, nan]]]
    np.testing.assert_array_equal(data["value"], np.float32(expected))
    assert data["length"].values.tolist() == [3, 2]
    assert data["class"].values.tolist() == data["label"].values.tolist() == ["Walk", "RUN"]


def test_several_files_are_joined(tmp_path):
    paths = saved(tmp_path, TS, "G_TRAIN.ts"), saved(tmp_path, gzip.compress(TS.encode()), "G_TEST.ts.gz")
    data = vf.read_ts(paths, features=["x", "y"], classes=["RUN", "Walk"])
    assert data["file"].values.tolist() == ["G_TRAIN"] * 2 + ["G_TEST"] * 2
    assert data["class"].values.tolist() == ["RUN", "Walk"]
    assert data["value"].sel(feature="y", time=0).values.tolist() == [4, 3, 4, 3]


def test_numbers_as_time_stamps(tmp_path):
    path = saved(tmp_path, STAMPED + "(5,1),(15,2):(25,3):Walk\n:(15,?),(35,4):RUN\n", "a.ts")
    data = vf.read_ts(path)
    assert data["time"].values.tolist() == [5, 15, 25, 35]
    expected = [[[1, 2, nan, nan], [nan, nan, 3, nan]], [[nan] * 4, [nan, nan, nan, 4]]]
    np.testing.assert_array_equal(data["value"].transpose("instance", "feature", "time"), expected)
    np.testing.assert_array_equal(vf.read_ts(path, step=20)["value"][0, :, 0], [1.5, nan])


def test_dates_as_time_stamps(tmp_path):
    lines = "(2007-01-01 00:00:00,1),(2007-01-01 00:01:00,2):Walk\n(2007-01-01 00:03:00,3):RUN\n"
    path = saved(tmp_path, STAMPED + lines, "a.ts")
    data = vf.read_ts(path)
    assert data.indexes["time"].tolist() == pd.date_range("2007-01-01", periods=4, freq="min").tolist()
    np.testing.assert_array_equal(data["value"][:, :, 0], [[1, 2, nan, nan], [nan, nan, nan, 3]])
    np.testing.assert_array_equal(vf.read_ts(path, align="first")["value"][:, :, 0], [[1, 2], [3, nan]])


def test_dates_without_dashes_and_a_single_name(tmp_path):
    path = saved(tmp_path, STAMPED + "(20240131,1),(20240201,2):Walk\n(20240202,3):RUN\n", "a.ts")
    data = vf.read_ts(path, features="HR")
    assert data.indexes["time"].tolist() == pd.date_range("2024-01-31", periods=3).tolist()
    np.testing.assert_array_equal(data["value"].sel(feature="HR"), [[1, 2, nan], [nan, nan, 3]])
    np.testing.assert_array_equal(vf.read_ts(path, align="first")["value"][:, :, 0], [[1, 2], [3, nan]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TS.replace("@classLabel true Walk RUN", "@targetLabel true"), "regression problem"),
        (TS.replace("true Walk RUN", "false"), "names no classes"),
        ("id,value\n1,2\n", "no @data line"),
        (HEADER, "no instances"),
        (TS.replace("1e-1", "one"), "line 8: .*'one'"),
        (TS.replace("1e-1", "1e99"), "line 8: a value is infinite"),
        (TS.replace(":3:", ":"), "line 8: it has 1 dimensions"),
        (TS[:-6], "line 8: it ends in"),
        (STAMPED + "1,2:Walk", "line 7: '1,2' is not a pair"),
        (STAMPED + "(0,1),(1,2),(1000,3):Walk", r"1,001 steps\. Mend the stray time, or pass a longer step="),
        (STAMPED + "(noon,1):Walk", r"'noon' is not a time\. Write stamps [^=]*$"),
        (STAMPED + "(1,1),(2,1),(x,1):Walk", r"'x' is text among numbers\. Write stamps [^=]*$"),
        (STAMPED + "(03/04/2024,1):Walk", "Pass dayfirst="),
    ],
    ids=range(13),
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(vf.VisfaError, match=rf"a\.ts.*{message}"):
        vf.read_ts(saved(tmp_path, content, "a.ts"))
