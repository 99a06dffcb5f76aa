"""The command gives what Python gives, and ends on bad input with one line and status 2."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import visfa_gpu as vf
from tests.support import needs
from visfa_gpu import cli
from visfa_gpu.widgets.start import examples


@pytest.fixture
def visfa(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["visfa", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def untrained(tmp_path):
    return vf.Study.create(tmp_path / "new.zarr", vf.datasets.synthetic(200, steps=10, features=6, seed=5))


def test_import_makes_the_tensor_that_python_makes(visfa):
    source = needs.real_data("oulad/oulad-3-presentations.zip")
    assert visfa("import", "oulad", source, "oulad.zarr", "--days", 30)[0] == 0
    expected = vf.datasets.oulad(source, days=30)
    xr.testing.assert_equal(vf.Study.open("oulad.zarr").data["value"], expected["value"])

    status, _, error = visfa("import", "oulad", source, "oulad.zarr", "--days", 20)
    assert status == 2 and "--overwrite" in error
    assert vf.Study.open("oulad.zarr").data.sizes["time"] == 30


def test_train_makes_the_run_that_python_makes_and_prints_its_quality(visfa, untrained):
    options = {"seed": 3, "epochs": 2, "time": (2, 8), "features": list(untrained.cohort.features[:3])}
    expected = untrained.train("lstm", **options)
    features = [word for name in options["features"] for word in ("--feature", name)]
    arguments = ["--model", "lstm", "--name", "by command", "--seed", 3, "--epochs", 2, "--time", 2, 8]
    status, printed, _ = visfa("train", untrained.path, *arguments, *features)
    assert status == 0
    run = untrained.runs["by command"]
    np.testing.assert_array_equal(run.attribution(), expected.attribution())
    assert f"{run.metrics['auroc']:.3g}" in printed and run.metrics.covers in printed


def test_rank_prints_the_ranking_as_a_table_and_as_json(visfa, simulated_study):
    expected = simulated_study.runs["bilstm"].focus(top=0.2, method="attention").rank()
    arguments = ("rank", simulated_study.path, "--top", 0.2, "--method", "attention")
    pd.testing.assert_frame_equal(
        pd.DataFrame(json.loads(visfa(*arguments, "--json")[1])).set_index("feature").astype(float), expected
    )
    lines = visfa(*arguments)[1].splitlines()[2:]
    assert all(name in line for name, line in zip(expected.index, lines, strict=True))


def test_info_describes_the_data_and_where_each_stage_ran(visfa, simulated_study, untrained):
    printed = visfa("info", simulated_study.path)[1]
    for name, size in simulated_study.data["label"].to_series().value_counts().items():
        assert f"{name} ({size:,})" in printed
    for stage, device in simulated_study.runs["bilstm"].devices.items():
        assert f"{stage}: {device}" in printed
    assert "1,200 x 24 x 8" in printed and "Simulated" in printed
    assert "No run yet" in visfa("info", untrained.path)[1]


def test_names_from_the_data_are_printed_as_text(visfa):
    names = ["[bold]pulse[/bold]", "\x1b[2Jclear", ":smile:"]
    value = np.random.default_rng(0).random((20, 4, 3))
    study = vf.Study.create("s.zarr", vf.from_arrays(value, ["[/a]", "b"] * 10, features=names))
    study.add_attributions(value)
    for command in ("rank", "info"):
        status, printed, _ = visfa(command, "s.zarr")
        assert status == 0 and "\x1b" not in printed
        assert names[0] in printed and names[2] in printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("rank nowhere.zarr", "no study at nowhere.zarr"),
        ("info .", "is not a study"),
        ("rank new.zarr", "no run yet"),
        ("rank new.zarr --run other", "'other'"),
        ("serve new.zarr --run other", "'other'"),
        ("train new.zarr --model gru", "'gru'"),
        ("train new.zarr --name ../up", "'../up'"),
        ("train new.zarr --feature nothing", "'nothing'"),
        ("train new.zarr --time 8 soon", "time must be"),
        ("train new.zarr --device tpu", "'tpu'"),
        ("import oulad nowhere.zip s.zarr", "nowhere.zip"),
        ("demo billion", "'billion'"),
    ],
)
def test_bad_input_is_one_line_and_status_2(visfa, untrained, arguments, cause):
    status, printed, error = visfa(*arguments.split())
    assert (status, printed) == (2, "")
    assert cause in error and error.count("\n") == 1
    assert not untrained.runs


def test_a_name_that_starts_with_a_tilde_is_a_name(visfa, simulated_study, tmp_path):
    assert visfa("report", simulated_study.path, "-o", "~draft.html", "--feature", "Heart rate")[0] == 0
    vf.GNG(3).fit(np.eye(9)).save("~gas.npz")
    assert (tmp_path / "~draft.html").exists() and len(vf.GNG.load("~gas.npz").prototypes_) > 1


def test_doctor_says_why_each_stage_is_on_its_device(visfa, device):
    status, printed, _ = visfa("doctor")
    assert status == 0
    assert ("the CPU was asked for" if device == "cpu" else "agrees") in printed


@pytest.mark.parametrize("code", ["import visfa_gpu", "import visfa_gpu.cli"])
def test_starting_loads_no_heavy_library(code):
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}, sys; print(*sys.modules)"], text=True)
    assert not {"numpy", "pandas", "torch", "xarray", "zarr", "numba"} & set(loaded.split())


def test_demo_million_builds_and_prepares_its_study_before_serving(visfa, monkeypatch, tmp_path):
    served = {}
    monkeypatch.setenv("VISFA_CACHE", str(tmp_path))
    monkeypatch.setitem(examples.COHORTS, "million", 150)
    monkeypatch.setattr("visfa_gpu.cli.voila.serve", lambda apps, environment, *_: served.update(environment))
    assert visfa("demo", "million")[0] == 0
    (run,) = vf.Study.open(served["VISFA_STUDY"]).runs.values()
    assert len(run.instances) == 150 and run.has_projection
