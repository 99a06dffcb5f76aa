"""Trained studies for any test. Each is built once a test run, and shared between xdist workers.

Every study has one run, "bilstm". Tests read them; one that adds a run takes `copied(study, tmp_path)`.
Set VISFA_TEST_STUDIES to a folder to keep them from one test run to the next.
"""

import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

import visfa_gpu as vf
from tests.support import needs


def copied(study, folder):
    return vf.Study.open(shutil.copytree(study.path, Path(folder) / study.path.name))


@pytest.fixture(scope="session")
def shared_study(tmp_path_factory):
    """`shared_study(name, make_data, **options)`: the study of that name, trained on first use."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    folder = Path(os.environ.get("VISFA_TEST_STUDIES") or folder / "studies")
    folder.mkdir(parents=True, exist_ok=True)

    def build(name, make_data, **options):
        path = folder / f"{name}.zarr"
        with FileLock(folder / f"{name}.lock"):
            study = vf.Study.open(path) if path.exists() else vf.Study.create(path, make_data())
            if not study.runs:
                study.train("bilstm", **options)
        return study

    return build


@pytest.fixture(scope="session")
def simulated_study(shared_study):
    """1,200 x 24 x 8, Stable and Deteriorated, with a snapshot of each epoch."""
    return shared_study("simulated", lambda: vf.datasets.synthetic(1200, 24, 8), snapshots=True, epochs=12)


@pytest.fixture(scope="session")
def five_class_study(shared_study):
    """1,000 x 24 x 8."""
    return shared_study(
        "five-class", lambda: vf.datasets.synthetic(1000, 24, 8, classes=5, imbalance=2), epochs=12
    )


@pytest.fixture(scope="session")
def oulad_study(shared_study):
    """1,884 x 180 x 12, Pass and Fail."""
    path = needs.real_data("oulad/oulad-3-presentations.zip")
    return shared_study("oulad", lambda: vf.datasets.oulad(path))


@pytest.fixture(scope="session")
def physionet_study(shared_study):
    """Sets A and B: 8,000 x 48 x 37."""
    path = needs.real_data("physionet2012")
    return shared_study("physionet", lambda: vf.datasets.physionet2012(path))
