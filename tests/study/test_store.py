import json
import os
import pickle
import shutil

import dask.array
import fsspec
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

import visfa_gpu as vf
from tests.study.interrupt import tensor
from visfa_gpu.blocks import reporting_to


@pytest.fixture
def copy(plain, tmp_path):
    return shutil.copytree(plain.path, tmp_path / "copy.zarr")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_tensor_comes_back_as_it_went_in_but_for_its_padding(plain):
    stored = vf.Study.open(plain.path).data
    assert stored["value"].chunks is not None
    xr.testing.assert_identical(
        stored, plain.data.assign(value=plain.data["value"].where(plain.used[..., None]))
    )


@pytest.mark.parametrize("label", [[True, False], [3, 1], [0.5, 2.0], ["é <b>", "007"]])
@pytest.mark.parametrize("time", [[0.5, 1.5], pd.date_range("2024", periods=2), pd.to_timedelta([1, 2], "h")])
def test_labels_times_and_awkward_metadata_keep_their_types(tmp_path, label, time):
    data = vf.from_arrays(
        np.full((2, 2, 1), np.nan),
        label,
        time=time,
        classes=label,
        attributes={"c": [0, 0], "a b.é": ["", ""]},
    )
    data["c"].attrs = {"units": "days since surgery", "scale_factor": 2}
    data.attrs = {"title": "T", "planted": {"window": [1, 2]}}
    xr.testing.assert_identical(vf.Study.create(tmp_path / "a 'b' [c]::d.zarr", data).data, data)


def test_xarray_reads_a_study_and_its_runs_without_this_package(plain):
    stored = xr.open_zarr(plain.path, consolidated=False)
    np.testing.assert_array_equal(stored["value"].values[plain.used], plain.value[plain.used])
    assert stored["label"].values.tolist() == list(plain.label)
    run = xr.open_zarr(plain.path, group="runs/values", consolidated=False)
    method = vf.Study.open(plain.path).runs["values"].default_method
    np.testing.assert_array_equal(run[method].values[plain.used], plain.attribution[plain.used])


def test_lazy_data_is_written_a_block_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr("visfa_gpu.blocks.source.MOST_BLOCK_ROWS", 16)
    events = []

    def make(block):
        events.append("made")
        return block

    value = (
        dask.array.arange(1200, chunks=96).reshape(200, 3, 2).map_blocks(make, meta=np.empty((0, 0, 0), int))
    )
    data = vf.from_arrays(value, np.arange(200) % 2)
    assert not events
    with reporting_to(lambda *_: events.append("written")):
        stored = vf.Study.create(tmp_path / "s.zarr", data).data["value"]
    np.testing.assert_array_equal(stored.values.ravel(), np.arange(1200))
    assert events.index("written") <= 9 < events.count("made")


def test_an_infinite_value_in_lazy_data_leaves_nothing_behind(tmp_path):
    value = np.zeros((9, 3, 2))
    value[7, 1, 1] = np.inf
    data = vf.from_arrays(dask.array.from_array(value), np.arange(9) % 2, features=["a", "b"])
    with pytest.raises(vf.VisfaError, match=r"'b' is infinite.*instance 7 at time 1"):
        vf.Study.create(tmp_path / "s.zarr", data)
    assert not list(tmp_path.iterdir())


def test_an_existing_study_is_refused_and_untouched(copy):
    before = contents(copy)
    with pytest.raises(vf.VisfaError, match="overwrite=True"):
        vf.Study.create(copy, tensor(0))
    with pytest.raises(vf.VisfaError, match="'label'"):
        vf.Study.create(copy, tensor(0).drop_vars("label"), overwrite=True)
    assert contents(copy) == before


@pytest.mark.parametrize("kind", ["folder", "file", "zarr", "run", "parent"])
def test_overwrite_replaces_nothing_but_a_study(tmp_path, copy, kind):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "thesis.tex").write_text("years of work")
    (tmp_path / "file").write_text("notes")
    xr.Dataset({"x": ("n", [1])}).to_zarr(tmp_path / "zarr", consolidated=False)
    before = contents(tmp_path)
    target = {"run": copy / "runs" / "values", "parent": tmp_path}.get(kind, tmp_path / kind)
    with pytest.raises(vf.VisfaError, match="not a study"):
        vf.Study.create(target, tensor(0), overwrite=True)
    assert contents(tmp_path) == before


def test_overwrite_can_read_lazily_from_the_study_it_replaces(plain, copy):
    old = vf.Study.open(copy)
    lazy = old.data.isel(instance=slice(None, None, -2))
    expected = lazy.compute()
    new = vf.Study.create(copy, lazy, overwrite=True)
    xr.testing.assert_identical(new.data, expected)
    assert not new.runs and [path.name for path in copy.parent.iterdir()] == [copy.name]
    for use in (old.data["value"].compute, lambda: old.runs, lambda: old.add_attributions(plain.attribution)):
        with pytest.raises(vf.VisfaError, match="replaced"):
            use()


DAMAGE = {
    "is missing": os.remove,
    "fails its checksum": lambda path: path.write_bytes(
        bytes([path.read_bytes()[0] ^ 1]) + path.read_bytes()[1:]
    ),
    "fails its": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "fails": lambda path: path.write_bytes(b""),
}


@pytest.mark.parametrize("harm", DAMAGE)
@pytest.mark.parametrize(
    "key",
    [
        "value/c/1/0/2",
        "label/c/0",
        "age/c/0",
        "bins/edges/c/0/0",
        "bins/codes/c/0/0",
        "runs/values/*_weight/c/2/0",
    ],
)
def test_a_lost_or_damaged_chunk_is_named(copy, key, harm):
    (chunk,) = copy.glob(key)
    DAMAGE[harm](chunk)
    with pytest.raises(vf.VisfaError, match=f"chunk {chunk.relative_to(copy).as_posix()} {harm}"):
        vf.Study.open(copy).runs["values"].focus().rank()


def test_a_lost_chunk_is_an_error_through_xarray_too(copy):
    (copy / "value/c/0/0/0").unlink()
    with pytest.raises(vf.VisfaError, match="value/c/0/0/0"):
        vf.Study.open(copy).data["value"].mean().compute()


@pytest.mark.parametrize("name", ["age", "value", "bins/edges", "runs/values"])
@pytest.mark.parametrize("harm", [os.remove, lambda path: path.write_text("{")])
@pytest.mark.filterwarnings("ignore:Object at")
def test_lost_metadata_is_named(copy, name, harm):
    harm(copy / name / "zarr.json")
    with pytest.raises(vf.VisfaError, match=f"{name}/zarr.json"):
        vf.Study.open(copy).runs["values"].focus().rank()


@pytest.mark.parametrize(
    "name", ["../out", "a/b", "a\\b", "/tmp/x", "..", ".hidden", "", "x" * 99, "zarr.json", "a\n", 3]
)
def test_a_run_name_stays_inside_the_store(plain, copy, name):
    before = contents(copy.parent)
    with pytest.raises(vf.VisfaError, match="cannot be called"):
        vf.Study.open(copy).add_attributions(plain.attribution, name=name)
    assert contents(copy.parent) == before


def test_a_taken_run_name_is_refused_in_any_letter_case(plain, copy):
    with pytest.raises(vf.VisfaError, match="already has a run"):
        vf.Study.open(copy).add_attributions(plain.attribution, name="VALUES")


def test_nothing_is_written_through_a_link_out_of_the_study(plain, copy, tmp_path):
    (copy / "runs").rename(tmp_path / "elsewhere")
    (copy / "runs").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(vf.VisfaError, match="leads out"):
        vf.Study.open(copy).add_attributions(plain.attribution)


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.filterwarnings("ignore:Object at")
def test_a_pickle_planted_in_a_study_is_never_loaded(copy, tmp_path, zarr_format):
    import google_crc32c

    payload = pickle.dumps(Trap(tmp_path / "sprung"))
    header = copy / "ward" / "zarr.json"
    if zarr_format == 3:
        metadata = json.loads(header.read_text())
        header.write_text(
            json.dumps(metadata | {"codecs": [{"name": "numcodecs.pickle", "configuration": {}}]})
        )
        (copy / "ward/c/0").write_bytes(payload + google_crc32c.value(payload).to_bytes(4, "little"))
    else:
        header.unlink()
        layout = {"shape": [330], "chunks": [330], "dtype": "|O", "order": "C", "fill_value": None}
        codecs = {"zarr_format": 2, "compressor": None, "filters": [{"id": "pickle"}]}
        (copy / "ward/.zarray").write_text(json.dumps(layout | codecs))
        (copy / "ward/0").write_bytes(payload)
    with pytest.raises(vf.VisfaError, match=r"ward/zarr\.json"):
        vf.Study.open(copy).data.load()
    assert not (tmp_path / "sprung").exists()


def test_a_newer_format_is_refused_with_the_reason(copy):
    attrs = zarr.open_group(copy).attrs
    attrs["visfa"] = {**attrs["visfa"], "format": 2}
    with pytest.raises(vf.VisfaError, match=r"format 2, from a newer.*Upgrade"):
        vf.Study.open(copy)


def test_opening_something_else_says_what_it_is_not(tmp_path):
    with pytest.raises(vf.VisfaError, match="no study at"):
        vf.Study.open(tmp_path / "absent.zarr")
    with pytest.raises(vf.VisfaError, match="is not a study"):
        vf.Study.open(tmp_path)


def test_a_study_opens_through_a_url_and_is_read_only_there(plain):
    fsspec.filesystem("memory").put(str(plain.path), "/studies/plain.zarr", recursive=True)
    remote, local = vf.Study.open("memory://studies/plain.zarr"), vf.Study.open(plain.path)
    xr.testing.assert_identical(remote.data, local.data)
    assert list(remote.runs) == ["values", "events"]
    xr.testing.assert_identical(remote.runs["values"].focus().grid(), local.runs["values"].focus().grid())
    assert remote.runs["events"].projection("pca").shape == (330, 2)
    with pytest.raises(vf.VisfaError, match="read-only"):
        remote.add_attributions(plain.attribution)
