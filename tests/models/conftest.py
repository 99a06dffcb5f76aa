import numpy as np
import pytest
import torch


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def place(request):
    return torch.device(request.param)


@pytest.fixture
def arrays():
    """Unequal lengths, gaps, a skewed count and a flag that is only ever measured or not."""
    rng = np.random.default_rng(0)
    value = rng.normal(80, 10, (70, 9, 4)).astype(np.float32)
    value[..., 1] = rng.poisson(rng.lognormal(-1, 1.5, (70, 9)))
    value[..., 2] = 1
    value[rng.random(value.shape) < [0.3, 0, 0.6, 0.8]] = np.nan
    static = np.c_[rng.normal(60, 15, 70), rng.integers(0, 3, 70)].astype(np.float32)
    static[::7, 0] = np.nan
    return {"value": value, "length": np.arange(70) % 9 + 1, "static": static, "label": np.arange(70) % 3}
