import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

import visfa_gpu as vf

VALUE = np.arange(4 * 3 * 2, dtype=np.float32).reshape(4, 3, 2) % 5
VALUE[1, 1, 1] = np.nan


@pytest.fixture
def own():
    variables = {
        "signal": (("channel", "patient", "hour"), VALUE.transpose(2, 0, 1)),
        "outcome": ("patient", np.array(["well", "ill", "well", "ill"], object)),
        "age": ("patient", [0, 50, 60, 70]),
    }
    coords = {"channel": np.array(["hr", "bp"], object), "patient": [0, 7, 8, 9], "hour": [0, 2, 4]}
    return xr.Dataset(variables, coords)


SAVERS = {
    "Zarr 2": lambda data, path: data.to_zarr(path, zarr_format=2),
    "Zarr 3": lambda data, path: data.to_zarr(path, zarr_format=3, consolidated=False),
    "NetCDF 4": lambda data, path: data.to_netcdf(path, engine="h5netcdf"),
    "NetCDF 3": lambda data, path: data.to_netcdf(path, engine="scipy"),
}


@pytest.mark.parametrize("form", SAVERS)
def test_other_names_and_order(tmp_path, own, form):
    SAVERS[form](own, tmp_path / "own")
    data = vf.read_arrays(tmp_path / "own", label="outcome", classes=["well", "ill"])
    assert data["value"].chunks is not None
    stored = vf.Study.create(tmp_path / "study.zarr", data).data
    np.testing.assert_array_equal(stored["value"], VALUE)
    assert [stored[name].values.tolist() for name in ("instance", "time", "feature", "class", "age")] == [
        [0, 7, 8, 9],
        [0, 2, 4],
        ["hr", "bp"],
        ["well", "ill"],
        [0, 50, 60, 70],
    ]


def test_a_fill_value_of_zero_leaves_zeros_alone(tmp_path):
    group, counts = zarr.open_group(tmp_path / "own", zarr_format=2), np.nan_to_num(VALUE).astype(np.int32)
    for name, array, dims in (
        ("x", counts, ["n", "time", "f"]),
        ("label", np.array([0, 1, 0, 1]), ["n"]),
        ("time", np.arange(3), ["time"]),
    ):
        group.create_array(name, data=array, fill_value=0, attributes={"_ARRAY_DIMENSIONS": dims})
    assert xr.open_zarr(tmp_path / "own", consolidated=False)["x"].isnull().any()
    data = vf.read_arrays(tmp_path / "own")
    np.testing.assert_array_equal(data["value"], counts)
    assert data["label"].values.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("form", ["Zarr 2", "NetCDF 4"])
def test_packed_values_in_a_variable_for_each_feature(tmp_path, own, form):
    own = own.drop_vars("signal").merge(own["signal"].to_dataset("channel")).drop_vars("channel")
    own = own.assign_coords(hour=pd.date_range("2024-01-01", periods=3))
    own["hr"].attrs["units"] = "days"
    own["bp"].encoding = {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -999}
    SAVERS[form](own, tmp_path / "own")
    data = vf.read_arrays(tmp_path / "own", label="outcome").sel(feature=["hr", "bp"])
    np.testing.assert_array_equal(data["value"], VALUE)
    np.testing.assert_array_equal(data["time"], own["hour"])
    assert data["units"].values.tolist() == ["days", ""]


def test_time_is_never_guessed_from_the_order(own):
    bare = own.drop_vars(["channel", "hour"])
    with pytest.raises(vf.VisfaError, match=r"'channel', 'hour' could be time\. Pass time="):
        vf.read_arrays(bare, label="outcome")
    np.testing.assert_array_equal(vf.read_arrays(bare, label="outcome", time="hour")["value"], VALUE)


@pytest.mark.parametrize("channels", [{}, {"channel": [1, 2]}])
@pytest.mark.parametrize(
    ("texts", "times", "units"),
    [
        (["2024-01-01", "2024-01-02", "2024-01-03"], pd.date_range("2024-01-01", periods=3), None),
        (["0h", "6h", "12h"], [0, 6, 12], "h"),
    ],
)
def test_times_written_as_text_are_never_the_features(own, channels, texts, times, units):
    own = own.drop_vars("channel").assign_coords(hour=texts, **channels)
    with pytest.raises(vf.VisfaError, match="Pass time="):
        vf.read_arrays(own, label="outcome")
    data = vf.read_arrays(own, label="outcome", time="hour")
    np.testing.assert_array_equal(data["value"], VALUE)
    assert data.indexes["time"].tolist() == list(times) and data["time"].attrs.get("units") == units
    with pytest.raises(vf.VisfaError, match="'hour' holds text such as 'pre'"):
        vf.read_arrays(own.assign_coords(hour=["pre", "mid", "post"]), label="outcome", time="hour")


@pytest.mark.parametrize("form", SAVERS)
@pytest.mark.parametrize(
    "described",
    [
        {"units": "hours since admission"},
        {"units": "months since 2000-01-01"},
        {"units": "days since 2000-01-01", "calendar": "360_day"},
    ],
)
def test_times_that_are_no_dates_stay_numbers(tmp_path, own, form, described):
    own["hour"].attrs = described
    own["signal"].attrs["units"] = "days since 2000-01-01"
    own["born"] = ("patient", pd.date_range("1990-01-01", periods=4))
    SAVERS[form](own, tmp_path / "own")
    data = vf.read_arrays(tmp_path / "own", label="outcome")
    np.testing.assert_array_equal(data["value"], VALUE)
    np.testing.assert_array_equal(data["born"], own["born"])
    assert data["time"].values.tolist() == [0, 2, 4] and data["time"].attrs["units"] == described["units"]


@pytest.mark.parametrize("form", ["Zarr 2", "Zarr 3"])
@pytest.mark.parametrize("name", ["signal", "outcome", "age", "hour"])
def test_a_damaged_chunk(tmp_path, own, form, name):
    SAVERS[form](own, tmp_path / "own")
    next(chunk for chunk in (tmp_path / "own" / name).rglob("0*") if chunk.is_file()).write_bytes(b"xx" * 20)
    # The oldest xarray that we allow reads text as it opens the store, and names the variable itself.
    named = f"own: '{name}' cannot be read|own cannot be read .* variable '{name}'"
    with pytest.raises(vf.VisfaError, match="own cannot" if name == "hour" else named):
        vf.Study.create(tmp_path / "study.zarr", vf.read_arrays(tmp_path / "own", label="outcome"))
    assert not (tmp_path / "study.zarr").exists()


def test_refusals(tmp_path, own):
    with pytest.raises(vf.VisfaError, match="label=: Unknown variable 'label'"):
        vf.read_arrays(own)
    with pytest.raises(vf.VisfaError, match="Pass value="):
        vf.read_arrays(own.assign(mask=own["signal"] > 0), label="outcome")
    (tmp_path / "log.csv").write_text("a,b\n1,2\n")
    for path in (tmp_path, tmp_path / "log.csv"):
        with pytest.raises(vf.VisfaError, match="cannot be read as a Zarr group or a NetCDF file"):
            vf.read_arrays(path)
    zarr.save_group(tmp_path / "bare", value=VALUE)
    with pytest.raises(vf.VisfaError, match="from_arrays"):
        vf.read_arrays(tmp_path / "bare")


@pytest.mark.parametrize(
    "codec", [{"filters": [{"id": "vlen-utf8"}, {"id": "pickle"}]}, {"compressor": {"id": "pickle"}}]
)
def test_a_pickled_array_is_never_loaded(tmp_path, own, codec):
    own.to_zarr(tmp_path / "own", zarr_format=2, consolidated=False)
    header = tmp_path / "own" / "channel" / ".zarray"
    header.write_text(json.dumps({**json.loads(header.read_text()), **codec}))
    with pytest.raises(vf.VisfaError, match="'channel' is stored as a pickle"):
        vf.read_arrays(tmp_path / "own", label="outcome")
