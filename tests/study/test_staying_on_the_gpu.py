"""What inference leaves on the GPU serves the summaries, without a trip through the store."""

import pytest
import xarray as xr

import visfa_gpu as vf
from tests.conftest import GPU
from visfa_gpu.blocks import Kept
from visfa_gpu.study.checked import CheckedStore

pytestmark = pytest.mark.parametrize("device", [GPU], indirect=True)


@pytest.fixture
def trained(device, tmp_path, monkeypatch):
    monkeypatch.setattr("visfa_gpu.blocks.source.MOST_BLOCK_ROWS", 32)
    monkeypatch.setattr("visfa_gpu.study.cohort.GPU_BLOCK_FACTOR", 4)
    study = vf.Study.create(tmp_path / "s.zarr", vf.datasets.synthetic(300, steps=12, features=6, seed=4))
    return study.train("lstm", epochs=1)


@pytest.fixture
def large_reads(trained, monkeypatch):
    keys, get = [], CheckedStore.get

    async def watched(self, key, *args, **kwargs):
        if "/c/" in key and any(name in key for name in ("value/", "contribution", "attention")):
            keys.append(key)
        return await get(self, key, *args, **kwargs)

    monkeypatch.setattr(CheckedStore, "get", watched)
    return keys


def summaries(run):
    focus = run.focus(top=0.3, method="contribution", time=(2, 10))
    top = focus.rank().index[0]
    results = [focus.rank().to_xarray(), focus.grid(), focus.flows(top), focus.patterns(top, stage="focus")]
    return [*results, run.focus(method="attention").histogram(), run.focus().rank().to_xarray()]


def assert_as_on_the_cpu(found, run):
    expected = summaries(vf.Study.open(run.study.path, device="cpu").runs[run.name])
    for one, other in zip(found, expected, strict=True):
        xr.testing.assert_allclose(one, other, rtol=1e-4)


def test_summaries_read_nothing_that_inference_had_in_hand(trained, large_reads):
    found = summaries(trained)
    assert large_reads == []
    assert_as_on_the_cpu(found, trained)


def test_they_come_from_the_store_once_the_gpu_has_had_to_give_them_up(trained, large_reads):
    Kept.vacate_gpu()
    found = summaries(trained)
    assert large_reads
    assert_as_on_the_cpu(found, trained)
