"""A real Dask cluster of processes gives the results of a single one."""

import gc
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
import zarr
from distributed import Client, LocalCluster

import visfa_gpu as vf
from visfa_gpu.blocks import reporting_to

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.fixture(scope="module")
def collected():
    """A killed worker's sockets warn when they are collected, which must not be in a later test."""
    yield
    gc.collect()


@pytest.fixture(scope="module")
def cluster(collected):
    with LocalCluster(2, 1, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50) as started:
        yield started


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("visfa_gpu.blocks.source.MOST_BLOCK_ROWS", 32)


def tensor():
    return vf.datasets.synthetic(500, steps=16, features=6, seed=3)


def blocks_done(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


def summaries(run):
    focus = run.focus(top=0.25, time=(2, 13), where={"correct": True})
    top = focus.rank().index[0]
    return [focus.rank().to_xarray(), focus.grid(), focus.histogram(), focus.flows(top), focus.patterns(top)]


def own_module():
    class Linear(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.linspace(-1, 1, 96) / 1000)

        def forward(self, value):
            return value.flatten(1) @ self.weight

    return Linear()


def test_import_attribution_and_summaries_equal_the_local_ones(cluster, tmp_path):
    local = vf.Study.create(tmp_path / "local.zarr", tensor())
    expected = local.train("lstm", epochs=2)
    wanted = [*summaries(expected), expected.projection("pca"), expected.predict(local.data)]
    own = local.add_model(own_module(), preprocess=torch.nan_to_num).attribution().compute()
    with Client(cluster) as client:
        counts = [blocks_done(client)]
        study = vf.Study.create(tmp_path / "cluster.zarr", tensor())
        counts.append(blocks_done(client))
        run = study.train("lstm", epochs=2)
        counts.append(blocks_done(client))
        mine = study.add_model(own_module(), preprocess=torch.nan_to_num)
        counts.append(blocks_done(client))
        found = [*summaries(run), run.projection("pca"), run.predict(study.data)]
        counts.append(blocks_done(client))
    assert min(np.diff(counts)) >= 16, "a stage did not run on the cluster"
    xr.testing.assert_identical(study.data, local.data)
    xr.testing.assert_allclose(run.attribution(), expected.attribution(), atol=1e-6)
    xr.testing.assert_allclose(mine.attribution(), own, atol=1e-6)
    for one, other in zip(found, wanted, strict=True):
        xr.testing.assert_allclose(one, other, atol=1e-5)


def test_the_command_takes_a_scheduler(cluster, plain):
    command = [sys.executable, "-m", "visfa_gpu.cli", "rank", plain.path, "--run", "values", "--json"]
    with Client(cluster, set_as_default=False) as client:
        before = blocks_done(client)
        printed = subprocess.check_output([*command, "--scheduler", cluster.scheduler_address])
        assert blocks_done(client) > before
    expected = vf.Study.open(plain.path).runs["values"].focus().rank()
    pd.testing.assert_frame_equal(pd.DataFrame(json.loads(printed)).set_index("feature"), expected)


def test_a_worker_killed_mid_job_costs_only_time(cluster, tmp_path):
    expected = vf.Study.create(tmp_path / "local.zarr", tensor()).data.compute()
    with Client(cluster) as client:
        victims = list(client.run(os.getpid).values())[:1]

        def kill_one(label, done, total):
            if victims and done >= total / 4:
                os.kill(victims.pop(), signal.SIGKILL)

        with reporting_to(kill_one):
            study = vf.Study.create(tmp_path / "cluster.zarr", tensor())
    assert not victims
    xr.testing.assert_identical(study.data, expected)


def test_blocks_that_never_arrive_leave_no_study(tmp_path, monkeypatch):
    from visfa_gpu.study import store

    write = store._write_values

    def elsewhere(rows, coords, block):
        return write(zarr.zeros(rows.shape) if block.start == 64 else rows, coords, block)

    monkeypatch.setattr(store, "_write_values", elsewhere)
    with pytest.raises(vf.VisfaError, match="same path"):
        vf.Study.create(tmp_path / "s.zarr", tensor())
    assert not list(tmp_path.iterdir())
