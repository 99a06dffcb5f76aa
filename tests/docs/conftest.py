import multiprocessing
import os
import re

import psutil
import pytest

import visfa_gpu as vf
from tests.docs.snippets import ROOT, apart
from tests.support import needs
from tests.support.studies import copied

# The names by which pages and notebooks know the real data.
REAL = {
    "oulad.zip": "oulad/oulad-3-presentations.zip",
    "physionet2012": "physionet2012",
    "mimic3-demo.zip": "mimic3-demo/mimic-iii-clinical-database-demo-1.4.zip",
    "mimic4-demo": "mimic4-demo",
    "winequality-red.csv": "wine-quality/winequality-red.csv",
}
IRIS_HEADER = "sepal_length,sepal_width,petal_length,petal_width,species\n"
PATIENCE = 900


@pytest.fixture
def furnish(tmp_path, shared_study):
    """Puts the example files that a text names into the test's folder."""

    def furnish(text):
        def named(name):
            return re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w(-])", text)

        for name in filter(named, REAL):
            (tmp_path / name).symlink_to(needs.real_data(REAL[name]))
        if named("iris.csv"):
            (tmp_path / "iris.csv").write_text(
                IRIS_HEADER + needs.real_data("iris/bezdekIris.data").read_text()
            )
        if named("datasets/ward.csv"):
            (tmp_path / "datasets").symlink_to(ROOT / "datasets")
        if named("demo.zarr"):
            copied(shared_study("demo", vf.datasets.synthetic), tmp_path)

    return furnish


@pytest.fixture
def run_apart(tmp_path):
    """Calls a function in a fresh process, so that no page's widgets, clients or settings reach another."""
    context = multiprocessing.get_context("forkserver")
    # Imported once, not once a page.
    context.set_forkserver_preload(
        ["torch._dynamo", "sklearn.cluster", "xarray", "zarr", "dask.array", "numba"]
    )

    def run_apart(function, argument):
        heard, answer = context.Pipe(duplex=False)
        environment = {**os.environ, "VISFA_CACHE": str(tmp_path / ".cache")}
        process = context.Process(target=apart, args=(function, argument, tmp_path, environment, answer))
        process.start()
        with heard:
            answer.close()
            try:
                failure = heard.recv() if heard.poll(PATIENCE) else "It did not finish."
            finally:
                _end(process)
        if failure:
            pytest.fail(failure, pytrace=False)

    return run_apart


def _end(process):
    try:
        for child in psutil.Process(process.pid).children(recursive=True):
            child.kill()
    except psutil.NoSuchProcess:
        pass
    process.kill()
    process.join()
    process.close()
