import shlex

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import visfa_gpu as vf
from tests.data.logs import LOG, assert_is_the_log, read, saved
from tests.support import needs
from visfa_gpu.cli import main

COLUMNS = "--instance id --time date --feature action --value amount --label result"


@pytest.fixture
def visfa(tmp_path, monkeypatch, capsys):
    """Runs `visfa import ...` in an empty folder, and returns its status and what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr("sys.argv", ["visfa", "import", *shlex.split(line)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, "".join(capsys.readouterr())

    return run


def test_events(visfa, tmp_path):
    saved(tmp_path, LOG)
    status, printed = visfa(f"events log.csv s.zarr {COLUMNS} --kind readings")
    assert status == 0 and "1: no value (first at data row 5)" in printed and "--outcome-time" in printed
    assert_is_the_log(vf.Study.open("s.zarr").data)


def test_options_mean_what_pythons_arguments_do(visfa, tmp_path):
    saved(tmp_path, LOG.replace(",0,", ",<=0.1,").replace(",4,", ",-999,"))
    saved(tmp_path, "who,result,age\n007,<=50K,20\n012,>50K,30\n103,other,40\n", "labels.csv")
    options = (
        "--kind quiz=counts --kind readings --labels labels.csv --labels-instance who --attributes age "
        "--classes '>50K=rich,<=50K,other=' --features 'quiz,vidéo' --units quiz=points "
        "--window 2024-01-13..2024-01-17 --step 2D --missing -999 --replace '<=0.1=0.05'"
    )
    assert visfa(f"events log.csv s.zarr {COLUMNS} {options}")[0] == 0
    data = vf.Study.open("s.zarr").data
    np.testing.assert_array_equal(data["value"], [[[1201.75, np.nan], [0, -3]], [[0, np.nan], [0, np.nan]]])
    assert [data[name].values.tolist() for name in ("class", "age", "units")] == [
        ["rich", "<=50K"],
        [20, 30],
        ["points", ""],
    ]


def test_a_refusal_is_one_line_that_names_options(visfa, tmp_path):
    saved(tmp_path, LOG.replace(",0,", ",<0.1,"))
    status, printed = visfa(f"events log.csv s.zarr {COLUMNS} --kind counts")
    assert status == 2 and len(printed.splitlines()) == 1
    assert "--replace '<0.1=NUMBER' or --missing '<0.1', or --text 'quiz'" in printed
    assert "--kind 'counts' adds up" in visfa(f"events log.csv s.zarr {COLUMNS}")[1]
    assert not (tmp_path / "s.zarr").exists()


def test_the_target_is_checked_before_anything_is_read(visfa, tmp_path):
    vf.Study.create("s.zarr", read(saved(tmp_path, LOG)))
    for line in (
        f"events absent s.zarr {COLUMNS}",
        *(f"{kind} absent s.zarr" for kind in ("ts", "arrays", "oulad", "physionet2012", "mimic")),
    ):
        assert "already exists" in visfa(line)[1]
        assert "absent does not exist" in visfa(f"{line} --overwrite")[1]
    assert_is_the_log(vf.Study.open("s.zarr").data)


def test_a_forgotten_target_does_not_replace_the_last_file(visfa, tmp_path):
    saved(tmp_path, LOG, "a.csv")
    last = saved(tmp_path, LOG, "b.csv")
    assert "not a study" in visfa(f"events a.csv b.csv {COLUMNS} --kind counts --overwrite")[1]
    assert last.read_bytes() == LOG.encode()


def test_ts_and_arrays(visfa, tmp_path):
    saved(tmp_path, "@classLabel true 1 2\n@data\n1,2:1\n3,4:2\n", "a.ts")
    own = xr.Dataset({"x": (("t", "n"), [[1, 3], [2, 4]]), "y": ("n", [1, 2])})
    own.to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    for line in ("ts a.ts s.zarr --features x", "arrays a.nc s.zarr --label y"):
        assert visfa(f"{line} --classes 2,1 --overwrite")[0] == 0
        data = vf.Study.open("s.zarr").data
        assert data["value"].sel(feature="x").values.tolist() == [[1, 2], [3, 4]]
        assert data["class"].values.astype(int).tolist() == [2, 1]


def test_mimic(visfa):
    source = shlex.quote(str(needs.real_data("mimic4-demo")))
    assert visfa(f"mimic {source} s.zarr --hours 24 --features 'Drips,Calcium, Total'")[0] == 0
    data = vf.Study.open("s.zarr").data
    assert data["feature"].values.tolist() == ["Drips", "Calcium, Total"] and data.sizes["time"] == 24


def test_on_a_cluster_the_study_is_the_same(visfa, tmp_path, monkeypatch):
    from distributed import Client, LocalCluster, get_task_stream

    monkeypatch.setattr("visfa_gpu.data.binning.MOST_EAGER_CELLS", 0)
    monkeypatch.setattr("visfa_gpu.blocks.source.MOST_BLOCK_ROWS", 64)
    rng = np.random.default_rng(0)
    log = pd.DataFrame(
        rng.integers(0, [250, 6, 3, 99], (5000, 4)), columns=["id", "date", "action", "amount"]
    )
    log.assign(result=log["id"] % 2).to_csv("log.csv", index=False)
    assert visfa(f"events log.csv here.zarr {COLUMNS} --kind readings")[0] == 0
    local = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**local) as cluster, Client(cluster), get_task_stream() as stream:
        assert visfa(f"events log.csv there.zarr {COLUMNS} --kind readings")[0] == 0
    assert sum("_work" in str(task["key"]) for task in stream.data) == 4
    xr.testing.assert_identical(vf.Study.open("there.zarr").data, vf.Study.open("here.zarr").data)


def test_time_twice(visfa, tmp_path):
    saved(tmp_path, "id,day,clock,y\n1,2024-01-13,23:30,a\n2,2024-01-14,00:10,b\n")
    assert visfa("events log.csv s.zarr --instance id --time day --time clock --label y --step 1h")[0] == 0
    assert vf.Study.open("s.zarr").data["value"].values.ravel().tolist() == [1, 0, 0, 1]
