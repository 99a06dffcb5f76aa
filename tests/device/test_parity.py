import subprocess
import sys

import numpy as np

from benchmarks import gpu_check
from visfa_gpu import parity
from visfa_gpu.device import cuda


def test_gpu_check_reports_parity_and_every_speed_row(device, tmp_path):
    status = gpu_check.main(["--output", str(tmp_path / "out.md"), "--scale", "0.002", "--no-tests"])
    report = (tmp_path / "out.md").read_text()
    if device == "cpu":
        assert status == 1 and "nothing was checked" in report
    else:
        assert status == 0, report
        assert report.count("**agrees**") >= 4 and report.count("\n| ") == 2 + 5


def test_a_gpu_that_counts_wrongly_is_caught(device, monkeypatch):
    monkeypatch.setattr(parity, "CHECKS", dict(list(parity.CHECKS.items())[1:2]))
    monkeypatch.setattr(cuda, "launch", lambda *arguments: None)
    assert [check.verdict for check in parity.compare()] == ([] if device == "cpu" else ["DIFFERS"])


def test_the_checks_for_torch_and_cuml_have_something_to_compare():
    for library, compute, _ in parity.CHECKS.values():
        if library != "cupy":
            assert np.isfinite(result := compute("cpu")).all() and result.std() > 0.1


def test_gpu_check_needs_none_of_the_storage_or_plotting_libraries():
    program = """
import sys
sys.modules.update(dict.fromkeys("zarr dask distributed xarray pandas holoviews typer rich fsspec".split()))
import benchmarks.gpu_check, visfa_gpu.cluster, visfa_gpu.gng, visfa_gpu.models.training
import visfa_gpu.summary.tally, visfa_gpu.summary.patterns, visfa_gpu.summary.projection
import pytest
options = ["--collect-only", "-qq", "--disable-plugin-autoload"]
sys.exit(pytest.main([*options, *benchmarks.gpu_check.TEST_ARGUMENTS]))
"""
    subprocess.run([sys.executable, "-c", program], check=True)
