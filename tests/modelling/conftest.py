import pytest

import visfa_gpu as vf


@pytest.fixture(scope="session")
def data():
    return vf.datasets.synthetic(240, 12, 5, seed=1, imbalance=2).compute()


@pytest.fixture
def study(data, tmp_path, monkeypatch):
    """A new study of two blocks, with no runs."""
    monkeypatch.setattr("visfa_gpu.blocks.source.MOST_BLOCK_ROWS", 128)
    return vf.Study.create(tmp_path / "study.zarr", data)


@pytest.fixture
def refused(study):
    """`refused(message, function, ...)`: it raises that error, and leaves no trace in the study."""

    def check(message, function, *arguments, **options):
        before = sorted(study.path.parent.rglob("*"))
        with pytest.raises(vf.VisfaError, match=message):
            function(*arguments, **options)
        assert sorted(study.path.parent.rglob("*")) == before

    return check
