"""A Dask cluster's workers parse a table's shares, and the tensor is that of one process."""

import gc
import os

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import visfa_gpu as vf
from visfa_gpu.data import columns

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")
NAMES = {"instance": "id", "time": "day", "feature": "action", "value": "amount", "label": "result"}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(2, 1, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50) as started:
        yield started
    del started
    gc.collect()


@pytest.fixture
def log():
    rng = np.random.default_rng(0)
    ids = rng.integers(0, 60, 3000)
    return pd.DataFrame(
        {
            "id": [f"{number:03}" for number in ids],
            "day": np.datetime64("2024-01-01") + rng.integers(0, 9, 3000),
            "note": "fine",
            "action": rng.choice(["quiz", "vidéo", "a, b"], 3000),
            "amount": np.where(rng.random(3000) < 0.001, np.nan, rng.normal(size=3000).round(2)),
            "result": ids % 2,
        }
    )


@pytest.fixture
def read_twice(cluster, monkeypatch):
    """Checks that the cluster changes nothing. Returns how often the caller parsed the log itself."""
    for module in ("table", "text_files"):
        monkeypatch.setattr(f"visfa_gpu.data.{module}.SHARE_BYTES", 9000)

    def read(source, **options):
        arguments = {**NAMES, "kind": "readings", "quiet": True, **options}
        expected, here, converted = vf.read_events(source, **arguments), [], columns._converted
        monkeypatch.setattr(columns, "_converted", lambda *given: here.append(1) or converted(*given))
        with Client(cluster):
            xr.testing.assert_identical(vf.read_events(source, **arguments), expected)
        assert expected.attrs["account"]["rows"] == 3000
        return len(here)

    return read


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ",", "lineterminator": "\r\n"}], ids=str)
def test_one_text_file_under_a_title(tmp_path, log, read_twice, form):
    (tmp_path / "log.csv").write_bytes(f"Export\n\n{log.to_csv(index=False, **form)}".encode("utf-8-sig"))
    assert read_twice(tmp_path / "log.csv") == 0


def test_parquet(tmp_path, log, read_twice):
    log.to_parquet(tmp_path / "log.parquet", row_group_size=250)
    assert read_twice(tmp_path / "log.parquet") == 0


def test_a_file_for_each_instance(tmp_path, log, read_twice):
    for name, rows in log.groupby("id"):
        rows.drop(columns="id").to_csv(tmp_path / f"{name}.csv.gz", index=False)
    assert read_twice(str(tmp_path / "*.csv.gz"), instance="file") == 0


def test_a_column_that_turns_to_text_in_one_share(tmp_path, log, read_twice):
    log["amount"] = log["amount"].astype(object).where(log.index != 2000, "missing")
    log.to_csv(tmp_path / "log.csv", index=False)
    assert read_twice(tmp_path / "log.csv") == 0


def test_cells_of_several_lines_are_never_cut(tmp_path, log, read_twice):
    log.assign(note="one\ntwo\nthree").to_csv(tmp_path / "log.csv", index=False)
    assert read_twice(tmp_path / "log.csv") == 1


@pytest.mark.parametrize("theirs", ["absent", "different"])
def test_workers_that_do_not_see_the_file(tmp_path, log, read_twice, cluster, monkeypatch, theirs):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    log.to_csv(tmp_path / "log.csv", index=False)
    if theirs == "different":
        log.assign(result=1 - log["result"]).to_csv(elsewhere / "log.csv", index=False)
        os.utime(elsewhere / "log.csv", (0, 0))
    with Client(cluster) as client:
        client.run(os.chdir, elsewhere)
    monkeypatch.chdir(tmp_path)
    assert read_twice("log.csv") == 1


def test_a_broken_line_gets_its_usual_message(tmp_path, log, read_twice, cluster):
    (tmp_path / "log.csv").write_text(log.to_csv(index=False) + "007,2024-01-01\n")
    with Client(cluster), pytest.raises(vf.VisfaError, match=r"'007,2024-01-01' has 2 cells"):
        vf.read_events(tmp_path / "log.csv", **NAMES, kind="readings")
